# Copied, not linked, so that build/bin, build/lib and build/share can be moved together.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} include/* library/*)
foreach(file IN LISTS files)
  set(copy ${PROJECT_BINARY_DIR}/share/kiln/${file})
  add_custom_command(OUTPUT ${copy}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${copy}
    DEPENDS ${file} VERBATIM)
  list(APPEND copies ${copy})
endforeach()
add_custom_target(kiln_kernels ALL DEPENDS ${copies})
