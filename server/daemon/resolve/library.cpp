#include "server/daemon/resolve/library.hpp"

#include <filesystem>

#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

bool mentions(std::string_view text, std::string_view name) {
  const auto joins = [&](std::size_t at) {
    return at < text.size() && is_plain_name(text.substr(at, 1));
  };
  for (std::size_t at = text.find(name); at != std::string_view::npos;
       at = text.find(name, at + 1)) {
    if ((at == 0 || !joins(at - 1)) && !joins(at + name.size())) return true;
  }
  return false;
}

}  // namespace

void Library::refresh(proto::FileCache& files) {
  if (path_ != folder_) folder_ = absolute_path(path_);
  std::string path = join_path(folder_, "kiln.yaml");
  const proto::ContentsPtr previous = std::exchange(text_, nullptr);
  try {
    auto stamp = stamp_of(path);
    if (!stamp) {
      path = join_path(folder_, "kiln.yml");
      stamp = stamp_of(path);
    }
    if (stamp) text_ = files.read(path, *stamp).contents;
    if (text_ && text_ == previous) return;
    manifest_ = text_ ? Manifest::parse(text_->text(), path) : Manifest();
    problem_.clear();
  } catch (const Error& error) {
    manifest_.recipes.clear();
    if (std::exchange(problem_, error.what()) != error.what()) log::warn(problem_);
  }
}

std::string Library::name() const {
  return manifest_.name.empty() ? std::string(file_name_of(folder_)) : manifest_.name;
}

LibraryName Library::name_of(const std::string& kernel) const {
  static const auto none = std::make_shared<const proto::Contents>("");
  return {.library = name(), .kernel = kernel, .manifest = text_ ? text_ : none};
}

std::optional<Recipe> Library::find(const std::string& kernel) const {
  if (const auto found = manifest_.recipes.find(kernel); found != manifest_.recipes.end())
    return found->second;
  const bool plain = has_plain_source(kernel);
  if (!problem_.empty() && (plain || !text_ || mentions(text_->text(), kernel))) {
    throw Error(ErrorCode::invalid_argument, problem_);
  }
  return plain ? std::optional(Recipe::plain(kernel)) : std::nullopt;
}

std::map<std::string, Recipe> Library::recipes() const {
  if (!problem_.empty()) return {};
  std::map<std::string, Recipe> all = manifest_.recipes;
  std::error_code unreadable;
  for (std::filesystem::directory_iterator it(folder_, unreadable), end; it != end;
       it.increment(unreadable)) {
    const std::string kernel = it->path().stem();
    if (it->path().extension() == ".cu" && has_plain_source(kernel))
      all.try_emplace(kernel, Recipe::plain(kernel));
  }
  return all;
}

bool Library::has_plain_source(const std::string& kernel) const {
  std::error_code absent;
  return is_plain_name(kernel) &&
         std::filesystem::is_regular_file(join_path(folder_, kernel + ".cu"), absent);
}

}  // namespace kiln::server
