#include "server/worker/tools/nvrtc.hpp"

#include <algorithm>
#include <memory>

#include <kiln/error.hpp>

#include "base/c_strings.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

void* open_library(const std::string& path) {
  void* handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Error(ErrorCode::internal, ::dlerror());
  return handle;
}

}  // namespace

Nvrtc::Nvrtc(const std::string& library, const std::string& builtins)
    : builtins_(open_library(builtins)), library_(open_library(library)) {
  const auto require = [&](const char* name, auto*& function) {
    if (bind_symbol(library_, name, function)) return;
    throw Error(ErrorCode::internal, concat(library, " is too old: it has no ", name));
  };
  require("nvrtcVersion", version_);
  require("nvrtcGetNumSupportedArchs", count_architectures_);
  require("nvrtcGetSupportedArchs", list_architectures_);
  require("nvrtcCreateProgram", create_);
  require("nvrtcDestroyProgram", destroy_);
  require("nvrtcAddNameExpression", add_expression_);
  require("nvrtcGetLoweredName", lowered_name_);
  require("nvrtcCompileProgram", compile_);
  require("nvrtcGetErrorString", describe_result_);
  for (const char* name : {"ProgramLog", "PTX", "CUBIN", "LTOIR", "OptiXIR"}) {
    Getter getter{.name = name};
    if (getters_.size() >= 3 &&
        !bind_symbol(library_, concat("nvrtcGet", name).c_str(), getter.bytes))
      continue;
    require(concat("nvrtcGet", name).c_str(), getter.bytes);
    require(concat("nvrtcGet", name, "Size").c_str(), getter.size);
    getters_.push_back(std::move(getter));
  }
}

int Nvrtc::version() const {
  int major = 0;
  int minor = 0;
  version_(&major, &minor);
  return major * 1000 + minor * 10;
}

std::vector<int> Nvrtc::capabilities() const {
  int count = 0;
  count_architectures_(&count);
  std::vector<int> list(static_cast<std::size_t>(count));
  list_architectures_(list.data());
  return list;
}

std::vector<std::string> Nvrtc::own_options() const {
  if (version() < 12090) return {};
  return {"--no-cache",         // Else NVRTC loads the driver, for the driver's cache.
          "--frandom-seed=1"};  // Else names in anonymous namespaces differ by process.
}

proto::NvrtcResult Nvrtc::call(const Input& input, std::span<const std::string> options) const {
  const auto check = [&](int status) {
    if (status != success) throw Error(ErrorCode::internal, describe_result_(status));
  };
  Program* program = nullptr;
  check(create_(&program, input.source.c_str(), input.name.c_str(),
                static_cast<int>(input.headers.size()), c_strings(input.headers).data(),
                c_strings(input.header_names).data()));
  const std::unique_ptr<Program*, decltype(destroy_)> owner(input.takes_over ? nullptr : &program,
                                                            destroy_);
  for (const std::string& expression : input.expressions)
    check(add_expression_(program, expression.c_str()));
  if (input.takes_over) input.takes_over(program);

  proto::NvrtcResult result;
  result.status = compile_(program, static_cast<int>(options.size()), c_strings(options).data());
  for (const Getter& getter : getters_) {
    std::size_t size = 0;
    check(getter.size(program, &size));
    result.output_names.push_back(getter.name);
    check(getter.bytes(program, result.outputs.emplace_back(size, '\0').data()));
  }
  for (const std::string& expression : input.expressions) {
    const char* symbol = nullptr;
    result.symbol_statuses.push_back(lowered_name_(program, expression.c_str(), &symbol));
    result.symbols.emplace_back(symbol != nullptr ? symbol : "");
  }
  return result;
}

orders::OutputsT Nvrtc::outputs_of(proto::NvrtcResult result) const {
  orders::OutputsT outputs;
  outputs.succeeded = result.status == success;
  outputs.log = std::move(result.outputs.at(0));
  std::erase(outputs.log, '\0');
  outputs.ptx = std::move(result.outputs.at(1));  // It is there too if only ptxas failed.
  if (outputs.ptx.ends_with('\0')) outputs.ptx.pop_back();
  if (outputs.succeeded) {
    outputs.cubin = std::move(result.outputs.at(2));
    if (result.outputs.size() > 3) outputs.ltoir = std::move(result.outputs[3]);
    outputs.symbols = std::move(result.symbols);
  } else if (result.status != compilation_failed && result.status != invalid_option &&
             result.status != out_of_memory && outputs.log.empty()) {
    throw Error(ErrorCode::internal, describe_result_(result.status));
  }
  return outputs;
}

}  // namespace kiln::server
