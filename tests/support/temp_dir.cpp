#include "tests/support/temp_dir.hpp"

#include <cstdlib>
#include <filesystem>

#include "proto/limits.hpp"
#include "proto/os/descriptor.hpp"
#include "proto/os/file.hpp"

namespace kiln::test {

// Not under TMPDIR, which can be too long to hold a socket.
TempDir::TempDir() : path_("/tmp/kiln-test-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw proto::system_error("Cannot make a test folder");
  path_ = proto::absolute_path(path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::path(std::string_view name) const {
  return proto::join_path(path_, name);
}

std::string TempDir::write(std::string_view name, std::string_view text) const {
  std::string file = path(name);
  proto::make_private_folders(std::string(proto::folder_of(file)));
  proto::write_file(file, text);
  return file;
}

void TempDir::link(std::string_view name, const std::string& target) const {
  proto::make_private_folders(std::string(proto::folder_of(path(name))));
  std::filesystem::create_symlink(target, path(name));
}

std::string read_text(const std::string& path) {
  return proto::read_file(path, proto::limits::frame_bytes).bytes;
}

}  // namespace kiln::test
