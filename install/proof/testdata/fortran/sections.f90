! Array sections in mpi_f08 must act as if their elements were contiguous, in every kind of call.
program sections
  use mpi_f08
  implicit none
  type particle
    real(8) :: mass
    integer :: id
  end type
  integer :: rank, ranks, i, n, ierror
  integer, asynchronous :: a(5, 4, 3), b(5, 4, 3)
  integer :: want(5, 4, 3)
  type(MPI_Request) :: request

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  a = reshape([(i, i = 1, 60)], shape(a))
  call every_count
  call other_elements
  call pointers_and_allocatables
  call spanning_datatypes
  call shared_sections
  call collectives
  call windows_and_files
  call refusals
  call MPI_Finalize()
  if (rank == 0) print '(a)', 'ok'

contains
  ! A count may end anywhere in the section, and what lies beyond it may change while the receive is pending.
  subroutine every_count
    integer :: flat(24)
    do n = 0, 24
      b = 0
      call MPI_Irecv(b(2:4, 4:1:-1, 1:3:2), n, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
      if (n < 24) b(4, 1, 3) = -1
      flat = 0
      flat(24) = -1
      call MPI_Send(a(1:5:2, :, 2:3), n, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      flat(:n) = reshape(a(1:5:2, :, 2:3), [n])
      want = 0
      want(2:4, 4:1:-1, 1:3:2) = reshape(flat, [3, 4, 2])
      if (any(b /= want)) error stop 'a count that ends inside a section'
    end do
  end subroutine

  subroutine other_elements
    type(particle), asynchronous :: particles(4)
    complex, asynchronous :: z(4)
    character(3), asynchronous :: words(3)
    type(MPI_Datatype) :: gapped
    logical :: done
    particles = particle(1.5d0, 0)
    call MPI_Irecv(particles%id, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Send(a, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(particles%id /= [1, 2, 3, 4]) .or. nint(sum(particles%mass)) /= 6) error stop 'a component'

    z = 0
    call MPI_Irecv(z(::2), 3, MPI_REAL, 0, 0, MPI_COMM_SELF, request)
    call MPI_Send([1., 2., 3.], 3, MPI_REAL, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(abs(z - [(1, 2), (0, 0), (3, 0), (0, 0)]) > 0)) error stop 'halves of complex numbers'

    words = '---'
    call MPI_Irecv(words(::2), 5, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Send('hello', 5, MPI_CHARACTER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(words /= ['hel', '---', 'lo-'])) error stop 'characters'

    call MPI_Type_vector(2, 1, 2, MPI_INTEGER, gapped)
    call MPI_Type_commit(gapped)
    b = 0
    call MPI_Irecv(b(1, :, 1), 1, gapped, 0, 0, MPI_COMM_SELF, request)
    call MPI_Send([8, 9], 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    done = .false.
    do while (.not. done)
      call MPI_Request_get_status(request, done, MPI_STATUS_IGNORE)
    end do
    if (any(b(1, :, 1) /= [8, 0, 9, 0]) .or. sum(b) /= 17) error stop 'a datatype that spans elements'
    b(1, 1, 1) = 7
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (b(1, 1, 1) /= 7) error stop 'a copy was emptied twice'
  end subroutine

  subroutine pointers_and_allocatables
    type(particle), target :: particles(4)
    integer, pointer :: ids(:)
    integer, allocatable, asynchronous, save :: table(:, :)
    integer :: got(6)
    particles = particle(1.5d0, 0)
    ids => particles%id
    call receive_into(ids)
    if (any(particles%id /= [1, 2, 3, 4]) .or. any(abs(particles%mass - 1.5d0) > 0)) error stop 'a pointer to a component'

    table = reshape(a(:, :, 1), [2, 3])
    call MPI_Isend(table, 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Recv(got, 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(got /= [1, 2, 3, 4, 5, 6])) error stop 'an array allocated by assignment'
  end subroutine

  subroutine receive_into(ids)
    integer, pointer :: ids(:)
    call MPI_Sendrecv(a, 4, MPI_INTEGER, 0, 0, ids, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
  end subroutine

  ! A datatype that spans elements works in a request that is freed, and in a call that has none.
  subroutine spanning_datatypes
    integer, asynchronous :: exposed(4)
    character(3), asynchronous :: words(5)
    type(MPI_Datatype) :: pair
    type(MPI_Win) :: win
    call MPI_Type_vector(2, 1, 2, MPI_INTEGER, pair)
    call MPI_Type_commit(pair)
    b = 0
    call MPI_Irecv(b(1, 4:1:-1, 1:3:2), 2, pair, 0, 0, MPI_COMM_SELF, request)
    call MPI_Request_free(request)
    b(1, 3, 1) = -1
    call MPI_Ssend([1, 2, 3, 4], 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    if (any(b(1, :, 1) /= [3, 2, -1, 1]) .or. b(1, 3, 3) /= 4 .or. count(b /= 0) /= 5) error stop 'a freed receive'

    words = '---'
    call MPI_Irecv(words(::2), 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Send(transfer('sections', [0]), 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(words /= ['sec', '---', 'tio', '---', 'ns-'])) error stop 'numbers that straddle elements'

    exposed = 0
    call MPI_Win_create(exposed, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(a(2, :, :), 2, pair, 0, 0_MPI_ADDRESS_KIND, 4, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Win_free(win)
    if (rank == 0 .and. any(exposed /= ranks * [2, 12, 17, 27])) error stop 'a spanning datatype in a window'
    call MPI_Type_free(pair)
  end subroutine

  ! What a call does not receive into may change meanwhile, by the program or by another request.
  subroutine shared_sections
    type(MPI_Request) :: requests(2)
    character(4), asynchronous :: words(3)
    b = 0
    call MPI_Iallgatherv(7, 1, MPI_INTEGER, b(1, :, 1), [1], [0], MPI_INTEGER, MPI_COMM_SELF, requests(1))
    call MPI_Iallgatherv(8, 1, MPI_INTEGER, b(1, :, 1), [1], [1], MPI_INTEGER, MPI_COMM_SELF, requests(2))
    b(1, 4, 1) = 9
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (any(b(1, :, 1) /= [7, 8, 0, 9])) error stop 'two collectives on one section'

    words = '----'
    call MPI_Iallgather('ab', 2, MPI_CHARACTER, words(::2), 2, MPI_CHARACTER, MPI_COMM_SELF, request)
    words(1)(4:4) = 'z'
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (words(1) /= 'ab-z') error stop 'a collective on part of an element'

    b = 0
    call MPI_Irecv(b(1, 4, 1), 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Isend(a(5, 1, 1), 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Sendrecv(6, 1, MPI_INTEGER, 0, 1, b(1, :, 1), 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(b(1, :, 1) /= [6, 0, 0, 5])) error stop 'a blocking call beside a pending receive'
  end subroutine

  subroutine collectives
    type(MPI_Request) :: requests(1)
    b = 0
    call MPI_Allgather(rank + 1, 1, MPI_INTEGER, b(2, :, 2), 1, MPI_INTEGER, MPI_COMM_WORLD)
    if (any(b(2, :ranks, 2) /= [(i, i = 1, ranks)]) .or. count(b /= 0) /= ranks) error stop 'a gather'

    b = 0
    call MPI_Iallreduce(a(1, 1, :), b(5, 2:4, 1), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(b(5, 2:4, 1) /= ranks * a(1, 1, :)) .or. count(b /= 0) /= 3) error stop 'a nonblocking reduction'

    call MPI_Allreduce_init(MPI_IN_PLACE, b(3, :, 3), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, requests(1))
    do n = 1, 3
      b(3, :, 3) = n
      call MPI_Startall(1, requests)
      call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE)
      if (any(b(3, :, 3) /= n * ranks)) error stop 'a persistent reduction'
    end do
    call MPI_Waitany(1, requests, n, MPI_STATUS_IGNORE)
    if (n /= MPI_UNDEFINED) error stop 'the index of no request'
    call MPI_Request_free(requests(1))
  end subroutine

  subroutine windows_and_files
    integer, asynchronous :: exposed(4)
    type(MPI_Win) :: win
    type(MPI_File) :: file
    exposed = 0
    b = 0
    call MPI_Win_create(exposed, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(a(2, :, 1), 4, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 4, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(b(1, :, 2), 4, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 4, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call MPI_Win_free(win)
    if (any(b(1, :, 2) /= ranks * a(2, :, 1)) .or. count(b /= 0) /= 4) error stop 'a window'

    b = 0
    call MPI_File_open(MPI_COMM_WORLD, 'sections.dat', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    call MPI_File_iwrite_at(file, 16_MPI_OFFSET_KIND * rank, a(3, :, 3), 4, MPI_INTEGER, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_File_read_at_all_begin(file, 16_MPI_OFFSET_KIND * rank, b(4, :, 1), 4, MPI_INTEGER)
    call MPI_File_read_at_all_end(file, b(4, :, 1), MPI_STATUS_IGNORE)
    call MPI_File_close(file)
    if (any(b(4, :, 1) /= a(3, :, 3)) .or. count(b /= 0) /= 4) error stop 'a file'
  end subroutine

  subroutine refusals
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Irecv(b(1, :, 1), 5, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request, ierror)
    call MPI_Error_class(ierror, n)
    if (n /= MPI_ERR_COUNT) error stop 'a count beyond the section'
    call MPI_Comm_attach_buffer(MPI_COMM_SELF, b(1, :, :), 48, ierror)
    call MPI_Error_class(ierror, n)
    if (n /= MPI_ERR_BUFFER) error stop 'a section as a buffer for sends'
  end subroutine
end program
