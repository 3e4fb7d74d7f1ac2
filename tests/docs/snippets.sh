#!/usr/bin/env bash
# Usage: snippets.sh SOURCE_DIR BUILD_DIR MPI MPICC MPICXX MPIFC
# Every C, C++ or Fortran block in the manual is a run of lines from a file that the tests compile,
# indentation and blank lines aside, or else a whole program, which is compiled and run here.
set -euo pipefail
source_dir=$1 build_dir=$2 mpi=$3 mpicc=$4 mpicxx=$5 mpifc=$6
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/snippets"
cd "$source_dir"

# Prints each file as one line, so that grep can look for a run of lines.
flatten() {
    awk 'FNR == 1 { printf "%s\001", NR == 1 ? "" : "\n" }
         NF { gsub(/^[ \t]+|[ \t]+$/, ""); printf "%s\001", $0 }
         END { print "" }' "$@"
}

mapfile -t sources < <(find include c_examples fortran_examples tests bench -type f \
    -regextype egrep -regex '.*\.(c|h|cpp|hpp|f90|inc)')
flatten "${sources[@]}" >"$scratch/sources"

# Writes each block to a file named after its page and line.
awk -v folder="$scratch/snippets" '
    BEGIN { suffix["c"] = "c"; suffix["cpp"] = suffix["c++"] = "cpp"; suffix["fortran"] = suffix["f90"] = "f90" }
    /^ *```/ {
        if (file) close(file)
        file = ""
        fenced = !fenced
        language = tolower($0)
        gsub(/[ `]/, "", language)
        page = FILENAME
        sub(/.*\//, "", page)
        if (fenced && language in suffix) file = folder "/" page "-" FNR "." suffix[language]
        next
    }
    file { print > file }' README.md docs/*.md

runs() {
    local compile flags=(-Wall -Werror -I"$source_dir/include")
    case $1 in
    *.c) compile=("$mpicc" -Wextra "$1") ;;
    *.cpp) compile=("$mpicxx" -Wextra -std=c++17 -DOMPI_SKIP_MPICXX "$1") ;;
    *.f90) compile=("$mpifc" -std=f2008 -I"$build_dir/dole_modules" "$1" -ldole_fortran) ;;
    esac
    grep -qiE '^ *(int main\(|program )' "$1" &&
        "${compile[@]}" "${flags[@]}" -L"$build_dir" -Wl,-rpath,"$build_dir" -ldole -lm -o program &&
        "$source_dir/scripts/launch" "$mpi" 2 ./program </dev/null
}

cd "$scratch"
checked=0 stale=0
for snippet in snippets/*; do
    checked=$((checked + 1))
    if ! grep -qaFf <(flatten "$snippet") sources && ! runs "$snippet"; then
        name=${snippet#*/}
        echo "${name%.*}: neither lines of a tested file, nor a program that runs"
        stale=$((stale + 1))
    fi
done
echo "$checked snippets, $stale stale"
((stale == 0))
