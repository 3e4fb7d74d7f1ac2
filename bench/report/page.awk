# Copies docs/performance.md, with a fresh table between each "<!-- table NAME -->" and "<!-- end -->".
# The variable `part` says which file is being read: the figures, tables.txt, or the page.

BEGIN {
    scale["%"] = 100
    scale["M/s"] = scale["MB"] = 1e-6
    scale["GB/s"] = 1e-9
    scale["µs"] = 1e6
    heading["openmpi"] = "Open MPI"
    heading["mpich"] = "MPICH"
    heading["simulated"] = "Simulated"
}

# Three significant digits, and no exponent.
function rounded(number,    size) {
    size = number < 0 ? -number : number
    if (size > 0 && size < 0.1)
        return sprintf("%.4f", number)
    return sprintf(size >= 99.95 || number == int(number) ? "%.0f" : size >= 9.995 ? "%.1f" : "%.2f", number)
}

function in_unit(value, unit) { return value * (unit in scale ? scale[unit] : 1) }

function suffix(unit) { return unit == "%" || unit == "×" || unit == "" ? unit : " " unit }

# The first key is the figure, and any others are what it stands beside.
function cell(column, keys, units,    key, unit, count, i, text) {
    count = split(keys, key, " ")
    split(units, unit, ",")
    if (!((column, prefix key[1]) in figure))
        return "not measured"
    for (i = 1; i <= count; i++) {
        if (!(i in unit))
            unit[i] = unit[i - 1]
        text = text (i == 2 ? " (" : i > 2 ? ", " : "")
        if ((column, prefix key[i]) in figure)
            text = text rounded(in_unit(figure[column, prefix key[i]], unit[i])) suffix(unit[i])
        else
            text = text "none"
    }
    return text (count > 1 ? ")" : "")
}

function verdict(key, unit, target,    bound, i, value) {
    split(target, bound, " ")
    for (i = 1; i <= column_count; i++) {
        if (!((columns[i], key) in figure))
            return "**missed**"
        value = in_unit(figure[columns[i], key], unit)
        if (bound[1] == "≥" ? value < bound[2] + 0 : value > bound[2] + 0)
            return "**missed**"
    }
    return "met"
}

function print_row(line,    field, key, unit, i, text) {
    split(line, field, / *\| */)
    split(field[2], key, " ")
    split(field[3], unit, ",")
    text = "| " field[1]
    for (i = 1; i <= column_count; i++)
        text = text " | " cell(columns[i], field[2], field[3])
    if (field[4] == "")
        print text " | | |"
    else
        print text " | " field[4] suffix(unit[1]) " | " verdict(prefix key[1], unit[1], field[4]) " |"
}

function print_table(name,    i, titles, rule) {
    if (!(name in row_count)) {
        print "bench/report/tables.txt has no table called " name > "/dev/stderr"
        exit 1
    }
    prefix = prefix_of[name]
    column_count = split(name == "cluster" ? "simulated" : "openmpi mpich", columns, " ")
    for (i = 1; i <= column_count; i++) {
        titles = titles " " heading[columns[i]] " |"
        rule = rule "---|"
    }
    print "| |" titles " Target | |"
    print "|---|" rule "---|---|"
    for (i = 1; i <= row_count[name]; i++)
        print_row(row[name, i])
}

function print_machines(    i) {
    print "| Sections | Measured on |"
    print "|---|---|"
    for (i = 1; i <= machine_count; i++)
        print "| " sections_on[machine[i]] " | " machine[i] " |"
}

part == "figures" && $1 == "machine" {
    sub("/", "", $2)
    if ($3 in sections_on)
        sections_on[$3] = sections_on[$3] ", " $2
    else
        sections_on[machine[++machine_count] = $3] = $2
    next
}
part == "figures" { figure[$1, $2] = $3 + 0 }

part == "tables" && /^\[/ {
    split($0, word, /[][ ]+/)
    prefix_of[table = word[2]] = word[3]
}
part == "tables" && /^[^[#]/ { row[table, ++row_count[table]] = $0 }

part == "page" && /^<!-- end -->$/ { replacing = 0 }
part == "page" && !replacing { print }
part == "page" && /^<!-- table .* -->$/ {
    split($0, word, " ")
    replacing = 1
    if (word[3] == "machines")
        print_machines()
    else if (word[3] == "saturation")
        print_saturation()
    else
        print_table(word[3])
}
