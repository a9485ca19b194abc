#pragma once

#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <kiln/kernel.hpp>

namespace kiln {

/// A whole number, or text such as a type's name or a flag.
class KILN_API Value {
 public:
  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, bool> = true>
  Value(Integer number) : number_(static_cast<std::int64_t>(number)) {}

  /// Text that spells a whole number is that number.
  Value(std::string text);
  Value(const char* text) : Value(std::string(text)) {}

  /// Nothing for text.
  [[nodiscard]] std::optional<std::int64_t> number() const {
    return text_ ? std::nullopt : std::optional(number_);
  }
  [[nodiscard]] std::string text() const { return text_ ? *text_ : std::to_string(number_); }

  friend bool operator==(const Value& a, const Value& b) {
    return a.number_ == b.number_ && a.text_ == b.text_;
  }
  friend bool operator<(const Value& a, const Value& b) {
    return a.number_ != b.number_ ? a.number_ < b.number_ : a.text_ < b.text_;
  }

 private:
  std::int64_t number_ = 0;
  std::optional<std::string> text_;
};

/// One value for each parameter of a space.
class KILN_API Config {
 public:
  using Entry = std::pair<std::string, Value>;

  Config() = default;
  Config(std::initializer_list<Entry> entries) : entries_(entries) {}
  explicit Config(std::vector<Entry> entries) : entries_(std::move(entries)) {}

  /// Both throw Error if there is no such parameter, and the first if its value is text.
  [[nodiscard]] std::int64_t operator[](std::string_view name) const;
  [[nodiscard]] const Value& value(std::string_view name) const;

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

/// The configurations to choose among. A value replaces `${NAME}` in the request's kernels,
/// defines, flags, compiler and toolchain. A parameter that none of those names becomes a macro.
struct Space {
  struct Parameter {
    std::string name;
    std::vector<Value> values;
  };

  /// Every combination of these. The last parameter changes fastest.
  std::vector<Parameter> parameters = {};

  /// Expressions that must all hold: `BM * BN <= 16384`, `CLUSTER == 1 || KILN_HAS_CLUSTERS`.
  std::vector<std::string> restrictions = {};

  /// Expressions for the launch, with commas between the axes: `BN / 8, BM / 8`.
  std::string block = {};
  std::string cluster = {};
  std::string shared_bytes = {};

  /// Configurations that are listed one by one. Each is combined with all of `parameters`.
  std::vector<Config> configs = {};
};

/// Device memory that the kernel writes. Tuning leaves it as it was.
struct Output {
  /// Floating point is compared within a tolerance, and `bytes` exactly.
  enum class Type : std::uint8_t {
    bytes,
    float16,
    bfloat16,
    float32,
    float64,
    float8_e4m3,
    float8_e5m2,
  };

  Output(void* start, std::size_t byte_count, Type element)
      : data(start), bytes(byte_count), type(element) {}

  template <class T, class Count, std::enable_if_t<std::is_integral_v<Count>, bool> = true>
  Output(T* start, Count count)
      : Output(start, static_cast<std::size_t>(count) * sizeof(T), type_of<T>()) {}

  void* data;
  std::size_t bytes;
  Type type;

 private:
  template <class T>
  static constexpr Type type_of() {
    if (std::is_same_v<T, __half>) return Type::float16;
    if (std::is_same_v<T, __nv_bfloat16>) return Type::bfloat16;
    if (std::is_same_v<T, float>) return Type::float32;
    return std::is_same_v<T, double> ? Type::float64 : Type::bytes;
  }
};

/// One call of a tuned kernel, but for its arguments.
struct Problem {
  /// Calls with equal keys share one decision, which must suit them all. See `bucket`.
  std::vector<Value> key = {};

  /// The grid for a configuration. `Dim3()` leaves that configuration out of the search.
  std::function<Dim3(const Config&)> grid = {};

  /// All that the kernel writes. Only `outputs` are compared.
  std::vector<Output> outputs = {};
  std::vector<Output> scratch = {};

  CUstream_st* stream = nullptr;  ///< As in a LaunchConfig.

  /// Gives the right values of each output, in the host's or the device's memory. It is called only
  /// for a search. Without it, the first configuration that runs is taken to be right.
  std::function<std::vector<const void*>()> reference = {};
};

/// The least power of two that is not below `size`, so that near sizes share a key.
constexpr std::int64_t bucket(std::int64_t size) {
  std::int64_t power = 1;
  while (power < size && power < (std::int64_t{1} << 62U)) power *= 2;
  return power;
}

/// What became of one configuration in a search.
struct Trial {
  /// Later releases may add more.
  enum class Outcome : std::uint8_t {
    timed = 0,
    compile_failed = 1,
    launch_failed = 2,
    mismatched = 3,  ///< Its output was wrong, or it wrote beside an output.
    faulted = 4,
    hung = 5,
    lost = 6,  ///< The process that was running it died.
  };

  Config config;
  Outcome outcome = Outcome::timed;
  double microseconds = 0;  ///< The median for a leader, and the best run for the others.
  std::uint32_t runs = 0;
  std::string detail = {};  ///< Why it was skipped.
};

/// The decision for one key.
struct Tuned {
  Kernel kernel;  ///< Its block, cluster and shared memory default to the configuration's.
  Config config;
  double microseconds = 0;
  std::vector<Trial> trials = {};  ///< In the space's order.
  std::string key = {};            ///< As `kiln tune` shows it.
  bool searched_here = false;      ///< False if it was stored, or another process made it.
};

/// How far a search has come.
struct TuneProgress {
  enum class Stage : std::uint8_t { waiting, searching, done, failed };

  Stage stage = Stage::searching;
  std::string what = {};  ///< The kernel and the problem.
  std::size_t tried = 0;
  std::size_t skipped = 0;  ///< Of those that were tried.
  std::size_t total = 0;
  std::string best = {};  ///< The fastest configuration so far, as text.
  double microseconds = 0;
  double seconds = 0;  ///< Since the call began.
};

KILN_API std::string to_string(const Config& config);
KILN_API std::string to_string(const TuneProgress& progress);
KILN_API const char* to_string(Trial::Outcome outcome) noexcept;

/// For TuneOptions::progress. If standard error is a terminal, it keeps one line there up to date.
inline void show_progress(const TuneProgress& progress) {
  if (::isatty(STDERR_FILENO) != 1) return;
  // A line that wraps could not be drawn over, so wrapping is off until the last one.
  const bool is_last = progress.stage != TuneProgress::Stage::searching;
  std::fprintf(stderr, is_last ? "\r\033[K%s\n" : "\r\033[K\033[?7l%s\033[?7h",
               to_string(progress).c_str());
}

struct TuneOptions {
  /// No candidate starts after a search has taken so long. The leaders are then measured again.
  std::chrono::milliseconds budget = std::chrono::seconds(60);

  /// A launch that takes longer has hung.
  std::chrono::milliseconds run_limit = std::chrono::seconds(10);

  /// The error allowed in a floating-point element, relative to its right value or to a typical
  /// element, whichever is larger. The default depends on the type.
  std::optional<double> tolerance = {};

  /// False times a kernel whose inputs are in the L2 cache already.
  bool cold_cache = true;

  /// Called on the thread that tunes or waits. Whatever it throws ends the call.
  std::function<void(const TuneProgress&)> progress = {};
};

/// A kernel with a space of configurations, from Client::autotune. It has one decision for each key
/// and GPU, which it shares with every other process. Cheap to copy, and threads can share one.
class KILN_API Tuner {
 public:
  /// Launches the tuned kernel in the current context, after `tune` if the key is new and the
  /// problem `has_work`.
  template <class... Arguments, bool PerThread = detail::null_is_per_thread>
  void launch(const Problem& problem, const Arguments&... arguments) const {
    const Tuned* const known = problem.grid ? find(problem.key) : nullptr;
    if (known == nullptr && !has_work(problem)) return;
    const Tuned& tuned = known != nullptr ? *known : tune<Arguments...>(problem, arguments...);
    LaunchConfig config;
    config.grid = problem.grid(tuned.config);
    config.stream = detail::stream_meant<PerThread>(problem.stream);
    tuned.kernel.launch(config, arguments...);
  }

  /// The decision for the problem's key. If none is stored, this searches for one or waits for the
  /// process that does. It changes no output. The result lasts as long as this tuner or a copy.
  template <class... Arguments, bool PerThread = detail::null_is_per_thread>
  // NOLINTNEXTLINE(*-nodiscard)
  const Tuned& tune(const Problem& problem, const Arguments&... arguments) const {
    const std::array<const void*, sizeof...(Arguments)> pointers = {
        static_cast<const void*>(std::addressof(arguments))...};
    const std::array<detail::Argument, sizeof...(Arguments)> types = {
        detail::argument_of<Arguments>()...};
    return decide(problem, detail::stream_meant<PerThread>(problem.stream), pointers.data(),
                  types.data(), types.size());
  }

  /// As `tune`, with a pointer to each argument. Their number and types cannot be checked.
  template <bool PerThread = detail::null_is_per_thread>
  // NOLINTNEXTLINE(*-nodiscard)
  const Tuned& tune_pointers(const Problem& problem, const void* const* arguments) const {
    return decide(problem, detail::stream_meant<PerThread>(problem.stream), arguments, nullptr, {});
  }

  /// The stored decision for `key`, or null. It neither searches nor waits for a search.
  [[nodiscard]] const Tuned* find(const std::vector<Value>& key) const;

  /// The same among the decisions that this tuner has given, so it never blocks.
  [[nodiscard]] const Tuned* loaded(const std::vector<Value>& key) const;

  /// False for an empty batch, whose outputs are all empty, or whose grid has no block in any
  /// configuration. Nothing can be learnt from one.
  [[nodiscard]] bool has_work(const Problem& problem) const;

  /// The first configuration that compiles, with no search and no check.
  [[nodiscard]] Tuned first() const;

 private:
  friend detail::Access;
  class State;
  explicit Tuner(std::shared_ptr<State> state) : state_(std::move(state)) {}

  [[nodiscard]] const Tuned& decide(const Problem& problem, CUstream_st* stream,
                                    const void* const* arguments, const detail::Argument* types,
                                    std::optional<std::size_t> count) const;

  std::shared_ptr<State> state_;
};

}  // namespace kiln
