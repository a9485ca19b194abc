#pragma once

#include <string>

#include <kiln/facts.hpp>

namespace kiln::server {

/// In Prometheus's text format, version 0.0.4.
std::string prometheus_text(const Stats& stats);

}  // namespace kiln::server
