#include "tests/support/temp_dir.hpp"

#include <cstdlib>
#include <filesystem>

#include "base/descriptor.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/values/limits.hpp"

namespace kiln::test {

TempDir::TempDir(std::string_view parent) : path_(join_path(parent, "kiln-test-XXXXXX")) {
  if (::mkdtemp(path_.data()) == nullptr) throw system_error("Cannot make a test folder");
  path_ = absolute_path(path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::path(std::string_view name) const {
  return join_path(path_, name);
}

std::string TempDir::write(std::string_view name, std::string_view text) const {
  std::string file = path(name);
  make_private_folders(std::string(folder_of(file)));
  write_file(file, text);
  return file;
}

std::string TempDir::script(std::string_view name, std::string_view commands) const {
  std::string file = write(name, concat("#!/bin/sh\n", commands, '\n'));
  std::filesystem::permissions(file, std::filesystem::perms::owner_all);
  return file;
}

void TempDir::link(std::string_view name, const std::string& target) const {
  make_private_folders(std::string(folder_of(path(name))));
  std::filesystem::create_symlink(target, path(".link"));
  std::filesystem::rename(path(".link"), path(name));
}

std::string read_text(const std::string& path) {
  return read_file(path, proto::limits::frame_bytes).bytes;
}

}  // namespace kiln::test
