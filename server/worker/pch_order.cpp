#include "server/worker/pch_order.hpp"

#include "base/text.hpp"
#include "server/worker/sandbox/file_view.hpp"

namespace kiln::server {

std::string pch_option(const orders::OrderT& order) {
  return concat(order.precompiles ? "--create-pch=" : "--use-pch=", FileView::pch_path);
}

std::string with_prefix(const orders::OrderT& order, std::string source) {
  // NVRTC writes the precompiled header at the first token that is no directive. Nothing after that
  // is wanted.
  constexpr std::string_view prefix_ending = "\ntypedef int kiln_end_of_prefix;\n#error\n";
  if (order.precompiles) source.replace(order.prefix_bytes, std::string::npos, prefix_ending);
  source.replace(0, order.prefix_bytes, order.prefix);
  return source;
}

// What follows that line when a header is made is about the prefix's ending.
bool take_pch_line(const orders::OrderT& order, std::string_view name, std::string& log) {
  const std::string line = concat('"', name, "\": ", order.precompiles ? "creating" : "using",
                                  " precompiled header file \"", FileView::pch_path, "\"\n");
  const std::size_t start = log.find(line);
  if (start != std::string::npos)
    log.erase(start, order.precompiles ? std::string::npos : line.size());
  return start != std::string::npos;
}

}  // namespace kiln::server
