# Copies a page, with a fresh table between each "<!-- table NAME -->" and "<!-- end -->".

function shown(key, unit,    source, count, i, text, found) {
    count = sources(key, source)
    for (i = 1; i <= count; i++) {
        text = text (i > 1 ? " / " : "")
        if ((source[i], bare(key)) in figure) {
            text = text rounded(in_unit(figure[source[i], bare(key)], unit))
            found = 1
        } else
            text = text "?"
    }
    return found ? text suffix(unit) : "not measured"
}

function filled(text,    done, word, from, size) {
    while (match(text, /\{[^}]*\}/)) {
        from = RSTART
        size = RLENGTH
        split(substr(text, from + 1, size - 2), word, " ")
        done = done substr(text, 1, from - 1) shown(word[1], word[2])
        text = substr(text, from + size)
    }
    return done text
}

function print_row(line, variants,    cell, cells, variant, count, i, j, text, copy) {
    cells = split(line, cell, "|")
    for (i = 2; i < cells; i++) {
        count = split(index(cell[i], "@") ? variants : "once", variant, " ")
        for (j = 1; j <= count; j++) {
            copy = cell[i]
            gsub(/@/, variant[j], copy)
            text = text "|" filled(copy)
        }
    }
    print text "|"
    if (ruled++)
        return
    gsub(/[^|]+/, "---", text)
    print text "|"
}

function print_table(name,    i) {
    if (!(name in row_count)) {
        print "bench/report/tables.txt has no table called " name > "/dev/stderr"
        exit 1
    }
    ruled = 0
    for (i = 1; i <= row_count[name]; i++)
        print_row(row[name, i], variants_of[name])
}

function print_machines(    i) {
    print "| Sections | Measured on |"
    print "|---|---|"
    for (i = 1; i <= machine_count; i++)
        print "| " sections_on[machine[i]] " | " machine[i] " |"
}

part == "figures" && $1 == "machine" {
    if ($3 in sections_on)
        sections_on[$3] = sections_on[$3] ", " $2
    else
        sections_on[machine[++machine_count] = $3] = $2
}

part == "tables" && /^\[/ {
    table = substr($0, 2, index($0, "]") - 2)
    variants_of[table] = substr($0, index($0, "]") + 1)
}
part == "tables" && /^\|/ { row[table, ++row_count[table]] = $0 }

part == "page" && /^<!-- end -->$/ { replacing = 0 }
part == "page" && !replacing { print }
part == "page" && /^<!-- table .* -->$/ {
    split($0, word, " ")
    replacing = 1
    if (word[3] == "machines")
        print_machines()
    else
        print_table(word[3])
}
