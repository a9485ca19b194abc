#pragma once

#include <map>
#include <optional>

#include "base/descriptor.hpp"
#include "proto/source/source_set.hpp"
#include "proto/worker/orders_generated.h"

namespace kiln::proto {

/// The texts of all the files of `sources` but the main one, end to end in a sealed memory file.
/// So one pack serves any number of main files.
Descriptor pack_headers(const SourceSet& sources);

/// Lists the entries of `sources` in `order`, and gives it the main file.
void list_sources(const SourceSet& sources, orders::OrderT& order);

/// An order's files, as a worker reads them. It touches only the texts that it is asked for.
class SourcePack {
 public:
  struct File {
    std::string path;                      ///< The entry's own.
    std::optional<std::string_view> text;  ///< Nothing for a folder.
  };

  SourcePack() = default;
  SourcePack(const SourcePack&) = delete;
  SourcePack& operator=(const SourcePack&) = delete;
  ~SourcePack();

  /// Replaces the files. `order` must outlive their use. `headers` is from pack_headers. Throws
  /// Error if it cannot be mapped.
  void load(const orders::OrderT& order, int headers);

  /// Follows a path that starts with a tree's name. Nothing if it leads to no entry.
  [[nodiscard]] std::optional<File> find(std::string_view path) const;

  /// Throws unless `path` is a file.
  [[nodiscard]] std::string text_of(std::string_view path) const {
    return std::string(find(path).value().text.value());  // NOLINT(*-unchecked-optional-access)
  }

  /// The main file's own path, behind any link.
  [[nodiscard]] const std::string& main() const { return main_; }

 private:
  void unmap();

  std::string_view bytes_;
  SourceSet names_;  // Its files are all empty.
  std::map<std::string_view, std::string_view> texts_;
  std::string main_;
};

}  // namespace kiln::proto
