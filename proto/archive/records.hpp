#pragma once

#include <cstddef>

/// The kinds of record in an archive. A reader skips those that it does not know.
namespace kiln::proto::record {

/// In a bundle: an Entry (server/daemon/store/local/entry.fbs).
inline constexpr char entry = 'E';

/// In a bundle: a Decision (proto/wire/tuning.fbs).
inline constexpr char decision = 'D';

/// In a recording: 32 bytes that tell the request from others (RequestIdentity in
/// server/daemon/store/record/recorder.hpp), and then a Message that holds a CompileRequest. As on
/// a connection, a message can refer to the file texts of those before it.
inline constexpr char request = 'R';
inline constexpr std::size_t request_digest_bytes = 32;

/// The same, for a request that lacked a header. Its client may have had that header and asked
/// again.
inline constexpr char step = 'S';

/// The same, for a request that a daemon with no compiler missed. It is not known to compile.
inline constexpr char miss = 'M';

/// In a recording, and empty: the messages from here on know nothing of those before.
inline constexpr char restart = 'N';

}  // namespace kiln::proto::record
