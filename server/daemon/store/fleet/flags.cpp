#include "server/daemon/store/fleet/flags.hpp"

#include <cstdlib>
#include <filesystem>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"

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
  std::string line = without_line_end(read_file(path, 4096).bytes);
  if (line.empty()) throw Error(ErrorCode::invalid_argument, path + " is empty.");
  return line;
}

// Its links stay, since Kubernetes renews a certificate by changing one.
std::string from_anywhere(const std::string& path) {
  return path.empty() ? "" : std::filesystem::absolute(path).native();
}

}  // namespace

std::optional<SharedSettings> SharedFlags::settle() const {
  const std::string in_variable = without_line_end(environment("KILN_SHARED_SECRET"));
  for (const char* name : {"KILN_SHARED_SECRET", "KILN_SHARED_CACHE"}) ::unsetenv(name);
  if (url.empty()) return std::nullopt;

  SharedSettings settings{.url = ServerUrl::parse(url),
                          .ca_file = from_anywhere(ca_file),
                          .cert_file = from_anywhere(cert_file),
                          .key_file = from_anywhere(key_file.empty() ? cert_file : key_file),
                          .prefix = prefix,
                          .secret = secret_file.empty() ? in_variable : line_in(secret_file),
                          .read_only = read_only,
                          .expiry = std::chrono::seconds(parse_age(expiry)),
                          .timeout = std::chrono::ceil<std::chrono::milliseconds>(
                              std::chrono::duration<double>(timeout))};
  if (!password_file.empty()) {
    // With the password elsewhere, a lone word before the @ can only be the user.
    if (settings.url.user.empty() && url.find("://:") == std::string::npos)
      settings.url.user = settings.url.password;
    settings.url.password = line_in(password_file);
  }

  require(settings.url.tls || (ca_file.empty() && cert_file.empty()),
          "--shared-ca-file and --shared-cert-file need a rediss:// URL.");
  require(key_file.empty() || !cert_file.empty(), "--shared-key-file needs --shared-cert-file.");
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
