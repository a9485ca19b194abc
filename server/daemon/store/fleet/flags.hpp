#pragma once

#include <optional>
#include <string>

#include "server/daemon/store/fleet/settings.hpp"

namespace kiln::server {

/// kilnd's --shared-* flags, as they were given.
struct SharedFlags {
  std::string url;
  std::string password_file;
  std::string secret_file;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
  std::string prefix = "kiln:";
  std::string expiry = "7d";
  double timeout = 0.5;
  bool read_only = false;
  bool unsigned_entries = false;

  /// Nothing without a URL. Takes the secret and the URL out of the environment, which workers
  /// inherit. Throws Error, which quotes neither.
  [[nodiscard]] std::optional<SharedSettings> settle() const;
};

}  // namespace kiln::server
