#include <chrono>
#include <iostream>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "client/internal/internal.hpp"

namespace kiln::cli {
namespace {

using Action = proto::CacheAction;

std::string entries(std::uint64_t count) {
  return concat(count, count == 1 ? " entry" : " entries");
}

void print_listing(const proto::CacheReply& reply, bool json) {
  const auto now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  Json objects = Json::array();
  std::vector<std::vector<std::string>> rows = {
      {"KEY", "SOURCE", "TARGET", "NVRTC", "SIZE", "USED", "KERNELS"}};
  for (const auto& entry : reply.entries) {
    objects.push_back({{"key", entry->key},
                       {"source", entry->source},
                       {"kernels", entry->kernels},
                       {"target", entry->target},
                       {"toolchain", entry->toolchain},
                       {"bytes", entry->bytes},
                       {"last_used", entry->last_used}});
    rows.push_back({entry->key.substr(0, 12), entry->source, entry->target, entry->toolchain,
                    show_bytes(entry->bytes), show_seconds(now - entry->last_used) + " ago",
                    entry->kernels.empty() ? "-" : join(entry->kernels, ", ")});
  }
  if (json) {
    print({{"entries", objects}, {"cache_bytes", reply.cache_bytes}});
  } else {
    print_table(rows);
  }
}

void print_verdict(const proto::CacheReply& reply, bool json) {
  std::vector<std::string> damaged;
  for (const auto& entry : reply.entries)
    print_message(concat("The entry ", damaged.emplace_back(entry->key),
                         " was damaged, and has been removed."));
  if (json) {
    print({{"checked", reply.count}, {"damaged", damaged}, {"cache_bytes", reply.cache_bytes}});
  } else {
    std::cout << "Checked " << entries(reply.count) << ": " << damaged.size() << " damaged.\n";
  }
}

void print_removal(const proto::CacheReply& reply, bool json) {
  if (json) {
    print({{"removed", reply.removed},
           {"removed_bytes", reply.removed_bytes},
           {"cache_bytes", reply.cache_bytes}});
  } else {
    std::cout << "Removed " << entries(reply.removed) << " (" << show_bytes(reply.removed_bytes)
              << "); " << show_bytes(reply.cache_bytes) << " left.\n";
  }
}

}  // namespace

ExitStatus cache(const Invocation& invocation, const proto::CacheRequest& request) {
  const auto reply =
      proto::expect<proto::CacheReply>(client::internal::ask(invocation.client, request));
  if (request.action == Action::list) {
    print_listing(reply, invocation.json);
  } else if (request.action == Action::verify) {
    print_verdict(reply, invocation.json);
    if (!reply.entries.empty()) return request_failed;
  } else {
    print_removal(reply, invocation.json);
  }
  return done;
}

}  // namespace kiln::cli
