subroutine trial(x)
  integer :: x, i
  do i = 1, 3
    call consume(square(i) + x)
  end do
contains
  integer function square(y)
    integer :: y
    square = y * y
  end function
end subroutine
