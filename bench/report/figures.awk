# Reads and prints figures, for page.awk and verdicts.awk. The variable `part` says which file is
# being read. A figure's row is: where it ran, program/layout/case.name, value.

BEGIN {
    scale["%"] = 100
    scale["M/s"] = scale["MB"] = 1e-6
    scale["GB/s"] = 1e-9
    scale["ms"] = 1e3
    scale["µs"] = 1e6
}

function in_unit(value, unit) { return value * (unit in scale ? scale[unit] : 1) }

function suffix(unit) { return unit == "%" || unit == "×" || unit == "" ? unit : " " unit }

# Three significant digits, or fewer below 1, and no exponent.
function rounded(number,    size) {
    size = number < 0 ? -number : number
    if (size > 0 && size < 0.1)
        return sprintf("%.3f", number)
    return sprintf(size >= 99.95 || number == int(number) ? "%.0f" : size >= 9.995 ? "%.1f" : "%.2f", number)
}

# Sets `list` to where a key's figures come from, and returns how many places that is. A key may
# name one, as in "smpi:cluster/8x32/clump.loop.efficiency"; otherwise it is both MPIs.
function sources(key, list) {
    return split(match(key, /^[a-z-]+:/) ? substr(key, 1, RLENGTH - 1) : "openmpi mpich", list, " ")
}

function bare(key) {
    sub(/^[a-z-]+:/, "", key)
    return key
}

part == "figures" { figure[$1, $2] = $3 + 0 }
