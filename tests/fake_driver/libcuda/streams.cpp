// Streams, events, captures and graphs.

#include "tests/fake_driver/libcuda/entry.hpp"

using namespace kiln::fake;  // NOLINT(google-build-using-namespace): entry points are global.

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h's are in another style.

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER(context);
  log_queued("synchronize", stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  ENTER(context);
  REQUIRE(machine().capture == 0, STREAM_CAPTURE_UNSUPPORTED);
  return give(id, reinterpret_cast<std::uintptr_t>(stream) + machine().stream_epoch);
}

// NOLINTNEXTLINE(readability-identifier-naming): cuda.h declares only a later version.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream /*stream*/, CUstreamCaptureStatus* status,
                                              cuuint64_t* id, CUgraph* graph,
                                              const CUgraphNode** nodes, std::size_t* count) {
  ENTER(context);
  if (machine().capture == 0) return give(status, CU_STREAM_CAPTURE_STATUS_NONE);
  CUgraph_st& own = machine().graphs[machine().capture];
  if (id != nullptr) *id = machine().capture;
  if (graph != nullptr) *graph = &own;
  if (nodes != nullptr) *nodes = &own.last_node;
  if (count != nullptr) *count = own.launches > 0 ? 1 : 0;
  return give(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  ENTER(context);
  const bool is_legacy = stream == nullptr || stream == CU_STREAM_LEGACY;
  return give(status, machine().capture == 0 || is_legacy ? CU_STREAM_CAPTURE_STATUS_NONE
                                                          : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  ENTER(context);
  const auto own = machine().stream_contexts.find(stream);
  return give(context, own != machine().stream_contexts.end() ? own->second : current());
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  ENTER(context);
  ++machine().events;
  return give(event, &machine().all_events.emplace_back());
}

CUresult cuEventDestroy(CUevent /*event*/) {
  ENTER(init);
  --machine().events;
  return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  ENTER(context);
  log_queued("record", stream, flags);
  event->recorded_at = machine().microseconds;
  return give(&event->is_pending, machine().is_busy);
}

CUresult cuEventQuery(CUevent event) {
  ENTER(init);
  return event->is_pending && machine().is_busy ? CUDA_ERROR_NOT_READY : machine().fault;
}

#undef cuEventElapsedTime  // CUDA 13's cuda.h gives that name to a later version.
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop) {
  ENTER(init);
  return give(milliseconds, static_cast<float>((stop->recorded_at - start->recorded_at) / 1000));
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent /*event*/, unsigned flags) {
  ENTER(context);
  log_queued("wait", stream, flags);
  return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph* clone, CUgraph /*graph*/) {
  ENTER(init);
  REQUIRE(machine().clones_graphs, NOT_SUPPORTED);
  return give(clone, new CUgraph_st);
}

CUresult cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* /*after*/,
                                   std::size_t count, CUevent /*event*/) {
  ENTER(init);
  REQUIRE(count == 0, INVALID_VALUE);
  return give(node, reinterpret_cast<CUgraphNode>(graph));
}

// NOLINTBEGIN(readability-identifier-naming): cuda.h declares only later versions.
#undef cuGraphAddDependencies
extern "C" CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from,
                                           const CUgraphNode* /*to*/, std::size_t /*count*/) {
  ENTER(init);
  REQUIRE(graph->before_record.insert(std::bit_cast<std::size_t>(*from)).second, INVALID_VALUE);
  return CUDA_SUCCESS;
}

#undef cuGraphRemoveDependencies
extern "C" CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode* from,
                                              const CUgraphNode* /*to*/, std::size_t /*count*/) {
  ENTER(init);
  REQUIRE(graph->before_record.erase(std::bit_cast<std::size_t>(*from)) == 1, INVALID_VALUE);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)

// Only for a clone.
CUresult cuGraphDestroy(CUgraph graph) {
  ENTER(init);
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject* owner, void* object, CUhostFn destroy,
                            unsigned references, unsigned flags) {
  ENTER(init);
  REQUIRE(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
  machine().user_objects.push_back(
      {.object = object, .destroy = destroy, .references = references});
  return give(owner, &machine().user_objects.back());
}

CUresult cuUserObjectRelease(CUuserObject owner, unsigned count) {
  ENTER(init);
  owner->references -= count;
  if (owner->references == 0) owner->destroy(owner->object);
  return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject owner, unsigned count,
                                 unsigned flags) {
  ENTER(init);
  REQUIRE(flags == 0, INVALID_VALUE);
  owner->references += count;
  graph->objects.insert(graph->objects.end(), count, owner);
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::swap(current, *mode);
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
