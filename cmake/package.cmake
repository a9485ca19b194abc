# What `./dev package` gives CPack: one .deb with all that `cmake --install` installs.
block()
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
  set(CPACK_PACKAGE_CONTACT "The Kiln project" CACHE STRING "The Maintainer field of the .deb")
  set(CPACK_PACKAGE_DESCRIPTION
    "The kilnd daemon, the kiln command, and libkiln with its headers.
To compile, the daemon needs NVIDIA's NVRTC, and for host code nvcc. Neither is included.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS g++)  # nvcc preprocesses with it.
  # Lets packages that link libkiln depend on this one, and has the package run ldconfig.
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

  set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} kiln ALL /)
  if(EXISTS ${PROJECT_SOURCE_DIR}/packaging/kilnd.service)
    # Only in the package, since the unit names /usr/bin. Nothing enables or starts it.
    install(FILES packaging/kilnd.service DESTINATION lib/systemd/system
      COMPONENT kiln_service EXCLUDE_FROM_ALL)
    list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} kiln kiln_service /)
    set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/postinst)
    set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
    set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)  # For useradd.
  endif()

  # CPack's source archives would take build/ and NVIDIA's files in .deps/ along.
  set(CPACK_SOURCE_IGNORE_FILES "/[.](git|deps|cache)(/|$)" "^${PROJECT_SOURCE_DIR}/build(-[^/]*)?/")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endblock()
