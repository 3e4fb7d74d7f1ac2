! Kinds, serializers and rules, and the definitions that make larger kinds from smaller.
! Each is a type of its own, so that one passed as another does not compile.
module dole_impl_definitions
   use, intrinsic :: iso_fortran_env, only: int32, int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_distributor
   implicit none
   private
   public :: dole_kind, operator(==), operator(/=), dole_serializer, dole_serializer_create
   public :: dole_rule, dole_rule_after, dole_rule_input, dole_rule_not_with, dole_rule_shared
   public :: dole_rule_exclusive, dole_rule_in_order, dole_rule_priority, dole_rule_on_rank
   public :: dole_rule_ranks
   public :: dole_then, dole_when_all, dole_when_any, dole_bulk, dole_upon_error, dole_constrain
   public :: number_of, kind_numbered, submit

   integer(int64), parameter, public :: DOLE_UNLIMITED = huge(1_int64)
   integer(int64), parameter, public :: no_id = -1

   integer(c_int32_t), parameter :: rule_after = 1, rule_input = 2, rule_not_with = 3, &
      rule_shared = 4, rule_exclusive = 5, rule_in_order = 6, rule_priority = 7, &
      rule_on_rank = 8, rule_ranks = 9

   type :: dole_kind
      integer(c_int32_t), private :: number = 0
   end type dole_kind

   type :: dole_serializer
      integer(c_int64_t), private :: number = 0
   end type dole_serializer

   type :: dole_rule
      type(c_rule), private :: rule
   end type dole_rule

   interface operator(==)
      module procedure same_kind
   end interface

   interface operator(/=)
      module procedure different_kind
   end interface

   interface dole_rule_after
      module procedure after_32, after_64
   end interface

   interface dole_rule_input
      module procedure input_32, input_64
   end interface

   interface dole_rule_not_with
      module procedure not_with_32, not_with_64
   end interface

   interface dole_rule_priority
      module procedure priority_32, priority_64
   end interface

contains

   elemental integer(c_int32_t) function number_of(kind)
      type(dole_kind), intent(in) :: kind
      number_of = kind%number
   end function number_of

   pure type(dole_kind) function kind_numbered(number)
      integer(c_int32_t), intent(in) :: number
      kind_numbered%number = number
   end function kind_numbered

   elemental logical function same_kind(a, b)
      type(dole_kind), intent(in) :: a, b
      same_kind = a%number == b%number
   end function same_kind

   elemental logical function different_kind(a, b)
      type(dole_kind), intent(in) :: a, b
      different_kind = a%number /= b%number
   end function different_kind

   elemental type(c_rule) function c_rules(rule)
      type(dole_rule), intent(in) :: rule
      c_rules = rule%rule
   end function c_rules

   ! Inserts or spawns: C takes the same arguments for both.
   integer(c_int) function submit(c_function, handle, kind, input, rules, id) result(status)
      procedure(c_insert_with) :: c_function
      type(c_ptr), intent(in) :: handle
      type(dole_kind), intent(in) :: kind
      type(layout), intent(in) :: input
      type(dole_rule), intent(in), optional :: rules(:)
      integer(int64), intent(out), optional :: id
      type(c_rule) :: none(0)
      integer(c_int64_t) :: new_id

      new_id = no_id
      if (present(rules)) then
         status = c_function(handle, kind%number, input%address, bytes_in(input), c_rules(rules), &
                             size(rules, kind=c_size_t), new_id)
      else
         status = c_function(handle, kind%number, input%address, bytes_in(input), none, &
                             0_c_size_t, new_id)
      end if
      if (present(id)) id = new_id
   end function submit

   elemental type(dole_rule) function after_32(id)
      integer(int32), intent(in) :: id
      after_32%rule = c_rule(rule_after, id)
   end function after_32

   elemental type(dole_rule) function after_64(id)
      integer(int64), intent(in) :: id
      after_64%rule = c_rule(rule_after, id)
   end function after_64

   elemental type(dole_rule) function input_32(id)
      integer(int32), intent(in) :: id
      input_32%rule = c_rule(rule_input, id)
   end function input_32

   elemental type(dole_rule) function input_64(id)
      integer(int64), intent(in) :: id
      input_64%rule = c_rule(rule_input, id)
   end function input_64

   elemental type(dole_rule) function not_with_32(id)
      integer(int32), intent(in) :: id
      not_with_32%rule = c_rule(rule_not_with, id)
   end function not_with_32

   elemental type(dole_rule) function not_with_64(id)
      integer(int64), intent(in) :: id
      not_with_64%rule = c_rule(rule_not_with, id)
   end function not_with_64

   elemental type(dole_rule) function priority_32(priority)
      integer(int32), intent(in) :: priority
      priority_32%rule = c_rule(rule_priority, priority)
   end function priority_32

   elemental type(dole_rule) function priority_64(priority)
      integer(int64), intent(in) :: priority
      priority_64%rule = c_rule(rule_priority, priority)
   end function priority_64

   elemental type(dole_rule) function dole_rule_shared(serializer)
      type(dole_serializer), intent(in) :: serializer
      dole_rule_shared%rule = c_rule(rule_shared, serializer%number)
   end function dole_rule_shared

   elemental type(dole_rule) function dole_rule_exclusive(serializer)
      type(dole_serializer), intent(in) :: serializer
      dole_rule_exclusive%rule = c_rule(rule_exclusive, serializer%number)
   end function dole_rule_exclusive

   elemental type(dole_rule) function dole_rule_in_order(serializer)
      type(dole_serializer), intent(in) :: serializer
      dole_rule_in_order%rule = c_rule(rule_in_order, serializer%number)
   end function dole_rule_in_order

   elemental type(dole_rule) function dole_rule_on_rank(rank)
      integer, intent(in) :: rank
      dole_rule_on_rank%rule = c_rule(rule_on_rank, rank)
   end function dole_rule_on_rank

   elemental type(dole_rule) function dole_rule_ranks(count)
      integer, intent(in) :: count
      dole_rule_ranks%rule = c_rule(rule_ranks, count)
   end function dole_rule_ranks

   subroutine dole_serializer_create(d, places, serializer, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      class(*), intent(in) :: places
      type(dole_serializer), intent(out) :: serializer
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble
      integer(int64) :: number
      call read_integer("places", places, number, trouble)
      if (.not. trouble%found()) call trouble%note_library_error( &
         c_serializer_create(handle_of(d), number, serializer%number))
      call report_problem("dole_serializer_create", trouble, stat, errmsg)
   end subroutine dole_serializer_create

   subroutine dole_then(d, steps, kind, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(dole_kind), intent(in) :: steps(:)
      type(dole_kind), intent(inout) :: kind
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_then", c_then(handle_of(d), number_of(steps), &
                  size(steps, kind=c_size_t), kind%number), stat, errmsg)
   end subroutine dole_then

   subroutine dole_when_all(d, parts, kind, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(dole_kind), intent(in) :: parts(:)
      type(dole_kind), intent(inout) :: kind
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_when_all", c_when_all(handle_of(d), number_of(parts), &
                  size(parts, kind=c_size_t), kind%number), stat, errmsg)
   end subroutine dole_when_all

   subroutine dole_when_any(d, parts, kind, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(dole_kind), intent(in) :: parts(:)
      type(dole_kind), intent(inout) :: kind
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_when_any", c_when_any(handle_of(d), number_of(parts), &
                  size(parts, kind=c_size_t), kind%number), stat, errmsg)
   end subroutine dole_when_any

   subroutine dole_bulk(d, part, count, kind, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(dole_kind), intent(in) :: part
      class(*), intent(in) :: count
      type(dole_kind), intent(inout) :: kind
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble
      integer(int64) :: copies
      call read_integer("count", count, copies, trouble)
      if (.not. trouble%found()) call trouble%note_library_error( &
         c_bulk(handle_of(d), part%number, copies, kind%number))
      call report_problem("dole_bulk", trouble, stat, errmsg)
   end subroutine dole_bulk

   subroutine dole_upon_error(d, body, handler, kind, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(dole_kind), intent(in) :: body, handler
      type(dole_kind), intent(inout) :: kind
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_upon_error", c_upon_error(handle_of(d), body%number, handler%number, &
                  kind%number), stat, errmsg)
   end subroutine dole_upon_error

   subroutine dole_constrain(d, body, rules, kind, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(dole_kind), intent(in) :: body
      type(dole_rule), intent(in) :: rules(:)
      type(dole_kind), intent(inout) :: kind
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_constrain", c_constrain(handle_of(d), body%number, c_rules(rules), &
                  size(rules, kind=c_size_t), kind%number), stat, errmsg)
   end subroutine dole_constrain
end module dole_impl_definitions
