#include "client/cuda/capture.hpp"

#include <bit>
#include <map>
#include <mutex>
#include <set>

#include "client/core/per_process.hpp"
#include "client/cuda/owned.hpp"

namespace kiln::client::cuda {
namespace {

// What each capture's graph keeps. A user object slows every launch of its graph, so each graph has
// only one, which stands for its entry here.
struct KeptByGraphs {
  // Never destroyed, since the driver may call back during the exit.
  static KeptByGraphs& get() {
    static auto& instance = *new PerProcess<KeptByGraphs>;
    return instance.get();
  }

  // True for the capture's first.
  bool add(std::uint64_t capture, std::shared_ptr<const void> object) {
    const std::scoped_lock lock(mutex);
    const auto [entry, is_first] = objects.try_emplace(capture);
    entry->second.insert(std::move(object));
    return is_first;
  }

  static void drop(void* capture) {
    const InDriverCallback callback;
    KeptByGraphs& kept = get();
    std::unique_lock lock(kept.mutex);
    const auto entry = kept.objects.extract(std::bit_cast<std::uint64_t>(capture));
    lock.unlock();
  }

  std::mutex mutex;
  std::map<std::uint64_t, std::set<std::shared_ptr<const void>>> objects;
};

}  // namespace

std::optional<Capture> Capture::of(const Driver& driver, CUstream_st* stream) {
  if (stream == nullptr) return std::nullopt;  // The legacy stream cannot be captured.
  Capture capture;
  CaptureStatus status = not_capturing;
  driver.check(driver.get_capture(stream, &status, &capture.id, &capture.graph, nullptr, nullptr),
               "query the stream");
  return status == capturing ? std::optional(capture) : std::nullopt;
}

void Capture::keep(const Driver& driver, std::shared_ptr<const void> object) const {
  if (!KeptByGraphs::get().add(id, std::move(object))) return;
  constexpr std::string_view action = "give the graph what it uses";
  void* const name = std::bit_cast<void*>(id);
  CUuserObject_st* owner = nullptr;
  const Result created =
      driver.create_user_object(&owner, name, KeptByGraphs::drop, 1, unawaited_destructor);
  if (created != 0) KeptByGraphs::drop(name);
  driver.check(created, action);
  const Result given = driver.give_graph_user_object(graph, owner, 1, 0);
  driver.release_user_object(owner, 1);
  driver.check(given, action);
}

// The driver has no query for this. The graphs that it instantiates only once are those that it
// refuses to clone.
bool Capture::allows_two_instances(const Driver& driver) const {
  CUgraph_st* clone = nullptr;
  const Result result = driver.clone_graph(&clone, graph);
  if (result == 0) driver.destroy_graph(clone);
  return result != not_supported;
}

}  // namespace kiln::client::cuda
