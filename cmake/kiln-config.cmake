# Read by find_package(kiln); defines kiln::kiln and kiln::c.
# Where /lib links to /usr/lib this file may be found under either, and only /usr has the headers.
get_filename_component(_kiln_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_kiln_folder}/kiln-targets.cmake")
unset(_kiln_folder)
