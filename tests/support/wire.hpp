#pragma once

#include <gtest/gtest.h>

#include "proto/wire/decoder.hpp"
#include "proto/wire/encoder.hpp"
#include "proto/wire/frame.hpp"
#include "tests/support/daemon.hpp"

namespace kiln::test {

/// A client that speaks the protocol message by message, or breaks it.
class Wire {
 public:
  explicit Wire(const Daemon& daemon);
  explicit Wire(Descriptor socket) : socket_(std::move(socket)) {}

  /// False if the other side has closed the connection, or takes nothing for `timeout`.
  // NOLINTNEXTLINE(*-nodiscard)
  bool send_bytes(std::string_view bytes,
                  std::chrono::milliseconds timeout = std::chrono::minutes(1)) const;
  void send(std::uint64_t id, proto::Body body);

  /// Nothing once the other side has closed the connection. Throws after a minute of silence.
  std::optional<proto::Message> receive();

  template <class Reply>
  Reply expect(std::uint64_t id) {
    const proto::Message message = receive().value_or(proto::Message());
    EXPECT_EQ(message.id, id);
    if (const auto* failure = std::get_if<proto::Failure>(&message.body)) {
      EXPECT_TRUE((std::is_same_v<Reply, proto::Failure>)) << failure->message;
    }
    return std::get<Reply>(message.body);
  }

  void greet();

  /// Whether the other side has closed the connection, read or not.
  [[nodiscard]] bool is_closed() const;

 private:
  Descriptor socket_;
  proto::Encoder encoder_;
  proto::Decoder decoder_;
  proto::FrameReader frames_;
};

/// A message as the first of its connection.
std::string frame_of(std::uint64_t id, proto::Body body);

/// A request for one file, `@0/k.cu`.
proto::CompileRequest wire_request(const std::string& code);

/// As `size_in`, for a kernel from `sized`.
unsigned size_in(const proto::CompileReply& reply);

}  // namespace kiln::test
