add_library(kiln_adapt STATIC
  adapt.cpp declarations.cpp device_reach.cpp dialect.cpp draft.cpp gnu_extensions.cpp
  host_code.cpp host_members.cpp instantiations.cpp macro_calls.cpp old_names.cpp plain_tokens.cpp
  stand_ins.cpp standard_headers.cpp)
kiln_own_target(kiln_adapt)
target_link_libraries(kiln_adapt PUBLIC kiln_proto)
