! dole_reduce.
module reduction_cases
   use checks
   implicit none
   private
   public :: run_reduction_cases

   ! What the bodies of `operations` apply.
   type(dole_op) :: op

contains

   subroutine run_reduction_cases()
      call run("operations", operations)
      call run("identities", identities)
      call run("reduced arrays", arrays)
      call run("own combine", own_combine)
      call run("same bits", same_bits)
   end subroutine run_reduction_cases

   ! Blocks of one index make the body an assignment, so that only Dole's operation is at work.
   subroutine take_real32(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      real(real32), intent(inout) :: partial
      integer, intent(out) :: code
      partial = real(first, real32)
      code = int(last - first)
   end subroutine take_real32

   subroutine take_int32(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      integer(int32), intent(inout) :: partial(:)
      integer, intent(out) :: code
      partial = int([first, -first], int32)
      code = int(last - first)
   end subroutine take_int32

   subroutine take_complex32(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      complex(real32), intent(inout) :: partial
      integer, intent(out) :: code
      partial = cmplx(first, 1, real32)
      code = int(last - first)
   end subroutine take_complex32

   subroutine operations()
      type(dole_op), parameter :: ops(4) = [DOLE_SUM, DOLE_PRODUCT, DOLE_MIN, DOLE_MAX]
      integer, parameter :: of_positive(4) = [20, 720, 2, 6], of_negative(4) = [-20, -720, -6, -2]
      real(real32) :: x
      integer(int32) :: k(2)
      complex(real32) :: z
      integer :: i

      do i = 1, 4
         op = ops(i)
         call dole_reduce(d, 2, 6, take_real32, x, op, grain=1)
         call check(nint(x) == of_positive(i), "real32")
         call dole_reduce(d, 2, 6_int64, take_int32, k, op=op, grain=1_int64)
         call check(all(k == [of_positive(i), of_negative(i)]), "int32")
      end do
      call dole_reduce(d, 1, 3, take_complex32, z, grain=1)
      call check(abs(z - (6, 3)) < 1e-6, "a complex sum")
      call dole_reduce(d, 1, 3, take_complex32, z, DOLE_PRODUCT, grain=1)
      call check(abs(z - (0, 10)) < 1e-6, "a complex product")
   end subroutine operations

   subroutine identities()
      real(real32) :: x
      integer(int32) :: k(2)
      complex(real32) :: z
      x = 99
      call dole_reduce(d, 1, 0, take_real32, x)
      call check(nint(x) == 0, "an empty sum, whatever value held")
      call dole_reduce(d, 1, 0, take_real32, x, DOLE_PRODUCT)
      call check(nint(x) == 1, "an empty product")
      call dole_reduce(d, 1, 0, take_real32, x, DOLE_MIN)
      call check(x > huge(x), "an empty minimum")
      call dole_reduce(d, 1, 0, take_real32, x, DOLE_MAX)
      call check(x < -huge(x), "an empty maximum")
      call dole_reduce(d, 1, 0, take_int32, k, DOLE_PRODUCT)
      call check(all(k == 1), "an empty integer product")
      call dole_reduce(d, 1, 0, take_int32, k, DOLE_MIN)
      call check(all(k == huge(k)), "an empty integer minimum")
      call dole_reduce(d, 1, 0, take_int32, k, DOLE_MAX)
      call check(all(k < -huge(k)), "an empty integer maximum")
      call dole_reduce(d, 1, 0, take_complex32, z, DOLE_PRODUCT)
      call check(abs(z - 1) < 1e-6, "an empty complex product")
   end subroutine identities

   subroutine histogram(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      complex(real64), intent(inout) :: partial(0:, 0:, 0:)
      integer, intent(out) :: code
      integer(int64) :: i
      do i = first, last
         associate (bin => partial(modulo(i, 2_int64), modulo(i, 3_int64), 0))
            bin = bin + (1, 2)
         end associate
      end do
      code = 0
   end subroutine histogram

   subroutine count_indices(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      integer(int64), intent(inout) :: partial(:, :, :, :, :, :, :, :, :, :, :, :, :, :, :)
      integer, intent(out) :: code
      partial = partial + (last - first + 1)
      code = 0
   end subroutine count_indices

   subroutine arrays()
      complex(real64) :: bins(4, 3, 2)
      integer(int64) :: counts(2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3)
      bins = 9
      call dole_reduce(d, 1, 600, histogram, bins(2::2, :, 2:))
      call check(all(abs(bins(2::2, :, 2) - (100, 200)) < 1e-9), "a section")
      call check(count(abs(bins - 9) < 1e-9) == 18, "nothing outside it")
      call dole_reduce(d, 1, 2_int64**40, count_indices, counts)
      call check(all(counts == 2_int64**40), "rank 15, past 32 bits")
   end subroutine arrays

   ! A value and its count of digits: appending is associative, but not commutative.
   subroutine append(into, from)
      integer(int64), intent(inout) :: into(:)
      integer(int64), intent(in) :: from(:)
      into = [into(1)*10**from(2) + from(1), into(2) + from(2)]
   end subroutine append

   subroutine append_digits(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      integer(int64), intent(inout) :: partial(:)
      integer, intent(out) :: code
      integer(int64) :: i
      do i = first, last
         call append(partial, [i, 1_int64])
      end do
      code = 0
   end subroutine append_digits

   subroutine own_combine()
      integer(int64) :: number(2)
      number = 0
      call dole_reduce(d, 1, 9, append_digits, number, combine=append, grain=2)
      call check(all(number == [123456789, 9]), "blocks combine in index order")
   end subroutine own_combine

   subroutine harmonic(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      real(real64), intent(inout) :: partial
      integer, intent(out) :: code
      integer(int64) :: i
      do i = first, last
         partial = partial + 1.0_real64/i
      end do
      code = 0
   end subroutine harmonic

   subroutine same_bits()
      type(dole_distributor) :: alone
      real(real64) :: shared, serial
      call dole_reduce(d, 1, 100000, harmonic, shared)
      call dole_create(alone, MPI_COMM_SELF)
      call dole_reduce(alone, 1, 100000, harmonic, serial)
      call dole_destroy(alone)
      call check(abs(shared - 12.090146129863427_real64) < 1e-11, "the harmonic number")
      call check(transfer(shared, 0_int64) == transfer(serial, 0_int64), "bit for bit")
   end subroutine same_bits
end module reduction_cases
