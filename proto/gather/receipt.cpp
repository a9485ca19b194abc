// How a Gatherer is handed to another process, without its texts.

#include <algorithm>

#include "proto/gather/gatherer.hpp"
#include "proto/gather/receipt_generated.h"
#include "proto/values/limits.hpp"
#include "proto/wire/flat.hpp"

namespace kiln::proto {
namespace {

constexpr std::size_t numbers_per_node = 7;
constexpr std::uint64_t settled_flag = 0x100;

// Fewer cost less to read again than to remember.
constexpr std::size_t min_remembered_entries = 8;

// It shares a frame with the files.
constexpr std::size_t max_receipt_bytes = limits::source_bytes / 4;

void require_in_receipt(bool holds) {
  if (!holds) throw Error(ErrorCode::protocol, "The receipt does not describe these files.");
}

std::vector<std::string> in_turn(const auto& pairs) {
  std::vector<std::string> texts;
  for (const auto& [first, second] : pairs) texts.insert(texts.end(), {first, second});
  return texts;
}

std::vector<std::pair<std::string, std::string>> in_pairs(const flat::Strings* strings) {
  const std::vector<std::string> texts = flat::read(strings);
  std::vector<std::pair<std::string, std::string>> pairs;
  for (std::size_t at = 0; at + 1 < texts.size(); at += 2)
    pairs.emplace_back(texts[at], texts[at + 1]);
  return pairs;
}

std::pair<std::string, WatchList::Files> read_watched_files(const fb::WatchedFiles* table) {
  WatchList::Files files{flat::read(table->names()), flat::read_numbers(table->numbers())};
  const auto count = static_cast<std::size_t>(std::ranges::count(files.names, '\0'));
  require_in_receipt(files.numbers.size() == WatchList::numbers_per_file * count);
  return {flat::read(table->folder()), std::move(files)};
}

}  // namespace

flat::Offset<fb::Lookups> Lookups::write(flat::Builder& builder) {
  if (!list_files()) return 0;
  std::vector<flat::Offset<flatbuffers::String>> paths;
  std::vector<std::uint64_t> numbers;
  std::vector<std::string> links;
  std::vector<std::uint32_t> absent_counts;
  AbsentPaths::Numbers absent;
  for (const auto& [path, node] : nodes_) {
    if (!path.starts_with('/')) continue;
    const FileStamp& stamp = node.stamp;
    if (stamp.mount == FileStamp::unknown_mount) return 0;
    if (node.kind == Node::Kind::file) continue;
    paths.push_back(builder.CreateString(path));
    numbers.insert(numbers.end(),
                   {static_cast<std::uint64_t>(node.kind) | (node.settled ? settled_flag : 0),
                    stamp.device, stamp.inode, static_cast<std::uint64_t>(stamp.size),
                    static_cast<std::uint64_t>(stamp.modified_ns),
                    static_cast<std::uint64_t>(stamp.changed_ns), stamp.mount});
    if (node.kind == Node::Kind::link) links.push_back(node.link);
    const AbsentPaths::Numbers lacked = absent_.numbers_in(path);
    absent_counts.push_back(static_cast<std::uint32_t>(lacked.size()));
    absent.insert(absent.end(), lacked.begin(), lacked.end());
  }

  const auto files = flat::write_each(builder, watched_files_.by_folder, [&](const auto& each) {
    return fb::CreateWatchedFiles(builder, builder.CreateString(each.first),
                                  builder.CreateString(each.second.names),
                                  builder.CreateVector(each.second.numbers));
  });
  return fb::CreateLookups(builder, files, builder.CreateVector(paths),
                           builder.CreateVector(numbers), flat::write(builder, links),
                           flat::write(builder, absent_.names()),
                           builder.CreateVector(absent_counts), builder.CreateVector(absent),
                           flat::write(builder, in_turn(roots_)));
}

void Lookups::read(const fb::Lookups& table) {
  for (auto& [folder, files] : flat::read_each(table.files(), read_watched_files))
    watched_files_.by_folder[std::move(folder)] = std::move(files);
  std::vector<std::string> paths = flat::read(table.paths());
  const std::vector<std::uint64_t> numbers = flat::read_numbers(table.nodes());
  const std::vector<std::string> links = flat::read(table.links());
  require_in_receipt(numbers.size() == numbers_per_node * paths.size());

  absent_.add_names(flat::read(table.absent_names()));
  const std::vector<std::uint32_t> absent_counts = flat::read_numbers(table.absent_counts());
  const AbsentPaths::Numbers absent = flat::read_numbers(table.absent());
  const auto is_a_name = [&](std::uint32_t number) { return number < absent_.names().size(); };
  require_in_receipt(absent_counts.size() == paths.size() &&
                     std::ranges::all_of(absent, is_a_name));
  auto lacked = absent.begin();

  nodes_.reserve(nodes_.size() + paths.size());
  auto link = links.begin();
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const auto fields = std::span(numbers).subspan(numbers_per_node * i, numbers_per_node);
    Node node{.kind = static_cast<Node::Kind>(fields[0] % settled_flag),
              .stamp = {.device = fields[1],
                        .inode = fields[2],
                        .size = static_cast<std::int64_t>(fields[3]),
                        .modified_ns = static_cast<std::int64_t>(fields[4]),
                        .changed_ns = static_cast<std::int64_t>(fields[5]),
                        .mount = fields[6]},
              .settled = (fields[0] & settled_flag) != 0};
    if (node.kind == Node::Kind::link) {
      require_in_receipt(link != links.end());
      node.link = *link++;
    }
    require_in_receipt(absent_counts[i] <= absent.end() - lacked);
    absent_.add_numbers(paths[i], {lacked, lacked + absent_counts[i]});
    lacked += absent_counts[i];
    add(std::move(paths[i]), std::move(node));
  }
  roots_ = in_pairs(table.roots());
}

std::string Gatherer::take_receipt() {
  if (std::exchange(has_given_receipt_, true) || unread_ || !repeatable_ ||
      kept_.size() < min_remembered_entries)
    return {};
  flat::Builder builder;
  const auto lookups = lookups_.write(builder);
  if (lookups.IsNull()) return {};
  std::vector<std::string> pre_includes;
  std::vector<std::uint8_t> are_real;
  for (const auto& [name, is_real] : pre_includes_) {
    pre_includes.push_back(name);
    are_real.push_back(is_real ? 1 : 0);
  }
  fb::FinishReceiptBuffer(
      builder,
      fb::CreateReceipt(builder, lookups, flat::write(builder, trees_), flat::write(builder, main_),
                        flat::write(builder, include_dirs_), flat::write(builder, pre_includes),
                        builder.CreateVector(are_real), flat::write(builder, in_turn(aliases_)),
                        has_own_cccl_, flat::write(builder, file_names_)));
  return builder.GetSize() <= max_receipt_bytes ? flat::finished(builder) : "";
}

Gatherer::Gatherer(const SourceSpec& spec, FileCache& files, const RecallReply& recalled)
    : files_(&files), guesses_(spec.guesses), unread_(spec), handle_(recalled.handle) {
  const auto verified =
      flat::Verified::as<fb::Receipt>(recalled.receipt, fb::ReceiptIdentifier(), "receipt");
  const auto& root = *flatbuffers::GetRoot<fb::Receipt>(recalled.receipt.data());
  for (const auto& [name, contents] : spec.in_memory) add_in_memory(name, contents);
  lookups_.read(*root.lookups());
  trees_ = flat::read(root.trees());
  main_ = flat::read(root.main());
  include_dirs_ = flat::read(root.include_dirs());
  const std::vector<std::string> pre_includes = flat::read(root.pre_includes());
  const std::vector<std::uint8_t> are_real = flat::read_numbers(root.pre_includes_are_real());
  require_in_receipt(are_real.size() == pre_includes.size());
  for (std::size_t i = 0; i < are_real.size(); ++i)
    pre_includes_.emplace_back(pre_includes[i], are_real[i] != 0);
  for (auto& alias : in_pairs(root.aliases())) aliases_.insert(std::move(alias));
  has_own_cccl_ = root.has_own_cccl();
  file_names_ = flat::read(root.file_names());

  name_roots();
  SourceEntries::Map entries;
  for (const auto& [path, contents] : in_memory_) entries[name_of(path)].contents = contents;
  sources_.entries = SourceEntries(std::move(entries));
}

}  // namespace kiln::proto
