#pragma once

#include <map>
#include <optional>

#include "base/descriptor.hpp"
#include "proto/source/source_set.hpp"
#include "proto/worker/orders_generated.h"

namespace kiln::proto {

/// Puts the texts of `entries` end to end in a sealed memory file, and lists the entries in
/// `order`. For a thousand headers that takes a tenth of the time that a SourceFolder does.
Descriptor pack_sources(const SourceEntries& entries, orders::OrderT& order);

/// Such entries, as a worker reads them.
class SourcePack {
 public:
  struct File {
    std::string path;                      ///< The entry's own.
    std::optional<std::string_view> text;  ///< Nothing for a folder.
  };

  /// `file` is from pack_sources. Throws Error if it cannot be mapped.
  SourcePack(const orders::OrderT& order, int file);
  SourcePack(const SourcePack&) = delete;
  SourcePack& operator=(const SourcePack&) = delete;
  ~SourcePack();

  /// Follows a path that starts with a tree's name. Nothing if it leads to no entry.
  [[nodiscard]] std::optional<File> find(std::string_view path) const;

  /// Throws unless `path` is a file.
  [[nodiscard]] std::string text_of(std::string_view path) const {
    return std::string(find(path).value().text.value());  // NOLINT(*-unchecked-optional-access)
  }

 private:
  std::string_view bytes_;
  SourceSet names_;  // Its files are all empty.
  std::map<std::string, std::string_view> texts_;
};

}  // namespace kiln::proto
