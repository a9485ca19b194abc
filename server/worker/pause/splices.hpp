#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proto/worker/orders_generated.h"

namespace kiln::server {

/// `text` with the order's splices. It has the lines of the order's source, perhaps edited. Nothing
/// if a splice would undo an edit.
std::optional<std::string> spliced(std::string_view text, const orders::OrderT& order);

/// Puts the main file and its own lines in place of the name that NVRTC knew it by. Both names are
/// spelled as the log has them.
void restore_main_name(std::string& log, std::string_view known_as, std::string_view main,
                       const orders::OrderT& order);

}  // namespace kiln::server
