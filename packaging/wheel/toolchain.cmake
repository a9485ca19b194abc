# Builds against the conda environment in KILN_WHEEL_ENVIRONMENT, and nothing of this machine's.
set(environment $ENV{KILN_WHEEL_ENVIRONMENT})
file(GLOB CMAKE_CXX_COMPILER ${environment}/bin/*-conda-linux-gnu-g++)
set(CMAKE_PREFIX_PATH ${environment})
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
set(ENV{PKG_CONFIG_LIBDIR} ${environment}/lib/pkgconfig)
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})

# The libstdc++ of a glibc 2.28 system is too old for C++20. So each file holds its own, and exports
# none of it, since the process may have another.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
    "-static-libstdc++ -Wl,--exclude-libs,libstdc++.a,--gc-sections,--as-needed,--strip-all")
endforeach()
