// Daemons around one real Redis or Valkey server.
#pragma once

#include <gtest/gtest.h>

#include <list>

#include "base/text.hpp"
#include "tests/fleet/loopback.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {

inline const std::string secret = "the secret of this fleet";

inline Request request_of(unsigned size) {
  return text_request(sized(std::to_string(size)));
}

class Fleet : public ::testing::Test {
 protected:
  // Patient by default, so that a busy test machine is not taken for an outage.
  Daemon& node(Words flags = {}, const Words& variables = {},
               const std::string& kilnd = built("bin/kilnd")) {
    Words environment = {"KILN_SHARED_CACHE=redis://" + server.address(),
                         "KILN_SHARED_SECRET=" + secret, "KILN_SHARED_TIMEOUT=20"};
    environment.insert(environment.end(), variables.begin(), variables.end());
    return nodes_.emplace_back(std::move(flags), environment, kilnd);
  }

  static std::string entry_of(const Daemon& daemon, unsigned size) {
    return concat("kiln:entry:{", daemon.client().compile(request_of(size)).key(), '}');
  }

  [[nodiscard]] long lookups() const {
    const std::string info = server.run({"INFO", "commandstats"}).at(0).value();
    const std::string_view label = "cmdstat_mget:calls=";
    return std::stol(info.substr(info.find(label) + label.size()));
  }

  CacheServer server;
  TempDir dir;

 private:
  std::list<Daemon> nodes_;
};

}  // namespace kiln::test
