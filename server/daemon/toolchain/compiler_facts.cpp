#include "server/daemon/toolchain/compiler_facts.hpp"

#include <kiln/error.hpp>

#include "proto/worker/channel.hpp"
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
  if (auto known = Memo{memo_, files_}.recall(versions_)) {
    answer_ = std::move(*known);
  } else {
    worker_.emplace(
        std::vector<std::string>{"describe", toolkit.nvrtc, toolkit.builtins, toolkit.linker});
  }
}

orders::CompilerT CompilerFacts::take() {
  if (worker_) answer_ = worker_->answer();
  auto compiler = proto::unpack<orders::CompilerT>(answer_);
  if (!compiler.problem.empty()) throw Error(ErrorCode::unsupported_target, compiler.problem);
  if (worker_ && compiler.linker_problem.empty()) Memo{memo_, files_}.keep(answer_, versions_);
  return compiler;
}

}  // namespace kiln::server
