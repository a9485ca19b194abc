#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/worker/dialect/tokens.hpp"

namespace kiln::server {

/// A construct that NVRTC may read differently from nvcc. It is an error if NVRTC reaches it.
struct Doubt {
  std::string file;
  unsigned line = 0;
  std::string what;           ///< As in "k.cu:3 `what`".
  bool in_condition = false;  ///< Then its error is a division by zero, and else it names a marker.

  /// The same in every compile, whatever doubts come before it.
  [[nodiscard]] std::string marker() const;
};

/// The changes that NVRTC gets to one file. None of them moves a line.
class Edits {
 public:
  /// New doubts are added to `doubts`.
  Edits(std::string file, std::vector<Doubt>& doubts) : file_(std::move(file)), doubts_(doubts) {}

  /// A name that nothing declares, and that leads back to this doubt from an error.
  std::string marker_for(const PlacedToken& token, std::string what);

  /// An expression for an `#if` that is an error only if it is evaluated.
  std::string division_for(const PlacedToken& token, std::string what);

  /// `text` is one line. Insertions before one token keep their order.
  void insert(const PlacedToken& before, std::string text);
  void replace(Tokens tokens, std::string text);

  [[nodiscard]] bool empty() const { return edits_.empty(); }
  [[nodiscard]] std::string applied_to(std::string_view text);

  /// What the name of every marker starts with.
  static constexpr std::string_view marker_prefix = "__kiln_doubt_";

 private:
  struct Edit {
    std::size_t offset = 0;
    std::size_t removed = 0;
    std::string text;
  };

  std::string file_;
  std::vector<Doubt>& doubts_;
  std::vector<Edit> edits_;
};

}  // namespace kiln::server
