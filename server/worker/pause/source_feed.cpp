#include "server/worker/pause/source_feed.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "proto/worker/channel.hpp"
#include "server/worker/pause/heap.hpp"
#include "server/worker/sandbox/fatal_signals.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): registers and the words of the heap are integers.
namespace kiln::server {
namespace {

// Address space only. It is also the size that NVRTC takes the source to have, until the last
// piece.
constexpr std::size_t capacity = 2 * proto::max_paused_source;

// Followed by more than a page that is never readable.
char* reserve_text() {
  void* start =
      ::mmap(nullptr, 2 * capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw system_error("Cannot reserve memory for the source");
  return static_cast<char*>(start);
}

std::size_t in_whole_pages(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(::getpagesize());
  return (bytes + page - 1) / page * page;
}

void open_pages(char* start, std::size_t bytes) {
  if (::mprotect(start, bytes, PROT_READ | PROT_WRITE) != 0) SourceFeed::decline();
}

// NVRTC ends every source with an include of this text.
std::string name_map_for(std::span<const std::string> expressions) {
  std::string text;
  for (const std::string& each : expressions) text += "\n#pragma nv_mangled_name " + each;
  return text + '\n';
}

}  // namespace

const std::string& SourceFeed::placeholder_source() {
  static const std::string text = "// Kiln gives this program its source while it compiles.";
  return text;
}

std::span<const std::string> SourceFeed::placeholder_expressions() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> sorted(proto::max_paused_expressions);
    for (std::size_t i = 0; i < sorted.size(); ++i) sorted[i] = concat("__kiln_name_", 1000 + i);
    return sorted;
  }();
  return names;
}

void SourceFeed::decline() {
  leave(proto::declined_status);
}

// A program starts with its source, to which NVRTC has added a few directives.
SourceFeed::SourceFeed(void* program, Supply supply)
    : supply_(std::move(supply)),
      whole_(reserve_text()),
      window_(reserve_text() + capacity),
      reading_{reinterpret_cast<Word>(whole_), capacity} {
  Text& source = *static_cast<Text*>(program);
  if (!lies_in(heap_words(), source.start, source.size)) decline();
  const std::string_view text(reinterpret_cast<const char*>(source.start), source.size);
  if (!text.starts_with(placeholder_source())) decline();
  tail_ = text.substr(placeholder_source().size());
  source = reading_;
  offer_faults_to(std::bind_front(&SourceFeed::on_fault, this));
}

SourceFeed::~SourceFeed() {
  offer_faults_to(nullptr);
}

bool SourceFeed::on_fault(Word address, std::span<Word> registers) try {
  const auto is_in = [&](const char* start) {
    return address - reinterpret_cast<Word>(start) < 2 * capacity;
  };
  if (!is_in(whole_) && !is_in(window_ - capacity)) return false;
  if (reading_.size != capacity || address != reading_.start + given_.size()) decline();
  if (source_holders_.empty()) find_holders();
  Text& reader = reader_among(registers);

  const std::size_t position = given_.size();
  while (given_.size() == position) {
    Piece piece = supply_();
    if (!piece.text.starts_with(given_) || piece.text.size() + tail_.size() >= capacity) decline();
    if (piece.is_last) {
      show_whole(std::move(piece));
    } else {
      show_part(piece.text);
    }
  }
  // The instruction that faulted runs again, with the pointer in a register.
  std::ranges::replace(registers, reader.start, reading_.start);
  reader = reading_;
  return true;
} catch (const std::exception&) {
  decline();
}

// NVRTC has made its copies of both texts' pointers by the first pause, when its heap is small.
void SourceFeed::find_holders() {
  const std::string names = name_map_for(placeholder_expressions());
  const std::span<Word> heap = heap_words();
  for (std::size_t at = 0; at + 1 < heap.size(); ++at) {
    // NOLINTNEXTLINE(misc-const-correctness): it is kept, to be written later.
    Text* text = reinterpret_cast<Text*>(&heap[at]);
    if (*text == reading_ && text != &reading_) source_holders_.push_back(text);
    if (text->size == names.size() && lies_in(heap, text->start, text->size) &&
        std::memcmp(reinterpret_cast<const void*>(text->start), names.data(), names.size()) == 0)
      name_map_holders_.push_back(text);
  }
  if (name_map_holders_.empty()) decline();
}

// The reader's record moves when includes nest deeply, but the reader has the address of its
// position at hand, since it is about to advance that.
SourceFeed::Text& SourceFeed::reader_among(std::span<const Word> registers) const {
  constexpr std::size_t reach = 16;
  const std::span<Word> heap = heap_words();
  Text* found = nullptr;
  for (const Word value : registers) {
    if (value % sizeof(Word) != 0 || !lies_in(heap, value, (reach + 1) * sizeof(Word))) continue;
    Word* position = reinterpret_cast<Word*>(value);
    for (std::size_t at = 1; at < reach && *position == given_.size(); ++at) {
      Text* text = reinterpret_cast<Text*>(position + at);
      if (*text != reading_) continue;
      if (found != nullptr && found != text) decline();
      found = text;
    }
  }
  if (found == nullptr) decline();
  return *found;
}

// A source that includes itself reads `whole_`. Blank lines lead it to the fault with no message.
void SourceFeed::show_part(const std::string& text) {
  const std::size_t bytes = in_whole_pages(text.size());
  open_pages(whole_, bytes);
  std::fill(std::ranges::copy(text, whole_).out, whole_ + bytes, '\n');
  open_pages(window_ - bytes, bytes);
  std::ranges::copy(text, window_ - text.size());
  reading_.start = reinterpret_cast<Word>(window_ - text.size());
  given_ = text;
}

void SourceFeed::show_whole(Piece piece) {
  given_ = std::move(piece.text) + tail_;
  open_pages(whole_, in_whole_pages(given_.size() + 1));
  *std::ranges::copy(given_, whole_).out = '\0';
  reading_ = {reinterpret_cast<Word>(whole_), given_.size()};
  for (Text* holder : source_holders_) {
    if (*holder == Text{reading_.start, capacity}) *holder = reading_;
  }

  const std::size_t old_size = name_map_for(placeholder_expressions()).size();
  name_map_ = name_map_for(piece.expressions);
  for (Text* holder : name_map_holders_) {
    if (holder->size == old_size)
      *holder = {reinterpret_cast<Word>(name_map_.data()), name_map_.size()};
  }
}

}  // namespace kiln::server
// NOLINTEND(performance-no-int-to-ptr)
