#include "server/worker/sandbox/file_view.hpp"

#include <cerrno>

#include "base/descriptor.hpp"
#include "base/file.hpp"

namespace kiln::server {

FileView::FileView() : folder_(real_path(".").value_or("")) {}

void FileView::note_failure(int error) {
  if (error != ENOENT && error != ENOTDIR && error != ENAMETOOLONG) fault_ = error;
}

std::string FileView::find_in_trees(const std::string& name) {
  const auto real = real_path(join_path(folder_, name));
  if (!real) note_failure(errno);
  if (!real || !is_within(*real, folder_)) return {};
  return "." + real->substr(folder_.size());
}

void FileView::require_no_fault() const {
  errno = fault_;
  if (fault_ != 0) throw system_error("The compiler could not open a header");
}

}  // namespace kiln::server
