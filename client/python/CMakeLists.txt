find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED HINTS ${PROJECT_SOURCE_DIR}/.deps/python/nanobind/cmake)

nanobind_add_module(kiln_python NOMINSIZE NB_SUPPRESS_WARNINGS
  src/arguments.cpp src/arrays.cpp src/launcher.cpp src/module.cpp src/ops.cpp src/passing.cpp
  src/stream_order.cpp src/tuner.cpp src/types.cpp)
set(kiln_precompiled "")  # nanobind has flags of its own.
kiln_own_target(kiln_python)
target_include_directories(kiln_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_python PRIVATE kiln::kiln)
# A RUNPATH would hide the interpreter's RPATH. In a conda environment, `import kiln` would then load
# the system's libstdc++, and a later `import torch` would fail for want of the newer one.
target_link_options(kiln_python PRIVATE LINKER:--disable-new-dtags)

# With build/python on PYTHONPATH, the package works where it was built.
set(package ${PROJECT_BINARY_DIR}/python/kiln)
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS kiln/*.py kiln/*.pyi)
foreach(file IN LISTS files)
  configure_file(${file} ${package}/ COPYONLY)
endforeach()

# Only a wheel has these.
foreach(program kiln kilnd)
  add_executable(${program}_command EXCLUDE_FROM_ALL command/main.cpp)
  kiln_own_target(${program}_command)
  target_compile_definitions(${program}_command PRIVATE KILN_PROGRAM="${program}")
  target_compile_options(${program}_command PRIVATE -fno-exceptions)
  target_link_options(${program}_command PRIVATE LINKER:--as-needed)
  set_target_properties(${program}_command PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

if(SKBUILD)
  include(wheel.cmake)
endif()
