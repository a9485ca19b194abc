#include "server/daemon/toolchain/compiler_facts.hpp"

#include <kiln/error.hpp>

#include "base/text.hpp"
#include "proto/wire/endpoint.hpp"
#include "server/daemon/toolchain/file_digest.hpp"

namespace kiln::server {

CompilerFacts::CompilerFacts(const Toolkit& toolkit, std::string memo)
    : files_{toolkit.nvrtc, toolkit.builtins}, memo_(std::move(memo)) {
  if (!toolkit.linker.empty()) files_.push_back(toolkit.linker);
  for (const std::string& file : files_) {
    wait_until_settled(file);
    const FileStamp stamp = stamp_of(file).value_or(FileStamp());
    versions_[file] = {stamp};
    if (!stamp.is_settled() || !make_stamp_show_writes(file)) memo_.clear();
  }
  // Another build of Kiln may lay the answer out differently.
  const std::string_view build = proto::source_digest();
  const std::string known = Memo{memo_, files_}.recall(versions_).value_or("");
  if (known.starts_with(build)) {
    answer_ = known.substr(build.size());
  } else {
    worker_.emplace(
        std::vector<std::string>{"describe", toolkit.nvrtc, toolkit.builtins, toolkit.linker});
  }
}

orders::CompilerT CompilerFacts::take() {
  if (worker_) answer_ = worker_->answer();
  auto compiler = proto::unpack<orders::CompilerT>(answer_);
  if (!compiler.problem.empty()) throw Error(ErrorCode::unsupported_target, compiler.problem);
  if (worker_ && compiler.linker_problem.empty())
    Memo{memo_, files_}.keep(concat(proto::source_digest(), answer_), versions_);
  return compiler;
}

}  // namespace kiln::server
