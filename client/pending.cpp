#include "client/pending.hpp"

#include <mutex>

#include "client/core/access.hpp"
#include "client/core/per_process.hpp"

namespace kiln {

class __attribute__((visibility("hidden"))) Pending::State {
 public:
  using Load = std::function<Kernel(const Artifact&, const client::cuda::Context&)>;

  State(const client::Address& address, const client::Resources& resources, Request request,
        Load load)
      : load_(std::move(load)),
        request_(std::move(request)),
        compilation_(std::make_unique<client::Compilation>(address, resources,
                                                           std::span(&request_, 1), &context_)) {
    compilation_->advance(Clock::now());
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  // A forked child has a copy of the socket, and must not hang up on its parent's request.
  ~State() {
    if (generation_ != client::fork_generation()) std::ignore = compilation_.release();
  }

  bool ready() {
    require_own_process();
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock) advance(Clock::now());
    return is_done_;
  }

  Kernel kernel() {
    require_own_process();
    const std::scoped_lock lock(mutex_);
    advance(Deadline::max());
    if (!kernel_) std::rethrow_exception(failure_);
    return *kernel_;
  }

 private:
  void require_own_process() const {
    if (generation_ == client::fork_generation()) return;
    throw Error(ErrorCode::forked,
                "This request was started before a fork, so only the parent can use it.");
  }

  // Whatever `while_waiting` throws leaves the request on its way.
  void advance(Deadline until) {
    if (is_done_) return;
    try {
      if (!compilation_->advance(until)) return;
      const client::cuda::ContextScope scope(client::cuda::Driver::load(), context_.handle);
      kernel_ = load_(compilation_->artifacts().front(), context_);
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
    compilation_.reset();
    is_done_ = true;
  }

  Load load_;
  Request request_;
  client::cuda::Context context_ = client::cuda::Context::current_or_primary();
  std::uint64_t generation_ = client::fork_generation();
  std::unique_ptr<client::Compilation> compilation_;
  std::mutex mutex_;
  std::atomic<bool> is_done_ = false;
  std::optional<Kernel> kernel_;
  std::exception_ptr failure_;
};

bool Pending::ready() const {
  return state_->ready();
}

Kernel Pending::kernel() const {
  return state_->kernel();
}

Pending client::start(const Address& address, const Resources& resources, const Request& request,
                      std::function<Kernel(const Artifact&, const cuda::Context&)> load) {
  return detail::Access::make<Pending>(std::make_shared<detail::Access::State<Pending>>(
      address, resources, request, std::move(load)));
}

}  // namespace kiln
