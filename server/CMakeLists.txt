# What both programs need to know of a source's text before it is compiled.
kiln_folder(server/scan USES proto/source)

add_subdirectory(worker)
add_subdirectory(daemon)
