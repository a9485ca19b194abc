#include <algorithm>
#include <filesystem>
#include <future>
#include <limits>
#include <stdexcept>
#include <thread>

#include "base/file.hpp"
#include "base/text.hpp"
#include "bench/measurements.hpp"
#include "server/daemon/store/local/disk_tier.hpp"
#include "server/daemon/store/local/entry_file.hpp"

namespace kiln::bench {

// Tops up a cache with copies of one of its entries, each valid under a key of its own.
void fill_cache(const Arguments& arguments) {
  const std::string& folder = arguments[0];
  const std::size_t wanted = std::stoul(arguments[1]);
  constexpr auto no_limit = std::numeric_limits<std::uint64_t>::max();
  server::DiskTier disk(folder, no_limit);
  auto present = disk.files();
  std::erase_if(present, [](const auto& file) { return !file.is_entry; });
  const auto model = disk.peek(present.at(0).name);
  if (!model) throw std::runtime_error(folder + " has no entry to copy");

  // DiskTier::put takes turns on the ledger, so the files are written here and counted once.
  const std::size_t threads = std::max(1U, std::thread::hardware_concurrency());
  const auto write_share = [&](std::size_t share) {
    std::vector<bool> has_shelf(256);
    for (std::size_t i = present.size() + share; i < wanted; i += threads) {
      const server::Digest key = server::sha256(std::to_string(i));
      const std::string hex = to_hex(key);
      const std::string shelf = concat(folder, "/entries/", hex.substr(0, 2));
      const bool is_first = !has_shelf[key[0]];
      has_shelf[key[0]] = true;
      if (is_first) make_private_folders(shelf);
      write_file(join_path(shelf, hex), server::encode_entry(key, *model));
      if (is_first && !disk.peek(key))
        throw std::runtime_error("The cache does not find an entry in " + shelf);
    }
  };
  std::vector<std::future<void>> writers;
  writers.reserve(threads);
  for (std::size_t share = 0; share < threads; ++share)
    writers.push_back(std::async(std::launch::async, write_share, share));
  for (std::future<void>& writer : writers) writer.get();

  std::filesystem::remove(folder + "/ledger");
  print("bytes", {static_cast<double>(server::DiskTier(folder, no_limit).bytes())});
}

}  // namespace kiln::bench
