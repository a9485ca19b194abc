#include "server/worker/pause/stages.hpp"

#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <set>

#include "server/worker/pause/identifiers.hpp"
#include "server/worker/pause/paging.hpp"
#include "server/worker/pause/source_feed.hpp"
#include "server/worker/sandbox/fatal_signals.hpp"
#include "server/worker/sandbox/system_calls.hpp"

namespace kiln::server {
namespace {

using orders::Stage;

// In the order in which NVRTC keeps them.
std::vector<std::string> sorted_once(std::span<const std::string> expressions) {
  const std::set<std::string> sorted(expressions.begin(), expressions.end());
  return {sorted.begin(), sorted.end()};
}

proto::NvrtcResult call_with_feed(const Nvrtc& nvrtc, Nvrtc::Input input,
                                  std::span<const std::string> options, SourceFeed::Supply supply) {
  std::optional<SourceFeed> feed;
  input.source = SourceFeed::placeholder_source();
  input.expressions = SourceFeed::placeholder_expressions();
  input.takes_over = [&](void* program) { feed.emplace(program, std::move(supply)); };
  return nvrtc.call(input, options);
}

// From the placeholders' lowered names to those of `expressions`.
void assign_symbols(proto::NvrtcResult& result, std::span<const std::string> expressions) {
  const std::vector<std::string> sorted = sorted_once(expressions);
  const auto symbols = std::exchange(result.symbols, {});
  const auto statuses = std::exchange(result.symbol_statuses, {});
  for (const std::string& expression : expressions) {
    const auto at =
        static_cast<std::size_t>(std::ranges::lower_bound(sorted, expression) - sorted.begin());
    result.symbols.push_back(symbols.at(at));
    result.symbol_statuses.push_back(statuses.at(at));
  }
}

}  // namespace

void Stages::await_order() {
  while (auto packet = proto::receive_packet(line_.get())) {
    if (packet->command != proto::Command::order) {
      fork(std::move(*packet));
      continue;
    }
    reply_ = std::move(packet->first);
    order_ = proto::unpack<orders::OrderT>(
        read_until_closed(reply_.get(), Deadline::max()).value_or(""));
    if (order_.stage == Stage::identifiers) {
      orders::ReportT report;
      report.identifiers = identifiers_met(nvrtc_.version());
      answer(report);
      break;
    }
    files_.load(order_, packet->second.get());
    if (order_.stage != Stage::part) line_.close();
    return;
  }
  leave(0);
}

// The new process is the fork server's child, so that one can kill it and tell how it ended.
void Stages::fork(proto::Packet packet) {
  const bool goes_on = packet.command == proto::Command::leave_fork;
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) return;
  const Descriptor copied(ends[0]);
  Descriptor copying(ends[1]);
  if (fork_sibling() != 0) {
    if (!goes_on) return;
    packet = {};
    copying.close();
    copy_heap(HeapPart::lower_half);
    wait_for(copied.get(), POLLIN, Deadline::max());
    return;
  }

  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  line_ = std::move(packet.first);
  if (!proto::send_number(packet.second.get(), static_cast<int>(::syscall(SYS_getpid)))) leave(0);
  packet.second.close();
  if (goes_on) {
    copy_heap(HeapPart::upper_half);
  } else {
    prepare_pages(line_.get());
  }
}

void Stages::answer(const orders::ReportT& report) {
  proto::send_all(reply_.get(), proto::pack(report));
  reply_.close();
}

void Stages::pause(const Steps& steps, bool has_ended) {
  {
    orders::ReportT report;
    orders::LookupsT lookups = steps.lookups();
    report.lookups = std::make_unique<orders::LookupsT>();
    report.lookups->sources = std::move(lookups.sources);
    report.lookups->toolchain = std::move(lookups.toolchain);
    report.has_ended = has_ended;
    report.heap_bytes = ::mallinfo2().uordblks;
    answer(report);
  }
  await_order();
  if (order_.stage == Stage::last) forbid_forks();
}

proto::NvrtcResult Stages::compile(Nvrtc::Input input, std::span<const std::string> options,
                                   const Steps& steps) {
  if (order_.stage == Stage::whole) {
    input.source = steps.source();
    input.expressions = order_.expressions;
    return nvrtc_.call(input, options);
  }

  bool is_first = true;
  std::string given;
  proto::NvrtcResult result = call_with_feed(nvrtc_, std::move(input), options, [&] {
    if (!std::exchange(is_first, false)) pause(steps, false);
    given = steps.source();
    return SourceFeed::Piece{.text = given,
                             .is_last = order_.stage == Stage::last,
                             .expressions = sorted_once(order_.expressions)};
  });
  // After a fatal error, NVRTC reads no further whatever follows.
  while (order_.stage != Stage::last) {
    pause(steps, true);
    if (!steps.source().starts_with(given)) SourceFeed::decline();
  }
  assign_symbols(result, order_.expressions);
  return result;
}

bool can_be_paused(const Nvrtc& nvrtc, const Nvrtc::Input& input,
                   std::span<const std::string> options, const proto::NvrtcResult& expected) {
  const pid_t child = ::fork();
  if (child == 0) {
    grow_heap();
    catch_fatal_signals();
    std::size_t given = 0;
    proto::NvrtcResult result = call_with_feed(nvrtc, input, options, [&] {
      given = std::min(input.source.find('\n', given), input.source.size() - 1) + 1;
      return SourceFeed::Piece{.text = input.source.substr(0, given),
                               .is_last = given == input.source.size(),
                               .expressions = sorted_once(input.expressions)};
    });
    assign_symbols(result, input.expressions);
    leave(result.outputs == expected.outputs && result.symbols == expected.symbols ? 0 : 1);
  }
  int status = 1;
  return child > 0 && TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) == child && status == 0;
}

}  // namespace kiln::server
