#!/usr/bin/env bash
# Usage: compilers.sh BUILD_DIR GFORTRAN
# The module's source compiles with no warning and no MPI in sight, under the flags of old codes and
# under Flang. other-builds also runs programs that way.
set -euo pipefail
include=$(dirname "$(realpath "$0")")/../../include
source=(-fsyntax-only -Werror -I"$1/include" "$include/dole.f90")
gfortran=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

set -x
"$gfortran" -std=f2008 -pedantic -Wall -Wextra "${source[@]}"
"$gfortran" -std=f2008 -Wall -fdefault-integer-8 "${source[@]}"
"$gfortran" -std=f2008 -Wall -fdefault-real-8 "${source[@]}"
rm ./*.mod
"${FLANG:-flang-new-19}" "${source[@]}"
