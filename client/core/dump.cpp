#include "client/core/dump.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "proto/wire/encoder.hpp"

namespace kiln::client {
namespace {

// The start of the folder's name, for people.
std::string label_of(const proto::CompileRequest& request) {
  constexpr std::size_t longest = 64;
  std::string label(file_name_of(request.sources ? request.sources->main : request.name));
  if (request.sources) label.resize(std::min(label.size(), label.rfind('.')));
  label.resize(std::min(label.size(), longest));
  const auto is_awkward = [](char letter) {
    return letter != '-' && !is_identifier(concat('_', letter));
  };
  std::ranges::replace_if(label, is_awkward, '_');
  return label.empty() ? "source" : label;
}

std::string folder_of_input(std::size_t input) {
  return input == 0 ? "sources/" : concat("link/", input, '/');
}

std::string name_of_code(const proto::Artifact& built) {
  if (built.emit == proto::Emit::ltoir) return "code.ltoir";
  return built.target.starts_with("compute_") ? "code.ptx" : "code.cubin";
}

std::string log_of(const proto::Artifact& built) {
  std::string text = built.log;
  for (const std::string& note : built.notes) text += concat("note: ", note, '\n');
  return built.failure ? concat(text, built.failure->message, '\n') : text;
}

}  // namespace

std::string dump_root() {
  return environment("KILN_DUMP_DIR");
}

Dump::Dump(const std::string& root, proto::CompileRequest request,
           std::vector<std::string> tree_folders, std::string_view version)
    : request_(std::move(request)), tree_folders_(std::move(tree_folders)) {
  const std::uint64_t hash = fnv1a(concat(proto::Encoder().frame({.id = 0, .body = request_}),
                                          join(tree_folders_, "\n"), version));
  folder_ = concat(join_path(absolute_path(root), label_of(request_)), '-',
                   to_hex(std::bit_cast<std::array<std::uint8_t, sizeof hash>>(hash)));
}

std::string Dump::folder_of_tree(std::size_t input, std::size_t tree) const {
  return concat(folder_, '/', folder_of_input(input), proto::tree_name(tree));
}

std::string Dump::write(const proto::Artifact& built, std::span<const proto::DumpFile> files) const
    try {
  const auto put_files = [&](std::size_t input, const proto::SourceSet& sources) {
    for (const auto& [path, entry] : sources.entries) {
      if (entry.contents) put(folder_of_input(input) + path, entry.contents->text());
    }
  };
  if (request_.sources) put_files(0, *request_.sources);
  for (std::size_t i = 0; i < request_.link.size(); ++i) put_files(i + 1, request_.link[i].sources);
  const std::string code = name_of_code(built);
  if (!built.code.empty()) put(code, built.code);
  for (const proto::DumpFile& file : files) {
    if (file.path != code || built.code.empty()) put(file.path, file.bytes);
  }
  put("log.txt", log_of(built));
  put("request.txt", describe(built));
  return printable(concat("The dump is in ", folder_, "."));
} catch (const Error& error) {
  return printable(concat("The dump could not be written; check KILN_DUMP_DIR. ", error.what()));
}

void Dump::put(std::string_view name, std::string_view bytes) const {
  // The daemon chooses some of the names, and must not be able to write where it likes.
  const std::string path = normal_path(join_path(folder_, name));
  if (!is_within(folder_of(path), folder_) || name.find('\0') != std::string::npos)
    throw Error(ErrorCode::protocol, concat("The daemon named the file ", name, "."));
  make_private_folders(std::string(folder_of(path)));
  replace_file(path, bytes);
}

std::string Dump::describe(const proto::Artifact& built) const {
  std::string text;
  const auto add = [&](std::string_view field, std::string_view value) {
    if (!value.empty()) text += concat(field, ": ", value, '\n');
  };
  add("source", request_.sources ? request_.sources->main : request_.name);
  for (const proto::LinkInput& input : request_.link) add("link", input.sources.main);
  for (const std::string& kernel : request_.kernels) add("kernel", kernel);
  for (const std::string& define : request_.defines) add("define", define);
  add("flags", join(request_.flags, " "));
  add("target", built.target.empty() ? request_.target.target : built.target);
  add("toolchain", built.toolchain);
  if (!built.toolchain.empty()) add("compiler", built.compiler);
  add("key", built.key);
  for (std::size_t tree = 0; tree < tree_folders_.size(); ++tree)
    add(proto::tree_name(tree), tree_folders_[tree].empty() ? "in memory" : tree_folders_[tree]);
  if (request_.sources) {
    for (const auto& [path, entry] : request_.sources->entries) add(path + " links to", entry.link);
  }
  return text;
}

}  // namespace kiln::client
