#include "client/c/structs.hpp"

namespace kiln::c {
namespace {

template <class Struct>
Struct copy_of(const Struct* given, std::string_view name) {
  static_assert(std::has_unique_object_representations_v<Struct>, "Padding cannot become a field");
  const std::span bytes(reinterpret_cast<const char*>(given), size_of(given, name));
  const std::size_t known = std::min(bytes.size(), sizeof(Struct));
  if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; })) {
    refuse("`", name, "` sets a field that Kiln " KILN_RELEASE " lacks, after its first ", known,
           " bytes. Upgrade Kiln, or leave the field zero.");
  }
  Struct copy{};
  std::memcpy(&copy, given, known);
  return copy;
}

std::string text_of(const char* text) {
  return text != nullptr ? text : "";
}

std::optional<std::chrono::milliseconds> duration_of(std::uint64_t milliseconds) {
  if (milliseconds == 0) return std::nullopt;
  return std::chrono::milliseconds(std::min<std::uint64_t>(milliseconds, INT64_MAX));
}

std::optional<bool> choice_of(std::uint64_t value, std::string_view name) {
  if (value > KILN_NO) refuse("`", name, "` is not KILN_DEFAULT, KILN_YES or KILN_NO.");
  return value == KILN_DEFAULT ? std::nullopt : std::optional(value == KILN_YES);
}

void require_known(std::uint64_t switches, std::uint64_t known, std::string_view name) {
  if ((switches & ~known) != 0)
    refuse("`", name, "` has a switch that Kiln " KILN_RELEASE " lacks: ", switches & ~known, ".");
}

Dim3 extent_of(kiln_dim3 given, std::string_view name) {
  // What C makes of {4}. It must not pass for an empty grid, nor an empty grid for {4, 1, 1}.
  if (given.x != 0 && given.z == 0) {
    refuse("`", name, "` needs all three extents, as in {", given.x, ", ", std::max(given.y, 1U),
           ", 1}.");
  }
  return {given.x, given.y, given.z};
}

}  // namespace

std::size_t size_of(const void* given, std::string_view name) {
  constexpr std::size_t most = 4096;
  const std::size_t size = *static_cast<const std::size_t*>(required(given, name));
  if (size == 0 || size > most || size % sizeof size != 0)
    refuse("`", name, ".size` is ", size, ". Set it to the struct's sizeof.");
  return size;
}

std::vector<std::string> strings_of(const kiln_strings& strings, std::string_view name) {
  std::vector<std::string> result;
  for (const char* text : array_of(strings.items, strings.count, name)) {
    if (text == nullptr) refuse("`", name, ".items[", result.size(), "]` is null.");
    result.emplace_back(text);
  }
  return result;
}

ClientOptions options_of(const kiln_client_options* given) {
  if (given == nullptr) return {};
  const kiln_client_options options = copy_of(given, "options");
  return {.socket = text_of(options.socket),
          .libraries = strings_of(options.libraries, "options.libraries"),
          .autostart = choice_of(options.autostart, "options.autostart"),
          .timeout = duration_of(options.timeout_ms),
          .connect_timeout = duration_of(options.connect_timeout_ms),
          .daemon_user = text_of(options.daemon_user)};
}

Request request_of(const kiln_request* given) {
  const kiln_request request = copy_of(given, "request");
  require_known(request.switches, KILN_NO_PRUNE | KILN_STRICT | KILN_NO_LTO, "request");
  std::vector<Source> link;
  for (const kiln_source* input : array_of(request.link, request.link_count, "request.link")) {
    if (input == nullptr) refuse("`request.link[", link.size(), "]` is null.");
    link.push_back(input->value);
  }
  return {.source = required(request.source, "request.source")->value,
          .kernels = strings_of(request.kernels, "request.kernels"),
          .target = text_of(request.target),
          .include_dirs = strings_of(request.include_dirs, "request.include_dirs"),
          .defines = strings_of(request.defines, "request.defines"),
          .flags = strings_of(request.flags, "request.flags"),
          .without = strings_of(request.without, "request.without"),
          .toolchain = text_of(request.toolchain),
          .timeout = duration_of(request.timeout_ms),
          .prune = (request.switches & KILN_NO_PRUNE) == 0,
          .strict = (request.switches & KILN_STRICT) != 0,
          .compiler = text_of(request.compiler),
          .link = std::move(link),
          .lto = (request.switches & KILN_NO_LTO) == 0,
          .emit = text_of(request.emit)};
}

LaunchConfig config_of(const kiln_launch_config* given) {
  const kiln_launch_config config = copy_of(given, "config");
  require_known(config.switches, KILN_DEPENDENT_LAUNCH | KILN_NO_DEFAULT_SHARED_BYTES, "config");
  const bool gives_shared_bytes =
      config.shared_bytes != 0 || (config.switches & KILN_NO_DEFAULT_SHARED_BYTES) != 0;
  if (config.attribute_count != 0) required(config.attributes, "config.attributes");
  return {.grid = extent_of(config.grid, "config.grid"),
          .block = extent_of(config.block, "config.block"),
          .cluster = extent_of(config.cluster, "config.cluster"),
          .shared_bytes = gives_shared_bytes ? std::optional(config.shared_bytes) : std::nullopt,
          .stream = config.stream,
          .cooperative = choice_of(config.cooperative, "config.cooperative"),
          .dependent_launch = (config.switches & KILN_DEPENDENT_LAUNCH) != 0,
          .attributes = config.attributes,
          .attribute_count = config.attribute_count};
}

kiln_kernel_info info_of(const KernelInfo& kernel) {
  return {.size = 0,
          .name = kernel.name.c_str(),
          .symbol = kernel.symbol.c_str(),
          .parameter_sizes = kernel.parameter_sizes.data(),
          .parameter_count = kernel.parameter_sizes.size(),
          .registers = kernel.registers,
          .static_shared_bytes = kernel.static_shared_bytes,
          .local_bytes = kernel.local_bytes,
          .max_threads = kernel.max_threads,
          .block = {kernel.block.x, kernel.block.y, kernel.block.z},
          .cluster = {kernel.cluster.x, kernel.cluster.y, kernel.cluster.z},
          .cooperative = kernel.cooperative ? 1U : 0U,
          .grid_in_clusters = kernel.grid_in_clusters ? 1U : 0U};
}

}  // namespace kiln::c
