! Prints the units, the first date and the mean of the first step of a variable:
!
!   gfortran read.f90 $(pkg-config --libs hyperslab) -o read && ./read 'tas_*.nc' tas
!
! C's last axis is Fortran's first, so a (time, lat, lon) variable arrives as values(lon, lat, time).
module hyperslab
  use iso_c_binding
  implicit none

  type, bind(c) :: slab_error
    integer(c_int) :: code
    character(c_char) :: message(1020)
  end type
  type, bind(c) :: slab_dtype
    integer(c_int) :: kind = 0, size = 0
    character(c_char) :: unit(16) = c_null_char
  end type
  type, bind(c) :: slab_attrs
    type(c_ptr) :: items
    integer(c_size_t) :: count
  end type
  ! Only as far as it is used here.
  type, bind(c) :: slab_array_info
    type(c_ptr) :: name
    integer(c_int) :: rank
    type(c_ptr) :: shape, dims
    logical(c_bool) :: named_dims
    type(c_ptr) :: chunks
    type(slab_dtype) :: dtype, decoded_dtype
    type(slab_attrs) :: attrs
  end type
  type, bind(c) :: slab_attr
    type(c_ptr) :: name
    integer(c_int) :: kind
    type(slab_dtype) :: dtype
    logical(c_bool) :: implied
    integer(c_size_t) :: count
    type(c_ptr) :: data
  end type
  type, bind(c) :: slab_index
    integer(c_int64_t) :: start = 0, step = 1, count = 1
    type(c_ptr) :: list = c_null_ptr
    logical(c_bool) :: pointwise = .false.
  end type
  ! `struct_size` tells the library that the later members are left out.
  type, bind(c) :: slab_request
    integer(c_size_t) :: struct_size
    type(c_ptr) :: array, index, out
    integer(c_size_t) :: out_size
    type(c_ptr) :: strides = c_null_ptr
    logical(c_bool) :: decode = .false.
    type(slab_dtype) :: dtype
    type(c_ptr) :: mean = c_null_ptr
  end type
  type, bind(c) :: slab_datetime
    integer(c_int64_t) :: year
    integer(c_int32_t) :: month, day, hour, minute, second, nanosecond
    real(c_double) :: seconds
    character(c_char) :: text(64)
  end type

  interface
    integer(c_int) function slab_context_new(options, context, err) bind(c)
      import
      type(c_ptr), value :: options
      type(c_ptr) :: context
      type(slab_error) :: err
    end function
    integer(c_int) function slab_open(context, sources, count, options, dataset, err) bind(c)
      import
      type(c_ptr), value :: context, options
      type(c_ptr) :: sources(*), dataset
      integer(c_size_t), value :: count
      type(slab_error) :: err
    end function
    integer(c_int) function slab_dataset_find(dataset, name, array, err) bind(c)
      import
      type(c_ptr), value :: dataset
      character(c_char) :: name(*)
      type(c_ptr) :: array
      type(slab_error) :: err
    end function
    type(c_ptr) function slab_array_describe(array) bind(c)
      import
      type(c_ptr), value :: array
    end function
    type(c_ptr) function slab_attr_named(attrs, name) bind(c)
      import
      type(slab_attrs) :: attrs
      character(c_char) :: name(*)
    end function
    integer(c_int) function slab_read(request, count, err) bind(c)
      import
      type(slab_request) :: request
      integer(c_size_t), value :: count
      type(slab_error) :: err
    end function
    integer(c_int) function slab_decode_dates(array, stored, count, dates, err) bind(c)
      import
      type(c_ptr), value :: array, stored
      integer(c_size_t), value :: count
      type(slab_datetime) :: dates(*)
      type(slab_error) :: err
    end function
    subroutine slab_dataset_close(dataset) bind(c)
      import
      type(c_ptr), value :: dataset
    end subroutine
    subroutine slab_context_close(context) bind(c)
      import
      type(c_ptr), value :: context
    end subroutine
  end interface
end module

program read_first_step
  use hyperslab
  use ieee_arithmetic, only: ieee_is_nan
  use iso_fortran_env, only: error_unit
  implicit none
  character(4096), target :: source, name
  type(slab_error) :: err
  type(c_ptr) :: context, dataset, array, time, found
  type(slab_array_info), pointer :: info
  type(slab_attr), pointer :: units
  type(slab_index), allocatable, target :: box(:)
  type(slab_request) :: request
  type(slab_datetime) :: date(1)
  integer(c_int64_t), pointer :: lengths(:)
  integer(c_int64_t), target :: stored
  character(c_char), pointer :: text(:)
  real(c_double), allocatable, target :: values(:)

  call get_command_argument(1, source)
  call get_command_argument(2, name)
  source = trim(source) // c_null_char
  call check(slab_context_new(c_null_ptr, context, err))
  call check(slab_open(context, [c_loc(source)], 1_c_size_t, c_null_ptr, dataset, err))
  call check(slab_dataset_find(dataset, trim(name) // c_null_char, array, err))
  call check(slab_dataset_find(dataset, "time" // c_null_char, time, err))

  call c_f_pointer(slab_array_describe(array), info)
  found = slab_attr_named(info%attrs, "units" // c_null_char)
  if (c_associated(found)) then
    call c_f_pointer(found, units)
    call c_f_pointer(units%data, text, [units%count])
    print "(*(a))", "units: ", text
  end if

  call c_f_pointer(info%shape, lengths, [info%rank])
  allocate (box(info%rank))
  box(2:)%count = lengths(2:)
  request = slab_request(c_sizeof(request), time, c_loc(box), c_loc(stored), c_sizeof(stored), dtype=slab_dtype())
  call check(slab_read(request, 1_c_size_t, err))
  call check(slab_decode_dates(time, c_loc(stored), 1_c_size_t, date, err))
  print "(a, i0, 2('-', i2.2))", "first date: ", date(1)%year, date(1)%month, date(1)%day

  allocate (values(product(box%count)))
  request = slab_request(c_sizeof(request), array, c_loc(box), c_loc(values), 8 * size(values, kind=c_size_t), &
                         decode=.true., dtype=slab_dtype(iachar("f"), 8))
  call check(slab_read(request, 1_c_size_t, err))
  print "(a, f0.2)", "mean: ", sum(values, .not. ieee_is_nan(values)) / count(.not. ieee_is_nan(values))

  call slab_dataset_close(dataset)
  call slab_context_close(context)

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status == 0) return
    write (error_unit, "(*(a))") err%message(:findloc(err%message, c_null_char, 1) - 1)
    error stop
  end subroutine
end program
