#!/usr/bin/env bash
# Usage: check.sh MPICC DOLE_H SHARED_LIBRARY STATIC_LIBRARY
# Holds the header and both libraries against record.c, and the frozen programs against their sums.
set -euo pipefail
mpicc=$1 header=$2 shared=$3 static=$4
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
fail() { echo "FAILED: $*" >&2 && exit 1; }

agrees_with_record() { "$mpicc" -std=c11 -Wall -Wextra -Werror -fsyntax-only -I"$1" record.c; }
agrees_with_record "$(dirname "$header")" || fail "dole.h breaks a promise"

# The record must notice a change of each sort.
for change in 's/\(DOLE_ERR_IO[ =]*\)8/\180/' 's/int32_t code;/int64_t code;/' \
    's/double seconds/float seconds/' 's/int32_t dole_kind;/uint32_t dole_kind;/'; do
    sed "$change" "$header" >"$scratch/dole.h"
    ! agrees_with_record "$scratch" 2>/dev/null || fail "the record let '$change' pass"
done

# same WHAT FILE: the file must list what standard input does.
same() { diff <(sort -u "$2") <(sort -u) || fail "$1 differ from the record (<)"; }

grep -oP '\bdole_\w+(?=\()' record.c >"$scratch/functions"
# The linker adds its own marks if the MPI exports them, as Intel's does.
nm --dynamic --defined-only --format=posix "$shared" | cut -d' ' -f1 |
    grep -vxE '__bss_start|_edata|_end' |
    same "the shared library's symbols" "$scratch/functions"
nm --extern-only --defined-only --format=posix "$static" | awk 'NF > 1 && !/:$/ { print $1 }' |
    same "the static library's symbols" "$scratch/functions"

grep -oP '^CONSTANT\(\KDOLE_\w+' record.c >"$scratch/constants"
grep -oP '^(#define | +)\KDOLE_\w+(?= +[^ ]|,)' "$header" | same "the constants" "$scratch/constants"

readelf --dynamic "$shared" | grep -F 'soname: [libdole.so.1]' || fail "the soname changed"

cd frozen
sha256sum --check SHA256SUMS || fail "a frozen program was edited; change Dole instead"
