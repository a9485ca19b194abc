#pragma once

#include <string>
#include <string_view>

namespace kiln::test {

/// A new, private folder that is removed with this object.
class TempDir {
 public:
  /// Not under TMPDIR, which can be too long to hold a socket.
  TempDir() : TempDir("/tmp") {}
  explicit TempDir(std::string_view parent);
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path(std::string_view name) const;

  /// Writes a file, and the folders above it. Gives its full path.
  std::string write(std::string_view name, std::string_view text) const;  // NOLINT(*-nodiscard)

  /// The same for a shell script that can be run.
  [[nodiscard]] std::string script(std::string_view name, std::string_view commands) const;

  /// Makes `name` a symbolic link to `target`. It replaces a file or a link in one step, as
  /// update-alternatives does.
  void link(std::string_view name, const std::string& target) const;

 private:
  std::string path_;
};

std::string read_text(const std::string& path);

}  // namespace kiln::test
