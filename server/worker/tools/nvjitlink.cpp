#include "server/worker/tools/nvjitlink.hpp"

#include <algorithm>

#include <kiln/error.hpp>

#include "base/c_strings.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace kiln::server {

NvJitLink::NvJitLink(const std::string& library)
    : library_(::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (library_ == nullptr) throw Error(ErrorCode::internal, ::dlerror());
  const auto require = [&](std::string_view name, auto*& function) {
    if (bind_symbol(library_, concat("nvJitLink", name).c_str(), function)) return;
    throw Error(ErrorCode::internal, concat(library, " is too old: it has no nvJitLink", name));
  };
  require("Create", create_);
  require("AddData", add_);
  require("Complete", complete_);
  for (const auto& [name, getter] :
       {std::pair("GetLinkedCubin", &cubin_), std::pair("GetLinkedPtx", &ptx_),
        std::pair("GetErrorLog", &errors_), std::pair("GetInfoLog", &remarks_)}) {
    require(name, getter->bytes);
    require(concat(name, "Size"), getter->size);
  }
}

int NvJitLink::version() const {
  int (*ask)(unsigned*, unsigned*) = nullptr;
  unsigned major = 0;
  unsigned minor = 0;
  if (bind_symbol(library_, "nvJitLinkVersion", ask)) ask(&major, &minor);
  return static_cast<int>(major * 1000 + minor * 10);
}

std::string NvJitLink::Getter::operator()(Handle* handle) const {
  std::size_t count = 0;
  if (handle == nullptr || size(handle, &count) != 0) return {};
  std::string result(count, '\0');
  return bytes(handle, result.data()) == 0 ? result : "";
}

// The handle is never destroyed, since the process is about to end.
orders::LinkedT NvJitLink::link(std::span<const Input> inputs,
                                std::span<const std::string> options) const {
  orders::LinkedT linked;
  Handle* handle = nullptr;
  const auto is_taken = [&](const Input& input) {
    const std::size_t size = input.bytes.size() + (input.kind == ObjectKind::ptx ? 1 : 0);
    return add_(handle, static_cast<int>(input.kind), input.bytes.data(), size,
                input.name.c_str()) == 0;
  };
  if (create_(&handle, static_cast<std::uint32_t>(options.size()), c_strings(options).data()) ==
      0) {
    const auto refused = std::ranges::find_if_not(inputs, is_taken);
    if (refused != inputs.end()) linked.refused = static_cast<int>(refused - inputs.begin());
    linked.succeeded = refused == inputs.end() && complete_(handle) == 0;
  }

  linked.log = errors_(handle);
  std::erase(linked.log, '\0');
  // Some errors leave the status alone, and NVVM's warnings come among the errors.
  linked.succeeded =
      linked.succeeded && std::ranges::all_of(split(linked.log, '\n'), [](const std::string& line) {
        return line.starts_with("warning");
      });
  linked.log += remarks_(handle);
  std::erase(linked.log, '\0');
  if (!linked.succeeded) return linked;
  const bool wants_ptx = std::ranges::count(options, "-ptx") > 0;
  linked.code = wants_ptx ? ptx_(handle) : cubin_(handle);
  if (wants_ptx && linked.code.ends_with('\0')) linked.code.pop_back();
  linked.succeeded = !linked.code.empty();
  return linked;
}

}  // namespace kiln::server
