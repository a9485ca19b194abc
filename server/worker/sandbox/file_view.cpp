#include "server/worker/sandbox/file_view.hpp"

#include <cerrno>

#include "base/descriptor.hpp"

namespace kiln::server {

void FileView::note_failure(int error) {
  if (error != ENOENT && error != ENOTDIR && error != ENAMETOOLONG) fault_ = error;
}

void FileView::require_no_fault() const {
  errno = fault_;
  if (fault_ != 0) throw system_error("The compiler could not open a header");
}

}  // namespace kiln::server
