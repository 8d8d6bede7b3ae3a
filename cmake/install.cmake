# Every path in an installation is relative to another, so that it can be moved.

include(CMakePackageConfigHelpers)

if(KPCONV_WHEEL)
  # A wheel would hold a copy of the library for each link to it. So it has one name, and a linker script.
  set_property(TARGET kpconv PROPERTY VERSION ${PROJECT_VERSION_MAJOR})
  install(TARGETS kpconv EXPORT kpconv LIBRARY NAMELINK_SKIP)
  file(GENERATE OUTPUT libkpconv.so CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:kpconv>)\n")
  install(FILES ${PROJECT_BINARY_DIR}/libkpconv.so TYPE LIB)
  install(DIRECTORY ${KPCONV_LICENCES}/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kpconv/licences OPTIONAL)
else()
  install(TARGETS kpconv EXPORT kpconv)
endif()
install(DIRECTORY include/kpconv TYPE INCLUDE)
install(FILES ${KPCONV_BUNDLED_MODEL} models/README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/kpconv)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kpconv)

if(TARGET kpconv_program)
  file(RELATIVE_PATH program_to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET kpconv_program APPEND PROPERTY INSTALL_RPATH $ORIGIN/${program_to_library})
  install(TARGETS kpconv_program)
endif()

# LASzip often lies in the build folder. Its copy has a folder of its own, where it replaces nobody's.
find_package(LASzip QUIET)
if(KPCONV_FORMATS AND KPCONV_BUNDLE_LASZIP AND LASzip_FOUND AND NOT LASzip_LIBRARY MATCHES "\\.a$")
  cmake_path(GET LASzip_LIBRARY PARENT_PATH laszip_folder)
  if(NOT laszip_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    # Under the name that the loader asks for, which is the file's own up to its major version.
    file(REAL_PATH ${LASzip_LIBRARY} laszip_file)
    string(REGEX MATCH "liblaszip\\.so\\.[0-9]+" laszip_name ${laszip_file})
    install(PROGRAMS ${laszip_file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/kpconv RENAME ${laszip_name})
    set_property(TARGET kpconv APPEND PROPERTY INSTALL_RPATH $ORIGIN/kpconv)
  endif()
endif()

# The library's dependencies are all private, so the list of targets is the whole package.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kpconv)
install(EXPORT kpconv NAMESPACE kpconv:: FILE kpconvTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(kpconvConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/kpconvConfig.cmake ${PROJECT_BINARY_DIR}/kpconvConfigVersion.cmake
  DESTINATION ${package_folder})

file(RELATIVE_PATH library_to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/kpconv.pc.in kpconv.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kpconv.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
