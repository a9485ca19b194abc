#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <utility>  // Boost 1.81's awaitable.hpp needs it and does not include it.

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "server/daemon/queue/caller.hpp"
#include "server/daemon/queue/work_queue.hpp"

/// Every coroutine runs on the daemon's one I/O thread, so what they share needs no lock.
/// Whatever blocks goes to a WorkQueue.
namespace kiln::server {

namespace asio = boost::asio;

template <class T = void>
using Async = asio::awaitable<T>;

/// A condition variable for coroutines.
class Condition {
 public:
  explicit Condition(asio::io_context& io) : timer_(io, asio::steady_timer::time_point::max()) {}

  Async<> wait() {
    boost::system::error_code cancelled;
    co_await timer_.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
  }

  void notify_all() { timer_.cancel(); }

 private:
  asio::steady_timer timer_;
};

/// A value or an exception that any number of coroutines can wait for.
template <class T>
class SharedResult {
 public:
  explicit SharedResult(asio::io_context& io) : settled_(io) {}

  void settle(std::optional<T> value, std::exception_ptr error) {
    value_ = std::move(value);
    error_ = std::move(error);
    settled_.notify_all();
  }

  Async<T> get() {
    while (!value_) {
      if (error_) std::rethrow_exception(error_);
      co_await settled_.wait();
    }
    co_return *value_;
  }

  /// Throws Cancelled as soon as `caller` has gone, so that its request is not held meanwhile.
  Async<T> get_for(const Caller& caller) {
    const std::stop_callback on_leaving(caller.gone, [this] { settled_.notify_all(); });
    while (!value_ && !error_) {
      if (caller.gone.stop_requested()) throw Cancelled();
      co_await settled_.wait();
    }
    co_return co_await get();
  }

 private:
  Condition settled_;
  std::optional<T> value_;
  std::exception_ptr error_;
};

/// A task that settles `result` with what `work` gives.
template <class T, class Work>
WorkQueue::Task task_for(asio::io_context& io, std::shared_ptr<SharedResult<T>> result,
                         const Work& work) {
  return [&io, result = std::move(result), work]() mutable {
    std::optional<T> value;
    std::exception_ptr error;
    try {
      value = work();
    } catch (...) {
      error = std::current_exception();
    }
    // The result moves along, so that its timer is destroyed on the I/O thread.
    asio::post(io, [result = std::move(result), value = std::move(value),
                    error = std::move(error)]() mutable {
      result->settle(std::move(value), std::move(error));
    });
  };
}

/// Runs `work` on `queue` in the caller's turn. Throws Cancelled if the caller goes before it
/// starts.
template <class Work, class T = std::invoke_result_t<Work>>
Async<T> run_on(WorkQueue& queue, asio::io_context& io, const Caller& caller, const Work& work,
                WorkQueue::LowPriority low_priority = nullptr) {
  if (caller.gone.stop_requested()) throw Cancelled();
  const auto result = std::make_shared<SharedResult<T>>(io);
  const WorkQueue::Ticket ticket =
      queue.submit(task_for(io, result, work), caller.client_id, low_priority);
  const std::stop_callback on_leaving(caller.gone, [&] {
    if (queue.withdraw(ticket)) result->settle(std::nullopt, std::make_exception_ptr(Cancelled()));
  });
  co_return co_await result->get();
}

}  // namespace kiln::server
