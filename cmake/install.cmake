# No installed file names the prefix, so the tree can be moved. Everything is taken from the sources
# or named as a target: build/share also holds links to NVIDIA's files, which are not Kiln's to ship.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

block()
  # kilnd looks in ../share/kiln and ../lib/kiln, whatever the other folders are set to.
  cmake_path(SET data NORMALIZE ${CMAKE_INSTALL_BINDIR}/../share/kiln)
  set(generated ${PROJECT_BINARY_DIR}/install)

  install(TARGETS kiln_cli kilnd kiln-worker COMPONENT kiln_runtime)
  cmake_path(SET modules NORMALIZE ${CMAKE_INSTALL_BINDIR}/../lib/kiln)
  install(TARGETS kiln-audit kiln-run kiln-preload DESTINATION ${modules} COMPONENT kiln_runtime)
  install(TARGETS kiln kiln-c EXPORT kiln
    LIBRARY COMPONENT kiln_runtime NAMELINK_COMPONENT kiln_development
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY kernels/include kernels/library DESTINATION ${data} COMPONENT kiln_runtime)

  install(DIRECTORY base/include/ client/include/ proto/include/ TYPE INCLUDE
    COMPONENT kiln_development)
  install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/kiln
    COMPONENT kiln_development)

  # A program's source keeps compiling. A minor release may change the ABI, as the SOVERSION says.
  write_basic_package_version_file(${generated}/kiln-config-version.cmake
    COMPATIBILITY SameMajorVersion)
  install(FILES cmake/kiln-config.cmake ${generated}/kiln-config-version.cmake
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kiln COMPONENT kiln_development)
  install(EXPORT kiln NAMESPACE kiln:: FILE kiln-targets.cmake
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kiln COMPONENT kiln_development)

  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
    BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE includedir_from_libdir)
  foreach(library kiln kiln-c)
    configure_file(cmake/kiln.pc.in ${generated}/${library}.pc @ONLY)
    install(FILES ${generated}/${library}.pc
      DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT kiln_development)
  endforeach()
endblock()
