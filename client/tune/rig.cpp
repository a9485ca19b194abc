#include "client/tune/rig.hpp"

#include <algorithm>
#include <bit>
#include <thread>

#include "base/text.hpp"
#include "client/core/address.hpp"

namespace kiln::client::tune {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t max_samples = 2048;

// As in kernels.cuh.
struct Layout {
  int bytes;
  int fraction_bits;
};

Layout layout_of(Output::Type type) {
  constexpr auto layouts =
      std::to_array<Layout>({{1, 0}, {2, 10}, {2, 7}, {4, 23}, {8, 52}, {1, 3}, {1, 2}});
  return layouts.at(static_cast<std::size_t>(type));
}

}  // namespace

Source Rig::source() {
  return Source::text(
#include <tune_kernels.inc>
      , "kiln-tuner.cu");
}

std::size_t Rig::size_of(Output::Type type) {
  return static_cast<std::size_t>(layout_of(type).bytes);
}

Rig::Rig(const Artifact& kernels, CUstream_st* stream, const TuneOptions& options,
         std::function<void()> while_stuck)
    : driver_(cuda::Driver::load()),
      relaxed_(driver_),
      context_(cuda::Context::current_or_primary()),
      stream_(stream),
      options_(options),
      while_stuck_(std::move(while_stuck)),
      holdings_(new Holdings{.module = Module(kernels)}),
      start_(make_event()),
      stop_(make_event()),
      results_(allocate(max_samples * sizeof(double))) {}

Rig::~Rig() {
  if (is_running_) {
    static std::atomic<Holdings*> abandoned;  // Kept reachable, for leak checkers.
    abandoned = holdings_.release();
  } else {
    driver_.synchronize_stream(stream_);
  }
}

CUevent_st* Rig::make_event() {
  CUevent_st* event = nullptr;
  driver_.check(driver_.create_event(&event, 0), "create an event");
  holdings_->handles.emplace_back(context_, event);
  return event;
}

DeviceAddress Rig::allocate(std::size_t bytes) {
  DeviceAddress address = 0;
  driver_.check(driver_.allocate(&address, bytes),
                concat("allocate ", bytes, " bytes for tuning, which copies each output twice"));
  holdings_->handles.emplace_back(context_, address);
  return address;
}

DeviceAddress Rig::allocate_for_candidates(std::size_t bytes) {
  int cache_bytes = 0;
  driver_.check(driver_.get_device_attribute(&cache_bytes, cuda::l2_cache_bytes, context_.ordinal),
                "query the GPU");
  flush_bytes_ = 2 * static_cast<std::size_t>(cache_bytes);
  const std::size_t padded = (bytes / 256 + 1) * 256;
  const DeviceAddress address = allocate(padded + flush_bytes_);
  flush_ = address + padded;
  fill(flush_, 0, flush_bytes_);
  return address;
}

void Rig::copy(DeviceAddress to, DeviceAddress from, std::size_t bytes) const {
  driver_.check(driver_.queue_copy(to, from, bytes, stream_),
                concat("copy an output of ", bytes, " bytes for tuning"));
}

void Rig::fill(DeviceAddress to, unsigned char byte, std::size_t bytes) const {
  driver_.check(driver_.queue_fill(to, byte, bytes, stream_), "fill memory for tuning");
}

void Rig::finish(std::chrono::milliseconds limit) {
  driver_.record_event(stop_, stream_, 0);  // After a fault, the wait fails too.
  await(stop_, limit);
}

// The driver's own wait could not be given up.
void Rig::await(CUevent_st* event, std::chrono::milliseconds limit) {
  const auto start = Clock::now();
  const Deadline deadline = deadline_after(limit);
  is_running_ = true;
  cuda::Result result = driver_.query_event(event);
  for (; result == cuda::not_ready; result = driver_.query_event(event)) {
    const auto now = Clock::now();
    if (now > deadline && driver_.query_event(event) == cuda::not_ready)
      throw Wreck(Trial::Outcome::hung, concat("It did not end within ", limit.count(), " ms."));
    if (now > start + 1s && while_stuck_) while_stuck_();
    if (now > start + 1ms)
      std::this_thread::sleep_for(std::min<Clock::duration>((now - start) / 16, 20ms));
  }
  is_running_ = false;
  try {
    driver_.check(result, "run it");
  } catch (const Error& error) {
    throw Wreck(Trial::Outcome::faulted, error.what());
  }
}

LaunchConfig Rig::wide() const {
  return {.grid = 8 * context_.multiprocessors, .block = 256, .stream = stream_};
}

double Rig::time(const Kernel& kernel, Dim3 grid, const void* const* arguments) {
  constexpr long long cycles_to_queue_a_launch = 50'000;
  const std::uint64_t words = options_.cold_cache ? flush_bytes_ / sizeof(std::uint64_t) : 0;
  holdings_->module.kernel("kiln_settle").launch(wide(), flush_, words, cycles_to_queue_a_launch);
  driver_.check(driver_.record_event(start_, stream_, 0), "record an event");
  kernel.launch_pointers({.grid = grid, .stream = stream_}, arguments);
  holdings_->running = kernel;
  finish(options_.run_limit);
  holdings_->running.reset();
  float milliseconds = 0;
  driver_.check(driver_.get_elapsed_time(&milliseconds, start_, stop_), "time a launch");
  return 1000.0 * milliseconds;
}

void Rig::read(void* to, std::size_t bytes) {
  copy(std::bit_cast<DeviceAddress>(to), results_, bytes);
  driver_.check(driver_.synchronize_stream(stream_), "compare outputs");
}

Rig::Difference Rig::compare(const Comparison& comparison) {
  const Layout layout = layout_of(comparison.type);
  const std::uint64_t count = comparison.bytes / size_of(comparison.type);
  const std::uint64_t filled = (0x0101010101010101U * comparison.fill) >> (64 - 8 * layout.bytes);
  Difference found;
  fill(results_, 0, sizeof found);
  holdings_->module.kernel("kiln_compare")
      .launch(wide(), comparison.got, comparison.wanted, comparison.before, count, layout,
              comparison.tolerance, comparison.scale, filled, results_);
  read(&found, sizeof found);
  found.first = ~found.first;
  return found;
}

std::vector<double> Rig::sample(DeviceAddress data, std::size_t bytes, Output::Type type) {
  const std::uint64_t elements = bytes / size_of(type);
  const std::uint64_t stride = (elements / max_samples + 1) | 1U;  // Odd, so not one column.
  const std::uint64_t count = (elements + stride - 1) / stride;
  holdings_->module.kernel("kiln_sample")
      .launch({.grid = 1, .block = 256, .stream = stream_}, data, stride, count, layout_of(type),
              results_);
  std::vector<double> values(count);
  read(values.data(), count * sizeof(double));
  return values;
}

bool Rig::is_device_memory(DeviceAddress address) const {
  int device = 0;
  return driver_.get_pointer_attribute(&device, cuda::pointer_device, address) == 0;
}

}  // namespace kiln::client::tune
