# Judges figures by bench/targets.txt, and lists the misses last. `earlier` names the release whose
# figures have "@" after the MPI. With `complete`, a target that has no figure is a miss.

function verdict(met, key, source, text,    line) {
    line = sprintf("%-6s  %-46s %-10s %s", met ? "met" : "MISSED", key, source, text)
    judged++
    if (met)
        print line
    else
        missed[++miss_count] = line
}

function against_bound(key, source, relation, bound, unit,    value, text) {
    text = "; target " relation " " bound suffix(unit)
    if ((source, key) in figure) {
        value = in_unit(figure[source, key], unit)
        verdict(relation == ">=" ? value >= bound + 0 : value <= bound + 0, key, source,
                rounded(value) suffix(unit) text)
    } else if (complete)
        verdict(0, key, source, "not measured" text)
}

function against_earlier(key, source, relation, bound,    share) {
    if (!((source, key) in figure && (source "@", key) in figure && figure[source "@", key] > 0))
        return
    share = 100 * figure[source, key] / figure[source "@", key]
    verdict(relation == ">=" ? share >= bound + 0 : share <= bound + 0, key, source,
            rounded(share) "% of " earlier "; target " relation " " bound "%")
}

# Judges every key that the braces stand for, as a shell would expand them.
function apply(key, relation, bound, unit,    head, tail, choice, source, count, i) {
    if (match(key, /\{[^}]*\}/)) {
        head = substr(key, 1, RSTART - 1)
        tail = substr(key, RSTART + RLENGTH)
        count = split(substr(key, RSTART + 1, RLENGTH - 2), choice, ",")
        for (i = 1; i <= count; i++)
            apply(head choice[i] tail, relation, bound, unit)
        return
    }
    count = sources(key, source)
    for (i = 1; i <= count; i++)
        if (unit == "%earlier")
            against_earlier(bare(key), source[i], relation, bound)
        else
            against_bound(bare(key), source[i], relation, bound, unit)
}

part == "targets" && /^[^#]/ {
    split($0, word, " ")
    apply(word[1], word[2], word[3], word[4])
}

END {
    for (i = 1; i <= miss_count; i++)
        print missed[i]
    print judged - miss_count " of " judged + 0 " targets met"
}
