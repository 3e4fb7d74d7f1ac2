# What `cmake --install` writes. No file of it holds the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Dole")

install(TARGETS dole dole_static EXPORT DoleTargets)
install(EXPORT DoleTargets NAMESPACE Dole:: DESTINATION "${package_folder}")
install(DIRECTORY include/ "${PROJECT_BINARY_DIR}/include/" TYPE INCLUDE)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/dole")

set(module_compiler "")
set(module_flag "")
if(TARGET dole_fortran)
  install(TARGETS dole_fortran)
  install(DIRECTORY "$<TARGET_PROPERTY:dole_fortran,Fortran_MODULE_DIRECTORY>/" TYPE INCLUDE)
  dole_describe_fortran(module_compiler)
  set(module_flag "-ldole_fortran ") # an archive, which adds nothing to a C program
endif()

configure_package_config_file(cmake/DoleConfig.cmake.in package/DoleConfig.cmake
  INSTALL_DESTINATION "${package_folder}"
  PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(package/DoleConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION "${package_folder}")
install(FILES cmake/DoleMPI.cmake cmake/DoleFortran.cmake DESTINATION "${package_folder}")

file(RELATIVE_PATH to_headers "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN DOLE_SYSTEM_LIBRARIES " -l" system_flags)
configure_file(cmake/dole.pc.in dole.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/dole.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
