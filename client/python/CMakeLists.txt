find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED HINTS ${PROJECT_SOURCE_DIR}/.deps/python/nanobind/cmake)

nanobind_add_module(kiln_python NOMINSIZE NB_SUPPRESS_WARNINGS
  src/arrays.cpp src/launcher.cpp src/module.cpp src/types.cpp)
set(kiln_precompiled "")  # nanobind has flags of its own.
kiln_own_target(kiln_python)
target_include_directories(kiln_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_python PRIVATE kiln::kiln)

# With build/python on PYTHONPATH, the package works where it was built.
set(package ${PROJECT_BINARY_DIR}/python/kiln)
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS kiln/*.py kiln/*.pyi)
foreach(file IN LISTS files)
  configure_file(${file} ${package}/ COPYONLY)
endforeach()

if(SKBUILD)
  include(wheel.cmake)
endif()
