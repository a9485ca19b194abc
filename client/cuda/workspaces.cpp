#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include <kiln/workspaces.hpp>

#include "client/cuda/capture.hpp"
#include "client/cuda/loaded.hpp"

namespace kiln {
namespace {

using client::cuda::Capture;
using client::cuda::Driver;

// These streams keep their workspaces for good, and so need no event after each use. On an H200 an
// event adds 0.25 us to the 3.6 of a launch.
constexpr std::size_t first_streams = 64;

struct Workspace {
  Workspace(const Artifact& code, const std::string& variable)
      : module(code), address(module.variable(variable).address) {}

  void add_event() {
    const auto& loaded = *detail::Access::state(module);
    loaded.driver.check(loaded.driver.create_event(&last_use, client::cuda::untimed_event),
                        "create an event");
    event_owner.emplace(loaded.context, last_use);
  }

  Module module;
  void* address;
  CUevent_st* last_use = nullptr;  // Null if only one stream, or one instance, ever uses it.
  std::optional<client::cuda::Owned> event_owner;
  CUgraphNode_st* record_node = nullptr;  // In a graph, this records `last_use`...
  std::vector<CUgraphNode_st*> recorded;  // ...after these.
  std::mutex queueing;  // So that another thread's launch cannot come between two of one use.
};

}  // namespace

// Loading waits for the device, so it is done unlocked.
class __attribute__((visibility("hidden"))) Workspaces::State {
 public:
  State(Kernel kernel, std::string variable)
      : kernel_(std::move(kernel)), variable_(std::move(variable)) {}

  void lend(CUstream_st* stream, void (*call)(void*, void*), void* function) {
    const ContextGuard context(kernel_);
    const Identity identity = context.stream_identity(stream);
    const std::optional<Capture> capture = Capture::of(driver_, stream);
    const auto workspace = capture ? of_graph(identity, *capture) : of_stream(identity);
    const std::scoped_lock lock(workspace->queueing);
    if (workspace->last_use == nullptr) return call(function, workspace->address);

    // Each launch of a graph waits for the event as the launch before it, of any instance, left it.
    if (capture && workspace->record_node == nullptr) {
      driver_.check(driver_.wait_for_event(stream, workspace->last_use, client::cuda::wait_as_node),
                    ordering);
    }
    const auto record = [&] {
      capture ? record_in_graph(*workspace, stream)
              : record_in_stream(*workspace, stream, identity);
    };
    try {
      call(function, workspace->address);
    } catch (...) {
      record();  // A part of the work may have been queued.
      throw;
    }
    record();
  }

 private:
  using Identity = std::array<std::uint64_t, 2>;
  static constexpr std::string_view ordering = "order the uses of a workspace";

  void record_in_stream(Workspace& workspace, CUstream_st* stream, const Identity& identity) {
    const client::cuda::Result result = driver_.record_event(workspace.last_use, stream, 0);
    if (result == 0) return;
    const std::scoped_lock lock(mutex_);
    of_streams_.erase(identity);  // Nothing could tell when it is free.
    driver_.check(result, ordering);
  }

  // One node, beside the stream's own work, follows the latest use. On an H100 that adds about 1 us
  // to a launch of the graph, where a pair of nodes in the stream would add 1.5 for each use.
  void record_in_graph(Workspace& workspace, CUstream_st* stream) {
    client::cuda::CaptureStatus status = client::cuda::not_capturing;
    CUgraph_st* graph = nullptr;
    CUgraphNode_st* const* nodes = nullptr;
    std::size_t count = 0;
    driver_.check(driver_.get_capture(stream, &status, nullptr, &graph, &nodes, &count), ordering);
    if (status != client::cuda::capturing) return;  // A failure has spoiled the capture.
    const std::vector<CUgraphNode_st*> latest(nodes, nodes + count);

    CUgraphNode_st*& node = workspace.record_node;
    std::vector<CUgraphNode_st*>& recorded = workspace.recorded;
    if (node == nullptr)
      driver_.check(driver_.add_record_node(&node, graph, nullptr, 0, workspace.last_use),
                    ordering);
    for (CUgraphNode_st* const& each : latest) {
      if (std::ranges::count(recorded, each) == 0)
        driver_.check(driver_.add_edges(graph, &each, &node, 1), ordering);
    }
    // These edges only cost time now, so it does not matter if the graph refuses to lose them.
    for (CUgraphNode_st* const& each : recorded) {
      if (std::ranges::count(latest, each) == 0) driver_.remove_edges(graph, &each, &node, 1);
    }
    recorded = latest;
  }

  std::shared_ptr<Workspace> of_stream(const Identity& stream) {
    std::unique_lock lock(mutex_);
    if (const auto own = of_streams_.find(stream); own != of_streams_.end()) return own->second;
    const bool passes_on = of_streams_.size() >= first_streams;
    if (const auto idle = find_idle(); idle != of_streams_.end()) {
      auto entry = of_streams_.extract(idle);
      entry.key() = stream;
      return of_streams_.insert(std::move(entry)).position->second;
    }
    lock.unlock();
    const auto fresh = std::make_shared<Workspace>(kernel_.artifact(), variable_);
    if (passes_on) fresh->add_event();
    const std::scoped_lock again(mutex_);
    return of_streams_.try_emplace(stream, fresh).first->second;
  }

  std::map<Identity, std::shared_ptr<Workspace>>::iterator find_idle() {
    const client::cuda::RelaxedCapture relaxed(driver_);
    return std::ranges::find_if(of_streams_, [&](const auto& entry) {
      const std::shared_ptr<Workspace>& workspace = entry.second;
      if (workspace->last_use == nullptr || workspace.use_count() > 1) return false;
      const std::unique_lock recorded(workspace->queueing, std::try_to_lock);
      return recorded && driver_.query_event(workspace->last_use) == 0;
    });
  }

  std::shared_ptr<Workspace> of_graph(const Identity& branch, const Capture& capture) {
    {
      const std::scoped_lock lock(mutex_);
      if (auto own = of_graphs_[branch].lock()) return own;
    }
    auto fresh = std::make_shared<Workspace>(kernel_.artifact(), variable_);
    if (capture.allows_two_instances(driver_)) fresh->add_event();
    capture.keep(driver_, fresh);
    const std::scoped_lock lock(mutex_);
    std::erase_if(of_graphs_, [](const auto& entry) { return entry.second.expired(); });
    of_graphs_.insert_or_assign(branch, fresh);
    return fresh;
  }

  Kernel kernel_;
  std::string variable_;
  const Driver& driver_ = Driver::load();

  std::mutex mutex_;
  std::map<Identity, std::shared_ptr<Workspace>> of_streams_;
  std::map<Identity, std::weak_ptr<Workspace>> of_graphs_;
};

Workspaces::Workspaces(Kernel kernel, std::string variable)
    : state_(std::make_unique<State>(std::move(kernel), std::move(variable))) {}
Workspaces::Workspaces(Workspaces&& other) noexcept = default;
Workspaces& Workspaces::operator=(Workspaces&& other) noexcept = default;
Workspaces::~Workspaces() = default;

void Workspaces::lend(CUstream_st* stream, void (*call)(void*, void*), void* function) const {
  state_->lend(stream, call, function);
}

}  // namespace kiln
