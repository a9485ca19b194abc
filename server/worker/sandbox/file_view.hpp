#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace kiln::server {

/// The file system as one compile sees it.
class FileView {
 public:
  /// While this lives, NVRTC's look-ups go through `watch`; nvrtc_hooks.cpp has the way.
  class OverNvrtc {
   public:
    /// Gives the text that NVRTC is to read for a file. It gets the path by which NVRTC opens the
    /// file, where that really is, and the file's own text.
    using Reader = std::function<std::string(std::string_view, const std::string&, std::string)>;

    explicit OverNvrtc(FileView& watch, Reader reader = {}, bool reads_clock = false);
    OverNvrtc(const OverNvrtc&) = delete;
    OverNvrtc& operator=(const OverNvrtc&) = delete;
    ~OverNvrtc();
  };

  FileView() = default;
  FileView(const FileView&) = delete;
  FileView& operator=(const FileView&) = delete;
  virtual ~FileView() = default;

  /// Where `path` really is, which for a file of the trees starts with "./". Empty if the compiler
  /// may not see it. `opening` tells a read from a stat.
  virtual std::string admit(std::string path, bool opening) = 0;

  /// As stat(2), for a file or folder of the trees.
  virtual void status_of(const std::string& real, struct stat& status) const = 0;

  /// The text of a file of the trees. Nothing for a folder.
  [[nodiscard]] virtual std::optional<std::string_view> text_of(const std::string& real) const = 0;

  /// What `#pragma once` knows a file of the trees by, in place of an inode.
  [[nodiscard]] virtual std::string_view identity_of(const std::string& real) const { return real; }

  [[nodiscard]] virtual std::string_view working_folder() const = 0;
  [[nodiscard]] virtual bool fixes_process_id() const { return true; }

  /// A look-up failed with `error`.
  void note_failure(int error);

 protected:
  /// Throws Error if a fault, such as EMFILE, hid a file that may exist.
  void require_no_fault() const;

 private:
  int fault_ = 0;
};

}  // namespace kiln::server
