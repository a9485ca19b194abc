#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <kiln/facts.hpp>

#include "proto/limits.hpp"
#include "proto/schema/artifact_generated.h"
#include "proto/text.hpp"
#include "proto/wire/artifact.hpp"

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

/// Checks every offset and length in `bytes` before anything reads through one.
template <class Root>
const Root& verified(std::string_view bytes, const char* identifier, std::string_view what) {
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (!verifier.VerifyBuffer<Root>(identifier)) {
    throw Error(ErrorCode::protocol, concat("Received a malformed ", what, "."));
  }
  return *flatbuffers::GetRoot<Root>(bytes.data());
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
  return text != nullptr ? text->str() : "";
}

inline std::string read(const Bytes* bytes) {
  if (bytes == nullptr) return {};
  return {reinterpret_cast<const char*>(bytes->data()), bytes->size()};
}

/// A vector of whatever `read_one` makes of each item.
template <class Items, class ReadOne>
auto read_each(const Items* items, ReadOne read_one) {
  std::vector<std::invoke_result_t<ReadOne, typename Items::return_type>> values;
  if (items == nullptr) return values;
  values.reserve(items->size());
  for (const auto& item : *items) values.push_back(read_one(item));
  return values;
}

inline std::vector<std::string> read(const Strings* texts) {
  // Every item can point at one long string, so a small frame could unpack to terabytes.
  std::size_t bytes = 0;
  if (texts != nullptr) {
    for (const flatbuffers::String* text : *texts) bytes += sizeof(std::string) + text->size();
  }
  if (bytes > limits::frame_bytes) {
    throw Error(ErrorCode::protocol, "Received a list that unpacks to more than a frame may hold.");
  }
  return read_each(texts, [](const flatbuffers::String* text) { return text->str(); });
}

inline std::vector<DumpFile> read(const DumpFiles* files) {
  std::size_t bytes = 0;  // They can share their bytes, as a list's items can.
  return read_each(files, [&](const fb::DumpFile* each) {
    DumpFile file{.path = read(each->path()), .bytes = read(each->bytes())};
    bytes += file.path.size() + file.bytes.size();
    if (bytes > limits::frame_bytes)
      throw Error(ErrorCode::protocol, "Received files that unpack to more than a frame may hold.");
    return file;
  });
}

inline Failure read(const fb::Failure& failure) {
  return {.code = static_cast<ErrorCode>(failure.code()), .message = read(failure.message())};
}

inline Dim3 read(const fb::Dim3* extent) {
  return extent != nullptr ? Dim3(extent->x(), extent->y(), extent->z()) : Dim3();
}

}  // namespace kiln::proto::flat
