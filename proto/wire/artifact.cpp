#include "proto/wire/artifact.hpp"

#include "proto/wire/flat.hpp"

namespace kiln::proto {
namespace {

using flat::read;
using flat::write;

flat::Offset<fb::Kernel> write_kernel(flat::Builder& builder, const KernelInfo& kernel) {
  const auto name = builder.CreateString(kernel.name);
  const auto symbol = builder.CreateString(kernel.symbol);
  const auto sizes = builder.CreateVector(kernel.parameter_sizes);
  const auto types = write(builder, kernel.parameter_types);
  const auto names = write(builder, kernel.parameter_names);
  const auto kinds = kernel.parameter_kinds.empty()
                         ? 0
                         : builder.CreateVectorScalarCast<std::uint8_t>(
                               kernel.parameter_kinds.data(), kernel.parameter_kinds.size());
  const fb::Dim3 cluster = write(kernel.cluster);
  const fb::Dim3 block = write(kernel.block);
  return fb::CreateKernel(
      builder, name, symbol, sizes, kernel.registers, kernel.static_shared_bytes,
      kernel.local_bytes, kernel.max_threads, &cluster, kernel.cooperative, types, names,
      kernel.block.given() ? &block : nullptr, kernel.grid_in_clusters, kernel.stateless, kinds);
}

KernelInfo read_kernel(const fb::Kernel* kernel) {
  std::vector<ValueKind> kinds;
  for (const std::uint8_t kind : flat::read_numbers(kernel->parameter_kinds()))
    kinds.push_back(static_cast<ValueKind>(kind));
  return {.name = read(kernel->name()),
          .symbol = read(kernel->symbol()),
          .parameter_sizes = flat::read_numbers(kernel->parameter_sizes()),
          .registers = kernel->registers(),
          .static_shared_bytes = kernel->static_shared_bytes(),
          .local_bytes = kernel->local_bytes(),
          .max_threads = kernel->max_threads(),
          .cluster = read(kernel->cluster()),
          .cooperative = kernel->cooperative(),
          .parameter_types = read(kernel->parameter_types()),
          .parameter_names = read(kernel->parameter_names()),
          .block = read(kernel->block()),
          .grid_in_clusters = kernel->grid_in_clusters(),
          .stateless = kernel->stateless(),
          .parameter_kinds = std::move(kinds)};
}

flat::Offset<fb::Outline> write_outline(flat::Builder& builder, const Outline& outline) {
  const auto kernels = flat::write_each(
      builder, outline.kernels, [&](const auto& each) { return write_kernel(builder, each); });
  return fb::CreateOutline(builder, kernels, builder.CreateVector(outline.words),
                           outline.declares_variables);
}

Outline read_outline(const fb::Outline* outline) {
  if (outline == nullptr) return {};
  return {.kernels = flat::read_each(outline->kernels(), read_kernel),
          .words = flat::read_numbers(outline->words()),
          .declares_variables = outline->declares_variables()};
}

flat::Offset<fb::Variable> write_variable(flat::Builder& builder, const VariableInfo& variable) {
  const auto name = builder.CreateString(variable.name);
  const auto symbol = builder.CreateString(variable.symbol);
  return fb::CreateVariable(builder, name, symbol, variable.size,
                            static_cast<std::uint8_t>(variable.kind));
}

VariableInfo read_variable(const fb::Variable* variable) {
  return {.name = read(variable->name()),
          .symbol = read(variable->symbol()),
          .size = variable->size(),
          .kind = static_cast<ValueKind>(variable->kind())};
}

}  // namespace

std::string encode_artifact(const Artifact& artifact) {
  flat::Builder builder(artifact.code.size() + 2048);
  const auto code = flat::write_bytes(builder, artifact.code);
  const auto key = write(builder, artifact.key);
  const auto target = write(builder, artifact.target);
  const auto toolchain = write(builder, artifact.toolchain);
  const auto features = write(builder, artifact.features);
  const auto kernels = flat::write_each(
      builder, artifact.kernels, [&](const auto& each) { return write_kernel(builder, each); });
  const auto variables = flat::write_each(
      builder, artifact.variables, [&](const auto& each) { return write_variable(builder, each); });
  const auto log = write(builder, artifact.log);
  const auto notes = write(builder, artifact.notes);
  const auto missing = write(builder, artifact.missing);
  const auto failure = artifact.failure ? write(builder, *artifact.failure) : 0;
  const auto dump_files = write(builder, artifact.dump_files);
  const auto compiler = write(builder, artifact.compiler == "nvrtc" ? "" : artifact.compiler);
  const auto host_files = write(builder, artifact.host_files);
  const auto host_digest = write(builder, artifact.host_digest);
  const auto result = artifact.result ? fb::NvrtcResult::Pack(builder, &*artifact.result) : 0;
  const auto outline = artifact.emit != Emit::code ? write_outline(builder, artifact.outline) : 0;
  const auto decision = write(builder, artifact.decision);
  fb::FinishArtifactBuffer(
      builder,
      fb::CreateArtifact(builder, key, target, toolchain, features, code, kernels, variables, log,
                         notes, missing, failure, dump_files, compiler, host_files, host_digest,
                         result, static_cast<std::uint8_t>(artifact.emit), outline,
                         artifact.needs_link, decision));
  return flat::finished(builder);
}

Artifact decode_artifact(std::string_view bytes) {
  const auto verified =
      flat::Verified::as<fb::Artifact>(bytes, fb::ArtifactIdentifier(), "artifact");
  const auto& root = *flatbuffers::GetRoot<fb::Artifact>(bytes.data());
  return {
      .key = read(root.key()),
      .target = read(root.target()),
      .toolchain = read(root.toolchain()),
      .features = read(root.features()),
      .code = read(root.code()),
      .kernels = flat::read_each(root.kernels(), read_kernel),
      .variables = flat::read_each(root.variables(), read_variable),
      .log = read(root.log()),
      .notes = read(root.notes()),
      .missing = read(root.missing()),
      .failure = root.failure() != nullptr ? std::optional(read(*root.failure())) : std::nullopt,
      .dump_files = read(root.dump_files()),
      .compiler = root.compiler() != nullptr ? read(root.compiler()) : "nvrtc",
      .host_files = read(root.host_files()),
      .host_digest = read(root.host_digest()),
      .result =
          root.result() != nullptr ? std::optional(flat::unpack(*root.result())) : std::nullopt,
      .emit = static_cast<Emit>(root.emit()),
      .outline = read_outline(root.outline()),
      .needs_link = root.needs_link(),
      .decision = read(root.decision())};
}

}  // namespace kiln::proto
