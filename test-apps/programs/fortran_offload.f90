! OpenMP offload from Fortran, through GCC's libgomp. A comment says how many kernels a line launches.
module solver
  implicit none
  integer, parameter :: n = 4096
contains
  subroutine relax(field)
    real, intent(inout) :: field(n)
    integer :: i
    !$omp target teams distribute parallel do map(tofrom: field) ! launches 3 in solver::relax
    do i = 1, n
      field(i) = field(i) + i
    end do
  end subroutine
end module

! Each thread of the host launches a kernel, from the function that GCC makes of this region.
subroutine halves(field)
  implicit none
  real, intent(inout) :: field(2048, 2)
  integer :: half, i
  !$omp parallel do num_threads(2)
  do half = 1, 2
    !$omp target teams distribute parallel do map(tofrom: field(:, half)) ! launches 2 in halves
    do i = 1, 2048
      field(i, half) = 2 * field(i, half)
    end do
  end do
end subroutine

program heat
  use omp_lib
  use solver
  implicit none
  real :: field(n)
  logical :: ran_on_host
  integer :: i

  !$omp target map(from: field, ran_on_host) ! launches 1 in main program
  field = 0
  ran_on_host = omp_is_initial_device()
  !$omp end target
  do i = 1, 3
    call relax(field)
  end do
  call halves(field)
  call shift()
  if (ran_on_host .or. any(field /= [(6 * i + 1, i = 1, n)])) error stop "wrong result"
  print '(a)', "PASS"
contains
  subroutine shift()
    integer :: i
    !$omp target teams distribute parallel do map(tofrom: field) ! launches 1 in shift
    do i = 1, n
      field(i) = field(i) + 1
    end do
  end subroutine
end program
