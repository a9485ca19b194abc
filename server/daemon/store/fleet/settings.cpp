#include "server/daemon/store/fleet/settings.hpp"

#include <charconv>

#include <kiln/error.hpp>

#include "base/text.hpp"

namespace kiln::server {
namespace {

constexpr auto npos = std::string_view::npos;

[[noreturn]] void refuse(std::string_view why) {
  throw Error(ErrorCode::invalid_argument,
              concat("The URL ", why, ". Write redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE] ",
                     "or unix:///PATH[?db=DATABASE]."));
}

int number_in(std::string_view digits, int base, int least, int most, std::string_view what) {
  int value = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  if (error != std::errc() || end != digits.data() + digits.size() || value < least || value > most)
    refuse(concat("has a bad ", what));
  return value;
}

std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      plain += text[at];
      continue;
    }
    if (text.size() - at < 3) refuse("has a bad % escape");
    plain += static_cast<char>(number_in(text.substr(at + 1, 2), 16, 1, 255, "% escape"));
    at += 2;
  }
  return plain;
}

// Takes from `text` what follows its first `mark`, with the mark.
std::string_view take_after(std::string_view& text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  if (at == npos) return {};
  const std::string_view rest = text.substr(at + mark.size());
  text = text.substr(0, at);
  return rest;
}

void read_host(std::string_view text, ServerUrl& url) {
  std::string_view port;
  if (text.starts_with('[')) {
    port = take_after(text, "]:");
    text = text.substr(1, text.size() - (text.ends_with(']') ? 2 : 1));
  } else {
    port = take_after(text, ":");
  }
  if (text.empty() || text.find_first_of("[]?# ") != npos) refuse("has a bad host");
  url.host = text;
  url.port = port.empty() ? 6379 : number_in(port, 10, 1, 65535, "port");
}

}  // namespace

ServerUrl ServerUrl::parse(std::string_view text) {
  std::string_view scheme = text;
  text = take_after(scheme, "://");
  if (scheme != "redis" && scheme != "rediss" && scheme != "unix") refuse("is of no known kind");
  ServerUrl url{.tls = scheme == "rediss"};

  // The last @ ends the login, so that no part of a password can be taken for the host, and shown.
  if (const std::size_t at = text.rfind('@'); at != npos && !text.starts_with('/')) {
    std::string_view login = text.substr(0, at);
    text.remove_prefix(at + 1);
    // As for redis-cli, a lone word is the password.
    if (login.find(':') == npos) {
      url.password = unescaped(login);
    } else {
      url.password = unescaped(take_after(login, ":"));
      url.user = unescaped(login);
    }
  }

  const std::string_view database = take_after(text, scheme == "unix" ? "?db=" : "/");
  if (!database.empty()) url.database = number_in(database, 10, 0, 1'000'000, "database");
  if (scheme != "unix") {
    read_host(text, url);
  } else if (text.starts_with('/') && text.find('?') == npos) {
    url.host = unescaped(text);
  } else {
    refuse("has a bad path");
  }
  return url;
}

std::string ServerUrl::shown() const {
  if (port == 0) return host;
  return concat(host.find(':') == npos ? host : '[' + host + ']', ':', port);
}

}  // namespace kiln::server
