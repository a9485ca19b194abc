# A wheel is an install tree inside the package: kiln/bin, kiln/lib and kiln/share.
install(TARGETS kiln_python DESTINATION kiln)
install(TARGETS kiln_cli kilnd kiln-worker DESTINATION kiln/bin)
install(TARGETS kiln-audit kiln-run kiln-preload DESTINATION kiln/lib/kiln)
install(FILES $<TARGET_FILE:kiln> DESTINATION kiln/lib RENAME $<TARGET_SONAME_FILE_NAME:kiln>)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/kernels/include ${PROJECT_SOURCE_DIR}/kernels/library
  DESTINATION kiln/share/kiln)

set_target_properties(kiln_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)

foreach(program kiln kilnd)
  set_target_properties(${program}_command PROPERTIES EXCLUDE_FROM_ALL OFF)
  install(PROGRAMS $<TARGET_FILE:${program}_command> DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME ${program})
endforeach()
