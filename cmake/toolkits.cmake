# kilnd looks for toolkits in share/kiln/toolkits, so those that ./dev fetched are linked there.
block()
  set(links ${PROJECT_BINARY_DIR}/share/kiln/toolkits)
  file(MAKE_DIRECTORY ${links})
  file(GLOB toolkits CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.deps/toolkits/*)
  foreach(toolkit IN LISTS toolkits)
    cmake_path(GET toolkit FILENAME name)
    # This replaces a link of that name, wherever it points.
    file(CREATE_LINK ${toolkit} ${links}/${name} SYMBOLIC)
  endforeach()
endblock()
