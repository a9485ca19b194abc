#pragma once

#include <flatbuffers/flatbuffers.h>
#include <flatbuffers/minireflect.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <kiln/facts.hpp>

#include "base/text.hpp"
#include "proto/wire/artifact.hpp"
#include "proto/wire/artifact_generated.h"

/// Between FlatBuffers and plain values. For the files that encode and decode, and no others.
///
/// The order of builder calls decides the bytes, and C++ leaves the order of arguments open. So
/// each string and vector gets a statement of its own, before the table that holds it.
namespace kiln::proto::flat {

using Builder = flatbuffers::FlatBufferBuilder;
template <class T>
using Offset = flatbuffers::Offset<T>;
using Strings = flatbuffers::Vector<Offset<flatbuffers::String>>;
using Bytes = flatbuffers::Vector<std::uint8_t>;

/// A buffer whose every offset and length has been checked.
///
/// Many offsets can point at one string or table, so a small buffer could unpack to terabytes. Kiln
/// writes no such buffer, so while this lives, reading more bytes than the buffer has is an Error.
class Verified {
 public:
  template <class Root>
  static Verified as(std::string_view bytes, const char* identifier, std::string_view what) {
    flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                   bytes.size());
    if (!verifier.VerifyBuffer<Root>(identifier))
      throw Error(ErrorCode::protocol, concat("Received a malformed ", what, "."));
    return Verified(bytes.size());
  }
  Verified(const Verified&) = delete;
  Verified& operator=(const Verified&) = delete;
  ~Verified() { unread() = outer_unread_; }

  /// Counts a value of `size` bytes, with its length and the offset that leads to it.
  static void count(std::size_t size) {
    const std::size_t bytes = size + 2 * sizeof(flatbuffers::uoffset_t);
    if (bytes > unread())
      throw Error(ErrorCode::protocol, "Received a message that unpacks to more than its size.");
    unread() -= bytes;
  }

 private:
  explicit Verified(std::size_t size) : outer_unread_(std::exchange(unread(), size)) {}

  static std::size_t& unread() {
    thread_local std::size_t bytes = 0;
    return bytes;
  }

  std::size_t outer_unread_;  // One buffer can hold another.
};

/// The whole of a table that lies in a Verified buffer, as FlatBuffers' own object.
template <class Table>
typename Table::NativeTableType unpack(const Table& table) {
  struct StringCounter : flatbuffers::IterationVisitor {
    void String(const flatbuffers::String* text) override { Verified::count(text->size()); }
  } counter;
  flatbuffers::IterateObject(reinterpret_cast<const std::uint8_t*>(&table),
                             Table::MiniReflectTypeTable(), &counter);
  typename Table::NativeTableType object;
  table.UnPackTo(&object);
  return object;
}

inline std::string finished(const Builder& builder) {
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

inline Offset<flatbuffers::String> write(Builder& builder, const std::string& text) {
  return text.empty() ? 0 : builder.CreateString(text);
}

/// A vector of whatever `write_one` makes of each item.
template <class Items, class WriteOne>
auto write_each(Builder& builder, const Items& items, WriteOne write_one) {
  std::vector<std::invoke_result_t<WriteOne, typename Items::const_reference>> offsets;
  offsets.reserve(items.size());
  for (const auto& item : items) offsets.push_back(write_one(item));
  return offsets.empty() ? 0 : builder.CreateVector(offsets);
}

inline Offset<Strings> write(Builder& builder, const std::vector<std::string>& texts) {
  return write_each(builder, texts, [&](const auto& text) { return builder.CreateString(text); });
}

inline Offset<Bytes> write_bytes(Builder& builder, std::string_view bytes) {
  return builder.CreateVector(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
}

inline Offset<fb::Failure> write(Builder& builder, const Failure& failure) {
  const auto message = builder.CreateString(failure.message);
  return fb::CreateFailure(builder, static_cast<std::uint8_t>(failure.code), message);
}

using DumpFiles = flatbuffers::Vector<Offset<fb::DumpFile>>;

inline Offset<DumpFiles> write(Builder& builder, const std::vector<DumpFile>& files) {
  return write_each(builder, files, [&](const DumpFile& file) {
    const auto path = builder.CreateString(file.path);
    const auto bytes = write_bytes(builder, file.bytes);
    return fb::CreateDumpFile(builder, path, bytes);
  });
}

inline fb::Dim3 write(const Dim3& extent) {
  return {extent.x, extent.y, extent.z};
}

inline std::string read(const flatbuffers::String* text) {
  if (text == nullptr) return {};
  Verified::count(text->size());
  return text->str();
}

inline std::string read(const Bytes* bytes) {
  if (bytes == nullptr) return {};
  Verified::count(bytes->size());
  return {reinterpret_cast<const char*>(bytes->data()), bytes->size()};
}

/// The verifier holds a vector to the alignment of its length only, so the numbers are copied.
template <class Number>
  requires std::is_arithmetic_v<Number>
std::vector<Number> read_numbers(const flatbuffers::Vector<Number>* numbers) {
  if (numbers == nullptr || numbers->size() == 0) return {};
  Verified::count(numbers->size() * sizeof(Number));
  std::vector<Number> values(numbers->size());
  std::memcpy(values.data(), numbers->Data(), values.size() * sizeof(Number));
  return values;
}

/// A vector of whatever `read_one` makes of each table.
template <class Items, class ReadOne>
auto read_each(const Items* items, ReadOne read_one) {
  std::vector<std::invoke_result_t<ReadOne, typename Items::return_type>> values;
  if (items == nullptr) return values;
  for (const auto& item : *items) {
    Verified::count(0);
    values.push_back(read_one(item));
  }
  return values;
}

inline std::vector<std::string> read(const Strings* texts) {
  std::vector<std::string> values;
  if (texts == nullptr) return values;
  for (const flatbuffers::String* text : *texts) values.push_back(read(text));
  return values;
}

inline std::vector<DumpFile> read(const DumpFiles* files) {
  return read_each(files, [](const fb::DumpFile* file) {
    return DumpFile{.path = read(file->path()), .bytes = read(file->bytes())};
  });
}

inline Failure read(const fb::Failure& failure) {
  return {.code = static_cast<ErrorCode>(failure.code()), .message = read(failure.message())};
}

inline Dim3 read(const fb::Dim3* extent) {
  return extent != nullptr ? Dim3(extent->x(), extent->y(), extent->z()) : Dim3();
}

}  // namespace kiln::proto::flat
