#include "server/daemon/store/local/lease.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <utility>

#include "server/daemon/process/log.hpp"

namespace kiln::server {

using namespace std::chrono_literals;

Lease::Lease(const std::string& path, const Digest& key, const std::stop_token& stop,
             Deadline deadline)
    : file_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)),
      pulse_(static_cast<off_t>(DigestHash()(key) % 4096)) {
  constexpr auto longest_silence = 4s;
  struct flock byte{};
  byte.l_type = F_WRLCK;
  byte.l_start = static_cast<off_t>(DigestHash()(key) >> 2U);
  byte.l_len = 1;
  unsigned char last_beat = 0;
  auto heard = Clock::now();
  for (bool first = true; ::fcntl(file_.get(), F_OFD_SETLK, &byte) != 0; first = false) {
    if (errno != EAGAIN || stop.stop_requested()) return;
    if (first) log::debug("Waiting for another daemon's compile");
    unsigned char now = 0;
    if (::pread(file_.get(), &now, 1, pulse_) == 1 && std::exchange(last_beat, now) != now)
      heard = Clock::now();
    if (Clock::now() > heard + longest_silence) return;
    is_taken_ = Clock::now() > deadline;
    if (is_taken_) return;
    std::this_thread::sleep_for(5ms);
  }
  heart_ = std::jthread([this](const std::stop_token& ended) { beat(ended); });
}

void Lease::beat(const std::stop_token& stop) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any ended;
  for (unsigned char count = 1;
       !ended.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); }); ++count) {
    if (::pwrite(file_.get(), &count, 1, pulse_) != 1) return;
  }
}

}  // namespace kiln::server
