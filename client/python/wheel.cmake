# A wheel is an install tree inside the package: kiln/bin, kiln/lib and kiln/share.
install(TARGETS kiln_python DESTINATION kiln)
install(TARGETS kiln_cli kilnd kiln-worker DESTINATION kiln/bin)
install(TARGETS kiln-audit kiln-run kiln-preload DESTINATION kiln/lib/kiln)
install(FILES $<TARGET_FILE:kiln> DESTINATION kiln/lib RENAME $<TARGET_SONAME_FILE_NAME:kiln>)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/kernels/include ${PROJECT_SOURCE_DIR}/kernels/library
  DESTINATION kiln/share/kiln)

set_target_properties(kiln_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
foreach(program kiln_cli kilnd kiln-worker)
  set_target_properties(${program} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  # An RPATH, unlike a RUNPATH, holds for the libraries' own needs too.
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
endforeach()

# Each library that the programs need, but for the C and C++ runtimes. A wheel can hold no link.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES RESOLVED_DEPENDENCIES_VAR libraries
    EXECUTABLES $<TARGET_FILE:kiln_cli> $<TARGET_FILE:kilnd> $<TARGET_FILE:kiln-worker>
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+])[.]so")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE ${library} ${CMAKE_INSTALL_PREFIX}/kiln/lib/${name})
  endforeach()
]])
