#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/source/include_scan.hpp"
#include "proto/source/macro_includes.hpp"

namespace kiln::proto {

/// One version of one file's text. Shared by pointer, so what is derived from it is derived once.
class Contents {
 public:
  using Digest = std::array<std::uint8_t, 32>;

  /// `plain` text is what plain_text makes of a file. A program's own NVRTC gets it `verbatim`.
  /// An `object` is compiled code for the linker, and so has any bytes and no includes.
  enum class Form : std::uint8_t { plain, verbatim, object };

  explicit Contents(std::string text, Form form = Form::plain);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] Form form() const { return form_; }

  /// Tells this object from every other in the process, past ones too.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  [[nodiscard]] const std::vector<Include>& includes() const;
  [[nodiscard]] const MacroLines& macro_lines() const;

  /// The daemon passes the hash function, since the client links none.
  [[nodiscard]] const Digest& digest(Digest (*hash)(std::string_view)) const;

  /// The same for the bits in which the daemon notes what a text spells.
  [[nodiscard]] unsigned marks(unsigned (*survey)(std::string_view)) const;

 private:
  std::string text_;
  Form form_;
  std::uint64_t serial_;
  mutable std::once_flag scanned_;
  mutable std::vector<Include> includes_;
  mutable std::once_flag skimmed_;
  mutable MacroLines macro_lines_;
  mutable std::once_flag digested_;
  mutable Digest digest_{};
  mutable std::once_flag surveyed_;
  mutable unsigned marks_ = 0;
};

using ContentsPtr = std::shared_ptr<const Contents>;

/// Throws Error unless it is an object or can be a source file. NVRTC takes a NUL byte for the end.
void check_source_text(const Contents& contents, std::string_view name);

/// Whether a file's name says that it is an object.
bool names_an_object(std::string_view path);

/// A file, a folder or a symbolic link.
struct SourceEntry {
  ContentsPtr contents;  ///< Set for a file.
  std::string link;      ///< Set for a link: the path of a file or folder in the same set.

  [[nodiscard]] bool is_folder() const { return !contents && link.empty(); }
};

/// The entries of a SourceSet, by path. Immutable and shared, so that a copy costs nothing and what
/// is derived from them is derived once, however many headers there are.
class SourceEntries {
 public:
  using Map = std::map<std::string, SourceEntry, std::less<>>;
  using Texts = std::map<std::string, ContentsPtr, std::less<>>;

  SourceEntries();
  explicit SourceEntries(Map map);
  SourceEntries(std::initializer_list<Map::value_type> entries) : SourceEntries(Map(entries)) {}

  /// The same, but for the texts of some files. It costs nothing for the other entries until `map`
  /// or an iterator is asked for. Throws Error if a path is not a file's.
  [[nodiscard]] SourceEntries with_texts(Texts texts) const;

  /// What `with_texts` made these entries of. Any others are their own original.
  [[nodiscard]] const SourceEntries& original() const;
  [[nodiscard]] const Texts& new_texts() const { return shared_->new_texts; }

  [[nodiscard]] const Map& map() const;
  [[nodiscard]] Map::const_iterator begin() const { return map().begin(); }
  [[nodiscard]] Map::const_iterator end() const { return map().end(); }
  [[nodiscard]] Map::const_iterator find(std::string_view path) const { return map().find(path); }

  /// As `find`, but null for none, and it does not ask for `map`.
  [[nodiscard]] const Map::value_type* look_up(std::string_view path) const;
  [[nodiscard]] bool contains(std::string_view path) const {
    return original().map().contains(path);
  }
  [[nodiscard]] std::size_t size() const { return original().map().size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::size_t text_bytes() const { return shared_->text_bytes; }

  /// About how much memory `map` takes, without the texts.
  [[nodiscard]] std::size_t list_bytes() const { return shared_->list_bytes; }

  /// As for Contents.
  [[nodiscard]] std::uint64_t serial() const { return shared_->serial; }
  [[nodiscard]] const Contents::Digest& digest(
      Contents::Digest (*hash)(const SourceEntries&)) const;

  /// About how much `digest` has yet to read.
  [[nodiscard]] std::size_t bytes_to_hash() const;

  /// The part of SourceSet::validate that concerns the entries alone.
  void validate() const;

 private:
  struct Shared {
    std::unique_ptr<const SourceEntries> original;
    Texts new_texts;
    Map new_entries;        // The same, as entries.
    std::once_flag mapped;  // With an original, `map` is filled on first use.
    Map map;
    std::uint64_t serial = 0;
    std::size_t text_bytes = 0;
    std::size_t list_bytes = 0;
    std::atomic<bool> is_valid = false;
    std::once_flag digested;
    std::atomic<bool> has_digest = false;
    std::atomic<bool> texts_have_digests = false;  // All but a few, at least.
    Contents::Digest digest{};
  };

  std::shared_ptr<Shared> shared_;
};

/// Where a look-up in a SourceSet ends.
struct Resolution {
  const SourceEntry* entry = nullptr;  ///< A file or a folder; null if the look-up fails.

  /// On success, the entry's own path. On failure, the path up to the first component that the set
  /// lacks, with a final slash if that had to be a folder; or the whole path if it leaves the set;
  /// or nothing if no added entry could make the look-up succeed.
  std::string path;
};

/// All of the user's files that one compile can see: a copy of the parts of the file system that
/// its includes touch. Each separate part is a tree, named `@0`, `@1` and so on, so no entry's path
/// tells where the files came from.
struct SourceSet {
  SourceEntries entries;
  std::string main;                       ///< Such as "@0/scale.cu".
  std::vector<std::string> include_dirs;  ///< In search order.

  /// Read before `main`. Each is an entry's path, or a name for the compiler to search for.
  std::vector<std::string> pre_includes = {};

  /// The folder of each absolute include, as that spells it, with the entry that it leads to.
  std::map<std::string, std::string> aliases = {};

  /// For debug information only: the absolute path by which the compiler is to know each tree. A
  /// tree with an empty one keeps its own name.
  std::vector<std::string> places = {};

  /// "@0/x.h" for an absolute path under an alias or a place. Any other path stays as it is.
  [[nodiscard]] std::string in_trees(std::string_view path) const;

  /// The reverse, for a path in a tree that has a place.
  [[nodiscard]] std::string in_place(std::string_view path) const;

  /// Follows a path as the kernel would, through `..` and links.
  [[nodiscard]] Resolution resolve(std::string_view spelled) const;

  /// Requires a valid set.
  [[nodiscard]] const Contents& main_contents() const;
  [[nodiscard]] bool is_object() const { return main_contents().form() == Contents::Form::object; }

  /// Throws Error unless the set is within the limits, and writing it into an empty folder can
  /// touch nothing outside that folder.
  void validate() const;
};

/// Whether code that is compiled with these flags names its source files.
bool has_debug_information(std::span<const std::string> flags);

/// "@0" for 0.
std::string tree_name(std::size_t index);

}  // namespace kiln::proto
