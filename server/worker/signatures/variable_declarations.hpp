#pragma once

#include "proto/source/source_set.hpp"

namespace kiln::server {

/// Whether a file of the user's seems to declare a `__device__`, `__constant__` or `__managed__`
/// variable. It expands no macro and decides no conditional.
bool seems_to_declare_variables(const proto::SourceEntries& files);

}  // namespace kiln::server
