# Every example checks its own answer, so each is a test.
file(GLOB examples CONFIGURE_DEPENDS [0-9][0-9]_*.f90)
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  dole_add_test(fortran_${name} SOURCES ${source} LAYOUTS 3)
endforeach()
