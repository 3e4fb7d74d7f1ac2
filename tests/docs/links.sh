#!/usr/bin/env bash
# Usage: links.sh SOURCE_DIR
# Every relative link in the manual leads to a file, and to its heading if it names one.
set -euo pipefail
cd "$1"

prose() { awk '/^ *```/ { fenced = !fenced; next } !fenced' "$1"; }

anchors() {
    prose "$1" | sed -nE 's/^#+ +//p' | tr '[:upper:] ' '[:lower:]-' | tr -cd '[:alnum:]_\n-'
}

# shellcheck disable=SC2016 # the backquotes are Markdown's
links() { prose "$1" | sed 's/`[^`]*`/code/g' | grep -oE '\]\([^) ]+\)' | sed 's/^..//; s/.$//'; }

checked=0 broken=0
for page in README.md docs/*.md; do
    while read -r link; do
        [[ $link != *://* ]] || continue
        checked=$((checked + 1))
        file=$(dirname "$page")/${link%%#*}
        [[ $link != \#* ]] || file=$page
        if [[ ! -e $file ]] ||
            { [[ $link == *\#* ]] && ! grep -qxF -- "${link#*#}" <<<"$(anchors "$file")"; }; then
            echo "$page: the link to $link leads nowhere"
            broken=$((broken + 1))
        fi
    done < <(links "$page")
done
echo "$checked links, $broken broken"
((checked > 0 && broken == 0))
