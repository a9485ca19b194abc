add_library(kiln_adapt STATIC
  adapt.cpp declarations.cpp host_code.cpp old_names.cpp plain_tokens.cpp stand_ins.cpp
  standard_headers.cpp)
kiln_own_target(kiln_adapt)
target_link_libraries(kiln_adapt PUBLIC kiln_proto)
