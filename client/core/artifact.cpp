#include "client/core/artifact.hpp"

#include "proto/values/target.hpp"

namespace kiln {

std::string_view Artifact::code() const {
  return state_->built.code;
}
Format Artifact::format() const {
  if (state_->built.emit == proto::Emit::code) return proto::Target::parse(target()).format;
  return state_->built.emit == proto::Emit::ltoir ? Format::ltoir : Format::relocatable;
}
const std::string& Artifact::target() const {
  return state_->built.target;
}
const std::string& Artifact::toolchain() const {
  return state_->built.toolchain;
}
const std::string& Artifact::compiler() const {
  return state_->built.compiler;
}
const std::vector<std::string>& Artifact::features() const {
  return state_->built.features;
}
const std::string& Artifact::key() const {
  return state_->built.key;
}
const std::string& Artifact::variant() const {
  return state_->variant;
}
const LaunchDefaults& Artifact::launch_defaults() const {
  return state_->launch;
}
Origin Artifact::origin() const {
  return state_->origin;
}
const std::string& Artifact::log() const {
  return state_->built.log;
}
const std::vector<std::string>& Artifact::notes() const {
  return state_->built.notes;
}
const std::vector<KernelInfo>& Artifact::kernels() const {
  return state_->built.kernels;
}
const std::vector<VariableInfo>& Artifact::variables() const {
  return state_->built.variables;
}

}  // namespace kiln
