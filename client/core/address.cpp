#include "client/core/address.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/accounts.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace kiln::client {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds practically_forever = std::chrono::hours(24 * 365 * 10);

milliseconds seconds_in_environment(const char* name, double fallback) {
  const std::string text = environment(name);
  double seconds = fallback;
  const char* end = text.data() + text.size();
  if (!text.empty() && (std::from_chars(text.data(), end, seconds).ptr != end || !(seconds >= 0))) {
    throw Error(ErrorCode::invalid_argument,
                concat(name, " is '", text, "', which is not a number of seconds."));
  }
  const std::chrono::duration<double> wanted(seconds);
  return wanted < practically_forever ? std::chrono::ceil<milliseconds>(wanted)
                                      : practically_forever;
}

bool autostart_in_environment() {
  const std::string text = environment("KILN_AUTOSTART");
  if (text.empty() || text == "1" || text == "true" || text == "on") return true;
  if (text == "0" || text == "false" || text == "off") return false;
  throw Error(ErrorCode::invalid_argument,
              concat("KILN_AUTOSTART is '", text, "'. Set it to 0 or 1."));
}

uid_t trusted_user(const ClientOptions& options) {
  const bool is_given = !options.daemon_user.empty();
  const std::string text = is_given ? options.daemon_user : environment("KILN_DAEMON_USER");
  if (text.empty()) return 0;
  if (const auto user = user_id(text)) return *user;
  throw Error(ErrorCode::invalid_argument,
              concat(is_given ? "ClientOptions::daemon_user" : "KILN_DAEMON_USER", " is '", text,
                     "', and no user here has that name. Give the user's number."));
}

}  // namespace

Address Address::of(const ClientOptions& options) {
  Address address;
  for (const std::string& folder : options.libraries)
    address.profile.libraries.push_back(absolute_path(folder));
  if (options.libraries.empty())
    address.profile.libraries = proto::paths_in_environment("KILN_LIBRARY");
  address.profile.toolkits = proto::paths_in_environment("KILN_TOOLKIT");
  address.while_waiting = options.while_waiting;
  address.daemon_user = trusted_user(options);
  address.timeout =
      options.timeout ? *options.timeout : seconds_in_environment("KILN_TIMEOUT", 600);
  address.connect_timeout = options.connect_timeout
                                ? *options.connect_timeout
                                : seconds_in_environment("KILN_CONNECT_TIMEOUT", 10);

  const std::string named = options.socket.empty() ? environment("KILN_SOCKET") : options.socket;
  if (named.empty()) {
    address.socket = proto::default_socket_path(address.profile);
    if (options.autostart ? *options.autostart : autostart_in_environment())
      address.if_absent = IfAbsent::start;
  } else {
    std::error_code no_working_folder;
    address.socket = named.starts_with('/')
                         ? named
                         : std::filesystem::absolute(named, no_working_folder).native();
    address.if_absent = IfAbsent::wait;
  }
  return address;
}

Deadline deadline_after(milliseconds timeout) {
  return Clock::now() + std::clamp(timeout, milliseconds(0), practically_forever);
}

}  // namespace kiln::client
