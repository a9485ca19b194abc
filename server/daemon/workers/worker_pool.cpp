#include "server/daemon/workers/worker_pool.hpp"

#include <malloc.h>

#include "proto/wire/nvrtc_call.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/source_pack.hpp"
#include "server/daemon/process/log.hpp"
#include "server/daemon/workers/fork_server.hpp"

namespace kiln::server {
namespace {

template <class Table>
std::unique_ptr<Table> copy_of(const std::optional<Table>& table) {
  return table ? std::make_unique<Table>(*table) : nullptr;
}

orders::OrderT order_for(const Task& task, const Toolchain& toolchain) {
  orders::OrderT order;
  proto::add_main_file(task.sources, order);
  order.source_dirs = task.sources.include_dirs;
  order.pre_includes = task.sources.pre_includes;
  for (const auto& [spelled, folder] : task.sources.aliases) {
    order.alias_folders.push_back(spelled);
    order.alias_entries.push_back(folder);
  }
  order.places = task.sources.places;
  order.options = task.added_options;
  order.options.insert(order.options.end(), task.options.begin(), task.options.end());
  order.user_options = task.options;
  order.nvcc = copy_of(task.nvcc);
  order.link = copy_of(task.link);
  if (task.call) {
    order.minds_named_file =
        proto::minds_named_file(proto::NvrtcOptions::read(order.options), order.source);
  }
  order.dialect = copy_of(task.dialect);
  order.passes = std::make_unique<orders::PassesT>(task.passes);
  order.reads_clock = task.reads_clock;
  order.skips_missing_headers = task.skips_missing_headers;
  order.include_dirs = toolchain.include_dirs;
  order.linked_headers = toolchain.linked_headers;
  return order;
}

}  // namespace

/// A toolchain and its fork server for compiles or for links, which starts on first use.
class WorkerPool::Server {
 public:
  Server(ToolchainPtr toolchain, bool links, std::uint64_t number)
      : toolchain_(std::move(toolchain)), links_(links), number_(number) {}

  [[nodiscard]] const Toolchain& toolchain() const { return *toolchain_; }
  [[nodiscard]] bool links() const { return links_; }
  [[nodiscard]] std::uint64_t number() const { return number_; }

  ForkServer& started() {
    const std::scoped_lock lock(mutex_);
    if (!fork_server_) fork_server_.emplace(*toolchain_, links_);
    return *fork_server_;
  }

 private:
  ToolchainPtr toolchain_;
  bool links_;
  std::uint64_t number_;
  std::mutex mutex_;
  std::optional<ForkServer> fork_server_;
};

WorkerPool::StagedTask::StagedTask(WorkerPool& pool, std::shared_ptr<Server> server, Task task)
    : busy_(pool.idle_),
      pool_(pool),
      server_(std::move(server)),
      task_(std::move(task)),
      order_(order_for(task_, server_->toolchain())),
      pack_(pool.packs_.pack_for(task_.sources)) {
  order_.pack = as_text(pack_->digest);
  if (task_.nvcc) order_.folder = folder_.emplace(task_.sources).path();
  order_.memory_limit = pool_.limits_.memory;
}

const Toolchain& WorkerPool::StagedTask::toolchain() const {
  return server_->toolchain();
}

std::uint64_t WorkerPool::StagedTask::server_number() const {
  return server_->number();
}

const orders::CompilerT& WorkerPool::StagedTask::compiler() {
  return server_->started().compiler();
}

Worker WorkerPool::StagedTask::new_worker() {
  return server_->started().take_worker();
}

orders::ReportT WorkerPool::StagedTask::execute(Worker& worker, const orders::OrderT& order,
                                                const std::stop_token& stop,
                                                Clock::duration& time_left,
                                                const std::function<void()>& meanwhile) {
  const Deadline deadline = Clock::now() + time_left;
  orders::ReportT report =
      worker.run(order, pack_->file.get(), pool_.limits_, pool_.memory_, deadline, stop, meanwhile);
  time_left = deadline - Clock::now();
  if (report.lookups && order.stage != orders::Stage::part)
    toolchain().require_unchanged(report.lookups->toolchain);
  return report;
}

WorkerPool::WorkerPool(unsigned jobs, const CompileLimits& limits,
                       std::chrono::milliseconds idle_release, std::function<void()> on_release)
    : limits_(limits),
      memory_(limits.total_memory),
      on_release_(std::move(on_release)),
      idle_(idle_release, [this] { release_memory(); }),
      slots_(jobs) {}

orders::ReportT WorkerPool::run(const Task& task, const ToolchainPtr& toolchain,
                                const std::stop_token& stop, const Compile& compile) {
  for (int losses = 0; losses < 2;) {
    if (stop.stop_requested()) throw Cancelled();
    const std::shared_ptr<Server> server = server_for(toolchain, task.link.has_value());
    try {
      StagedTask staged(*this, server, task);
      return compile(staged);
    } catch (const PreemptedForMemory&) {
      log::info("Memory is short, so ", file_name_of(task.sources.main),
                " waits for another compile to end");
      memory_.wait_for_room(stop);
    } catch (const ForkServerLost&) {
      log::warn("The worker for NVRTC ", toolchain->name(), " is gone");
      const std::scoped_lock lock(mutex_);
      lost_workers_ += std::erase(servers_, server);
      ++losses;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::worker_crashed || error.code() == ErrorCode::limit_exceeded)
        ++lost_workers_;
      throw;
    }
  }
  throw Error(ErrorCode::worker_crashed,
              "The worker that starts compiles died twice in a row. Check the machine's memory and "
              "process limits.");
}

void WorkerPool::prepare(const ToolchainPtr& toolchain) {
  const IdleTimer::Busy busy(idle_);
  try {
    server_for(toolchain, false)->started();
  } catch (const ToolchainChanged&) {
    throw;
  } catch (const std::exception& error) {
    log::warn("The worker for NVRTC ", toolchain->name(), " did not start: ", error.what());
  }
}

bool WorkerPool::has_idle_core() {
  return slots_.free_threads() > (has_had_a_hit_.exchange(false) ? 1U : 0U);
}

std::shared_ptr<WorkerPool::Server> WorkerPool::server_for(const ToolchainPtr& toolchain,
                                                           bool links) {
  const std::scoped_lock lock(mutex_);
  for (const auto& server : servers_) {
    if (&server->toolchain() == toolchain.get() && server->links() == links) return server;
  }
  std::erase_if(servers_, [&](const auto& server) {
    const Toolchain& other = server->toolchain();
    return &other != toolchain.get() && other.version == toolchain->version &&
           other.serves_calls == toolchain->serves_calls &&
           (!other.serves_calls || other.build == toolchain->build);
  });
  return servers_.emplace_back(std::make_shared<Server>(toolchain, links, ++servers_started_));
}

void WorkerPool::release_memory() {
  on_release_();
  packs_.clear();
  {
    const std::scoped_lock lock(mutex_);
    servers_.clear();
  }
  ::malloc_trim(0);
  log::debug("Released the idle workers and their snapshots");
}

}  // namespace kiln::server
