#include "server/shared/flags.hpp"

#include <cstdlib>

#include "proto/os/file.hpp"
#include "proto/os/process.hpp"
#include "proto/quantity.hpp"
#include "proto/text.hpp"
#include "server/shared/redis.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t shortest_secret = 16;

void require(bool holds, const char* complaint) {
  if (!holds) throw Error(ErrorCode::invalid_argument, complaint);
}

// `echo` and editors end a file with a line break, and a variable has none.
std::string without_line_end(std::string text) {
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text;
}

std::string line_in(const std::string& path) {
  std::string line = without_line_end(proto::read_file(path, 4096).bytes);
  if (line.empty()) throw Error(ErrorCode::invalid_argument, path + " is empty.");
  return line;
}

}  // namespace

std::optional<SharedSettings> SharedFlags::settle() const {
  const std::string in_variable = without_line_end(proto::environment("KILN_SHARED_SECRET"));
  for (const char* name : {"KILN_SHARED_SECRET", "KILN_SHARED_CACHE"}) ::unsetenv(name);
  if (url.empty()) return std::nullopt;

  SharedSettings settings{.url = ServerUrl::parse(url),
                          .ca_file = ca_file.empty() ? "" : proto::absolute_path(ca_file),
                          .prefix = prefix,
                          .secret = secret_file.empty() ? in_variable : line_in(secret_file),
                          .read_only = read_only,
                          .expiry = std::chrono::seconds(proto::parse_age(expiry)),
                          .timeout = std::chrono::ceil<std::chrono::milliseconds>(
                              std::chrono::duration<double>(timeout))};
  if (!password_file.empty()) {
    // With the password elsewhere, a lone word before the @ can only be the user.
    if (settings.url.user.empty() && url.find("://:") == std::string::npos)
      settings.url.user = settings.url.password;
    settings.url.password = line_in(password_file);
  }

  require(!settings.url.tls || Redis::has_tls(),
          "This build's hiredis has no TLS, so it cannot use rediss://. Build with hiredis 1.0 or "
          "newer, or connect through a TLS proxy.");
  require(settings.url.tls || ca_file.empty(), "--shared-ca-file needs a rediss:// URL.");
  require(settings.expiry.count() > 0, "--shared-expiry must be more than 0.");
  require(!settings.secret.empty() || unsigned_entries,
          "A cubin is executable code, so the fleet needs a secret to sign it with. Set "
          "KILN_SHARED_SECRET "
          "or --shared-secret-file. If all who can write to the server are trusted, give "
          "--shared-unsigned.");
  require(settings.secret.empty() || !unsigned_entries,
          "There is a secret, so leave out --shared-unsigned.");
  require(settings.secret.empty() || settings.secret.size() >= shortest_secret,
          "The secret needs 16 bytes or more. `openssl rand -hex 32` makes one.");
  return settings;
}

}  // namespace kiln::server
