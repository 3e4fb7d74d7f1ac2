# Every example checks its own answer, so each is a test.
file(GLOB examples CONFIGURE_DEPENDS [0-9][0-9]_*.f90)
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  set(ranks 3)
  set(libraries "")
  if(name MATCHES reaction_diffusion)
    set(ranks 2) # MPICH spins in the halo exchange, which crawls on more ranks than cores
  elseif(name MATCHES openmp AND TARGET Dole::fortran)
    find_package(OpenMP REQUIRED COMPONENTS Fortran)
    set(libraries OpenMP::OpenMP_Fortran)
  endif()
  dole_add_test(fortran_${name} SOURCES ${source} LIBRARIES ${libraries} LAYOUTS ${ranks})
endforeach()
