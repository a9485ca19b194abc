#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::server {

/// Gives one NVRTC program its source piece by piece, while it compiles.
///
/// NVRTC's front end reads the source a byte at a time, through a pointer and a size that it keeps
/// beside its position. The text so far is placed just before a page that cannot be read, so the
/// compile faults on the first byte that it has not been given. That is the pause. The handler asks
/// for more text, and points the reader at it. NVRTC reads the very bytes of an unpaused compile,
/// and if it ever touches the rest of the source in another way, the process exits as `declined`.
///
/// None of this is documented, so a fork server proves it on its NVRTC before it relies on it.
class SourceFeed {
 public:
  struct Piece {
    std::string text;  ///< From the start of the source, so it begins with all earlier pieces.
    bool is_last = false;
    std::vector<std::string> expressions = {};  ///< With the last: sorted, and each once.
  };

  /// Called at each pause. The first is before the source's first byte.
  using Supply = std::function<Piece()>;

  /// What the program is to be created with. The lowered name of the last piece's expression N
  /// is then found under placeholder N.
  static const std::string& placeholder_source();
  static std::span<const std::string> placeholder_expressions();

  /// Only one can exist in a process. `program` must never be destroyed.
  SourceFeed(void* program, Supply supply);
  SourceFeed(const SourceFeed&) = delete;
  SourceFeed& operator=(const SourceFeed&) = delete;
  ~SourceFeed();

  /// Ends the process, to say that its order needs a compile from the start.
  [[noreturn]] static void decline();

 private:
  using Word = std::uintptr_t;

  // A pointer and a size, as NVRTC keeps a text.
  struct Text {
    Word start = 0;
    Word size = 0;
    bool operator==(const Text&) const = default;
  };

  bool on_fault(Word address, std::span<Word> registers);
  void find_holders();
  [[nodiscard]] Text& reader_among(std::span<const Word> registers) const;
  void show_part(const std::string& text);
  void show_whole(Piece piece);

  Supply supply_;
  char* whole_;   // Where NVRTC has the source for its messages.
  char* window_;  // Ends where the reader faults.
  std::string tail_;
  std::string given_;
  std::string name_map_;
  Text reading_;
  std::vector<Text*> source_holders_;
  std::vector<Text*> name_map_holders_;
};

}  // namespace kiln::server
