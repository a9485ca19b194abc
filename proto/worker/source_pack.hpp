#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/descriptor.hpp"
#include "proto/source/source_set.hpp"
#include "proto/worker/orders_generated.h"

namespace kiln::proto {

/// All of `sources` but the main file, in a sealed memory file: a listing, and then the texts end
/// to end. So one pack serves any number of main files.
Descriptor pack_headers(const SourceSet& sources);

/// Gives `order` the main file of `sources`.
void add_main_file(const SourceSet& sources, orders::OrderT& order);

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

  /// The folders, the links, the main file and `files`.
  [[nodiscard]] SourceEntries entries_with(const std::set<std::string>& files) const;

 private:
  void read_listing();
  void unmap();

  std::string_view bytes_;
  std::string listed_;  // The pack whose listing has been read.
  SourceSet names_;     // Its files are all empty.
  std::map<std::string, std::pair<std::size_t, std::size_t>> places_;  // Of the texts.
  std::string main_;
  std::string_view main_text_;
};

}  // namespace kiln::proto
