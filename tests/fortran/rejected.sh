#!/usr/bin/env bash
# Usage: rejected.sh GFORTRAN -IMODULES
# Mistakes that must not compile, each beside the nearest call that must.
set -euo pipefail
compiler=("$@" -std=f2008 -fsyntax-only)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

compile() {
    cat >case.f90 <<END
subroutine case(d, kind, serializer, y, flags)
   use, intrinsic :: iso_fortran_env
   use dole
   implicit none
   type(dole_distributor) :: d
   type(dole_kind) :: kind
   type(dole_serializer) :: serializer
   real(real64) :: y(3, 3)
   real(real64), target :: shared(3, 3)
   logical :: flags(3)
   integer :: first, last
   procedure(dole_task_body) :: task_body
   interface
      subroutine column(i, y, code)
         import
         integer(int64), intent(in) :: i
         real(real64), intent(out) :: y(:)
         integer, intent(out) :: code
      end subroutine
      subroutine narrow_index(i, y, code)
         import
         integer(int32), intent(in) :: i
         real(real64), intent(out) :: y(:)
         integer, intent(out) :: code
      end subroutine
   end interface
$(printf '   %s\n' "$@")
end subroutine
END
    "${compiler[@]}" case.f90
}

accepted=()
rejects() {
    if compile "$1" 2>/dev/null; then
        echo "this compiles, and should not: $1"
        exit 1
    fi
    accepted+=("$2")
}

rejects "call dole_for(d, 1, 3, narrow_index, y)" "call dole_for(d, 1, 3, column, y)"
rejects "call dole_for(d, 1, 3, column, y(:, 1))" "call dole_for(d, 1, 1, column, y(:, 1:1))"
rejects "call dole_for_range(d, 1, 3, column, y)" "call dole_for(d, 1, 3, column, y)"
rejects "call dole_register(d, 'a', column, kind)" "call dole_register(d, 'a', task_body, kind)"
rejects "call dole_insert(d, serializer)" "call dole_insert(d, kind)"
rejects "print *, size([dole_rule_shared(kind)])" "print *, size([dole_rule_shared(serializer)])"
rejects "call dole_loop_end(d, gather=2*y)" "call dole_loop_end(d, gather=y)"
rejects "call dole_insert(d, kind, flags)" "call dole_insert_many(d, kind, flags)"
rejects "print *, dole_loop_next(d, first, y(1, 1))" "print *, dole_loop_next(d, first, last)"
rejects "call dole_for(d, 1, 3, column, records=2*y)" "call dole_for(d, 1, 3, column, y, dim=1)"
rejects "call dole_loop_combine(d, y)" "call dole_loop_combine(d, shared)"
rejects "call dole_loop_combine(d, y(1, 1))" "call dole_loop_combine(d, shared(1, 1))"
rejects "call dole_loop_gather(d, 2*shared)" "call dole_loop_gather(d, shared)"
rejects "call dole_balance(d, column, y)" "call dole_balance(d, column, records=y)"
compile "${accepted[@]}"
