! A wave on a square membrane, cut into strips. Each step puts one column into each neighbour and waits for those two.
! Every twentieth step sums the squares of the heights over all images.
program wave
  use iso_fortran_env, only: output_unit, real64
  implicit none
  integer, parameter :: side = 192, steps = 20000
  real(real64), allocatable :: height(:, :)[:], speed(:, :)
  integer, allocatable :: neighbours(:)
  real(real64) :: squares, total
  integer :: me, images, width, step, i, j

  me = this_image()
  images = num_images()
  if (mod(side, images) /= 0) error stop 'the number of images must divide 192'
  width = side / images
  neighbours = pack([me - 1, me + 1], [me > 1, me < images])
  allocate (height(0:side + 1, 0:width + 1)[*], speed(side, width))
  height = 0
  speed = 0
  total = 0
  do concurrent (i = 1:side, j = 1:width)
    height(i, j) = 1 / (1 + ((i - 70)**2 + ((me - 1) * width + j - 50)**2) / 100.0_real64)
  end do

  sync all
  if (me == 1) print '(a, i0)', 'ranks ', images
  flush (output_unit)
  do step = 1, steps
    if (me > 1) height(:, width + 1)[me - 1] = height(:, 1)
    if (me < images) height(:, 0)[me + 1] = height(:, width)
    sync images (neighbours)
    do concurrent (j = 1:width, i = 1:side)
      speed(i, j) = speed(i, j) + (height(i - 1, j) + height(i + 1, j) + height(i, j - 1) + height(i, j + 1) - 4 * height(i, j)) / 4
    end do
    height(1:side, 1:width) = height(1:side, 1:width) + speed
    if (mod(step, 20) == 0) then
      squares = sum(height(1:side, 1:width)**2)
      call co_sum(squares)
      total = total + squares
    end if
    sync images (neighbours) ! they have read the columns that the next step overwrites
  end do
  if (me == 1) print '(a, es22.15)', 'total ', total
  flush (output_unit)
  sync all
end program
