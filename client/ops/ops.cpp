#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include <kiln/ops.hpp>

#include "client/ops/loaded_kernels.hpp"
#include "client/ops/shapes.hpp"

namespace kiln {
namespace {

using detail::Element;

// What one block takes at a time: in reduce and normalize, and in scan and select.
constexpr std::size_t stretch_bytes = std::size_t{32} * 1024;
constexpr std::size_t tile_bytes = std::size_t{36} * 1024;

constexpr std::size_t size_of(Element type) {
  constexpr auto sizes = std::to_array<std::size_t>({0, 4, 8, 2, 2, 1, 4, 8});
  return sizes.at(static_cast<std::size_t>(type));
}

[[noreturn]] void refuse(const char* call, const char* argument, const char* why) {
  throw Error(ErrorCode::invalid_argument,
              std::string("kiln::Ops::") + call + ": " + argument + why);
}

/// One argument's bytes on the device.
struct Array {
  /// A kernel would turn each of these faults into an error that spoils the whole context.
  Array(const char* call, const char* name, const void* pointer, std::size_t count,
        std::size_t element)
      : begin(reinterpret_cast<std::uintptr_t>(pointer)), bytes(count * element) {
    if (count > (std::size_t{1} << 56U)) refuse(call, name, " is longer than any device's memory.");
    if (count > 0 && pointer == nullptr) refuse(call, name, " is null.");
    if (count > 0 && begin % element != 0) refuse(call, name, " is not aligned for its type.");
  }

  [[nodiscard]] bool overlaps(const Array& other) const {
    return bytes > 0 && other.bytes > 0 && begin < other.begin + other.bytes &&
           other.begin < begin + bytes;
  }

  std::uintptr_t begin;
  std::size_t bytes;
};

// For a call whose output has its input's shape. Gives the bytes in either.
std::size_t check_in_and_out(const char* call, const void* in, const void* out, std::size_t n,
                             Element type) {
  const Array input(call, "in", in, n, size_of(type));
  if (Array(call, "out", out, n, size_of(type)).overlaps(input) && in != out)
    refuse(call, "out", " overlaps in. It must be the same array, or a separate one.");
  return input.bytes;
}

std::size_t elements_in(const char* call, std::size_t rows, std::size_t columns) {
  if (columns > 0 && rows > std::numeric_limits<std::size_t>::max() / columns)
    refuse(call, "rows times columns", " is more than any device's memory.");
  return rows * columns;
}

// `out` needs room only for what is kept, so only its start is known. Gives the bytes in `in`.
std::size_t check_selection(const void* in, std::size_t n, const Array& flags, const void* out,
                            const void* count, Element type) {
  const Array input("select", "in", in, n, size_of(type));
  const Array start("select", "out", out, std::min<std::size_t>(n, 1), size_of(type));
  const Array counter("select", "count", count, 1, sizeof(std::uint64_t));
  if (start.overlaps(input) && in != out)
    refuse("select", "out", " overlaps in. It must be the same array, or a separate one.");
  if (start.overlaps(flags)) refuse("select", "out", " overlaps flags.");
  if (counter.overlaps(input) || counter.overlaps(flags) || counter.overlaps(start))
    refuse("select", "count", " lies within another argument.");
  return input.bytes;
}

// As `comparison` in select.cu.
template <class Bits>
struct Comparison {
  Comparison(const void* value, Compare test) : keeps(static_cast<std::uint32_t>(test)) {
    std::memcpy(&bound, value, sizeof bound);
  }

  Bits bound = 0;
  std::uint32_t keeps;
};

// A kernel that waits for the kernel before it can be launched as a dependent. In a
// graph that would make an edge which older drivers refuse, and cudaGraphGetEdges cannot list.
template <class Loaded>
bool may_depend(const Loaded& loaded, CUstream_st* stream) {
  return loaded.waits && !ContextGuard(loaded.kernel).is_captured(stream);
}

template <class Loaded, class... Arguments>
void launch(const Loaded& loaded, LaunchConfig config, const Arguments&... arguments) {
  config.dependent_launch = may_depend(loaded, config.stream);
  loaded.kernel.launch(config, arguments...);
}

// A green context's stream can have too few multiprocessors for a cluster that the device holds.
template <class Loaded, class... Arguments>
void launch_rows(const Loaded& loaded, std::size_t rows, std::size_t columns, Element type,
                 CUstream_st* stream, const Arguments&... arguments) {
  for (std::uint32_t largest = loaded.largest_cluster;;) {
    const auto [grid, block, cluster] =
        ops::row_shape(rows, columns, size_of(type), largest, loaded.has_pairs);
    try {
      return launch(loaded, {.grid = grid, .block = block, .cluster = cluster, .stream = stream},
                    arguments...);
    } catch (const Error& error) {
      if (cluster == 1 || error.code() != ErrorCode::driver) throw;
      largest = std::bit_floor(cluster - 1);
    }
  }
}

}  // namespace

Ops::Ops(const Client& client, OpsOptions options)
    : state_(std::make_unique<State>(client, std::move(options))) {}
Ops::Ops(Ops&& other) noexcept = default;
Ops& Ops::operator=(Ops&& other) noexcept = default;
Ops::~Ops() = default;

void Ops::reduce(Reduction op, Element type, const void* in, std::size_t n, void* out,
                 CUstream_st* stream) const {
  constexpr auto calls = std::to_array({"sum", "min", "max"});
  constexpr auto defines = std::to_array({"OP=sum", "OP=minimum", "OP=maximum"});
  const auto which = static_cast<std::size_t>(op);
  const Array input(calls.at(which), "in", in, n, size_of(type));
  std::ignore = Array(calls.at(which), "out", out, 1, size_of(type));

  const State::Loaded& loaded = state_->kernel("reduce", type, defines.at(which));
  state_->workspaces().use(stream, [&](void* workspace) {
    launch(loaded,
           {.grid = ops::blocks_for(input.bytes, stretch_bytes, loaded.resident_blocks),
            .stream = stream},
           in, n, out, workspace);
  });
}

void Ops::scan(Element type, const void* in, std::size_t n, void* out, bool inclusive,
               CUstream_st* stream) const {
  const std::size_t bytes =
      check_in_and_out(inclusive ? "inclusive_sum" : "exclusive_sum", in, out, n, type);
  if (n == 0) return;
  const State::Loaded& loaded = state_->kernel("scan", type);
  state_->workspaces().use(stream, [&](void* workspace) {
    launch(loaded,
           {.grid = ops::blocks_for(bytes, tile_bytes, loaded.resident_blocks), .stream = stream},
           in, n, out, inclusive, workspace);
  });
}

void Ops::select_flagged(Element type, const void* in, std::size_t n, const void* flags, void* out,
                         void* count, CUstream_st* stream) const {
  const std::size_t bytes =
      check_selection(in, n, Array("select", "flags", flags, n, 1), out, count, type);
  const State::Loaded& loaded = state_->kernel("select", type, "TEST=flags");
  state_->workspaces().use(stream, [&](void* workspace) {
    launch(loaded,
           {.grid = ops::blocks_for(bytes, tile_bytes, loaded.resident_blocks), .stream = stream},
           in, n, flags, out, count, workspace);
  });
}

void Ops::select_compared(Element type, const void* in, std::size_t n, Compare test,
                          const void* bound, void* out, void* count, CUstream_st* stream) const {
  const std::size_t bytes =
      check_selection(in, n, Array("select", "flags", nullptr, 0, 1), out, count, type);
  const State::Loaded& loaded = state_->kernel("select", type, "TEST=comparison");
  const auto select_by = [&](const auto& comparison) {
    state_->workspaces().use(stream, [&](void* workspace) {
      launch(loaded,
             {.grid = ops::blocks_for(bytes, tile_bytes, loaded.resident_blocks), .stream = stream},
             in, n, comparison, out, count, workspace);
    });
  };
  if (size_of(type) == sizeof(std::uint32_t)) {
    select_by(Comparison<std::uint32_t>(bound, test));
  } else {
    select_by(Comparison<std::uint64_t>(bound, test));
  }
}

void Ops::count_values(Element type, const void* in, std::size_t n, void* counts, std::size_t bins,
                       CUstream_st* stream) const {
  const Array output("histogram", "counts", counts, bins, sizeof(std::uint64_t));
  if (Array("histogram", "in", in, n, size_of(type)).overlaps(output))
    refuse("histogram", "counts", " overlaps in.");
  if (bins == 0) return;
  const State::Loaded& loaded = state_->kernel("histogram", type);
  launch(state_->clear(),
         {.grid = ops::blocks_for(output.bytes, std::size_t{8} * 1024, 8 * loaded.resident_blocks),
          .stream = stream},
         counts, bins);
  if (n == 0) return;

  const std::size_t reachable = type == Element::u8 ? std::min<std::size_t>(bins, 256) : bins;
  const ops::HistogramShape shape = ops::histogram_shape(
      n, size_of(type), reachable, loaded.resident_blocks, loaded.kernel.max_shared_bytes());
  launch(loaded, {.grid = shape.grid, .shared_bytes = shape.shared_bytes, .stream = stream}, in, n,
         counts, reachable, shape.slice);
}

void Ops::softmax_rows(Element type, const void* in, std::size_t rows, std::size_t columns,
                       void* out, CUstream_st* stream) const {
  if (check_in_and_out("softmax", in, out, elements_in("softmax", rows, columns), type) == 0)
    return;
  launch_rows(state_->kernel("softmax", type), rows, columns, type, stream, in, out, rows, columns);
}

void Ops::rms_norm_rows(Element type, const void* in, std::size_t rows, std::size_t columns,
                        const void* weights, double epsilon, void* out, CUstream_st* stream) const {
  const std::size_t n = elements_in("rms_norm", rows, columns);
  if (check_in_and_out("rms_norm", in, out, n, type) == 0) return;
  if (weights != nullptr && Array("rms_norm", "weights", weights, columns, size_of(type))
                                .overlaps(Array("rms_norm", "out", out, n, size_of(type)))) {
    refuse("rms_norm", "out", " overlaps weights.");
  }
  launch_rows(state_->kernel("rms_norm", type), rows, columns, type, stream, in, weights, out, rows,
              columns, epsilon);
}

void Ops::normalize_vector(Element type, const void* in, std::size_t n, double epsilon, void* out,
                           CUstream_st* stream) const {
  // NOLINTNEXTLINE(performance-enum-size): the kernel takes an int.
  enum Steps : int {
    only_measure = 1,
    only_divide = 2,
    both = 3
  };  // NOLINT(performance-enum-size)
  const std::size_t bytes = check_in_and_out("normalize", in, out, n, type);
  if (n == 0) return;
  const State::Loaded& loaded = state_->kernel("normalize", type);
  state_->workspaces().use(stream, [&](void* workspace) {
    const auto take = [&](Steps steps) {
      launch(loaded,
             {.grid = ops::blocks_for(bytes, stretch_bytes, loaded.resident_blocks),
              .stream = stream,
              .cooperative = steps == both},
             in, n, out, epsilon, workspace, steps);
    };
    try {
      // On an H100, two dependent launches take 7.7 us for 2^20 floats, and a grid sync 9.3.
      if (loaded.kernel.info().cooperative && !may_depend(loaded, stream)) return take(both);
    } catch (const Error& error) {
      // Some systems offer no cooperative launch, and a green context's stream holds fewer blocks.
      if (error.code() != ErrorCode::invalid_launch) throw;
    }
    take(only_measure);
    take(only_divide);
  });
}

}  // namespace kiln
