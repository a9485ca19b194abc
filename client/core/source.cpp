#include "client/core/source.hpp"

#include "base/text.hpp"

namespace kiln {
namespace {

// A NUL would end a path early, and so name another file than the caller did.
void check_name(const std::string& name, const char* what) {
  if (!name.empty() && name.find('\0') == std::string::npos) return;
  throw Error(ErrorCode::invalid_argument, concat(what, " is empty or holds a NUL byte."));
}

}  // namespace

Source Source::library(std::string name) {
  check_name(name, "The kernel's name");
  return Source(std::make_shared<const State>(State{.library_name = std::move(name), .spec = {}}));
}

Source Source::file(std::string path) {
  check_name(path, "The source's path");
  const bool is_object = proto::names_an_object(path);
  return Source(std::make_shared<const State>(
      State{.library_name = {}, .spec = {{.main = std::move(path), .is_object = is_object}}}));
}

bool client::names_a_file(std::string_view what) {
  return what.find('/') != std::string_view::npos || what.ends_with(".cu") ||
         what.ends_with(".cuh") || proto::names_an_object(what);
}

Source Source::file_or_library(std::string what) {
  return client::names_a_file(what) ? file(std::move(what)) : library(std::move(what));
}

Source Source::text(std::string code, std::string name) {
  check_name(name, "The source's name");
  proto::SourceSpec spec{.main = std::move(name), .main_in_memory = true};
  spec.in_memory[spec.main] = std::make_shared<const proto::Contents>(std::move(code));
  return Source(std::make_shared<const State>(State{.library_name = {}, .spec = std::move(spec)}));
}

Source Source::object(std::string bytes, std::string name) {
  check_name(name, "The object's name");
  proto::SourceSpec spec{.main = std::move(name), .main_in_memory = true, .is_object = true};
  spec.in_memory[spec.main] =
      std::make_shared<const proto::Contents>(std::move(bytes), proto::Contents::Form::object);
  return Source(std::make_shared<const State>(State{.library_name = {}, .spec = std::move(spec)}));
}

Source Source::with_header(std::string name, std::string code) const {
  check_name(name, "The header's name");
  State state = *state_;
  if (!state.spec) {
    throw Error(
        ErrorCode::invalid_argument,
        concat(state.library_name, " is a library kernel, so its headers are the daemon's."));
  }
  if (state.spec->is_object)
    throw Error(ErrorCode::invalid_argument,
                state.spec->main + " is an object, so it has no headers.");
  if (state.frozen)
    throw Error(ErrorCode::invalid_argument,
                "A snapshot cannot change. Add the header before taking it.");
  if (state.spec->main_in_memory && name == state.spec->main) {
    throw Error(ErrorCode::invalid_argument, concat(name, " is the name of the source itself."));
  }
  state.spec->in_memory[std::move(name)] = std::make_shared<const proto::Contents>(std::move(code));
  return Source(std::make_shared<const State>(std::move(state)));
}

Source Source::snapshot(std::vector<std::string> include_dirs) const {
  State state = *state_;
  if (!state.spec || state.frozen) {
    throw Error(ErrorCode::invalid_argument,
                state.frozen
                    ? "This source is a snapshot already. Take a new one from the original."
                    : state.library_name + " is a library kernel, so its files are the daemon's.");
  }
  using Form = proto::Contents::Form;
  if (!state.spec->is_object) state.spec->include_dirs = std::move(include_dirs);
  proto::FileCache files(state.spec->is_object ? Form::object : Form::plain);
  state.frozen = std::make_shared<const proto::Gatherer>(*state.spec, files);
  return Source(std::make_shared<const State>(std::move(state)));
}

}  // namespace kiln
