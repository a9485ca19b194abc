#pragma once

#include <memory>

#include "server/worker/dialect/dialect.hpp"
#include "server/worker/pause/stages.hpp"
#include "server/worker/sandbox/file_watch.hpp"
#include "server/worker/tools/cccl_unrolling.hpp"

namespace kiln::server {

/// Runs NVRTC for a request of Kiln's own, through all the stages of its order.
class NvrtcRun {
 public:
  NvrtcRun(const Nvrtc& nvrtc, Stages& stages, FileWatch& watch)
      : nvrtc_(nvrtc),
        stages_(stages),
        order_(stages.order()),
        watch_(watch),
        unrolling_(order_.keeps_unrolling, order_.options) {}

  /// Fills in the outputs, and gives the options that it was run with.
  std::vector<std::string> compile(orders::ReportT& report);

  /// The last stage's. Null for a strict task.
  Dialect* dialect() { return dialect_.get(); }

  [[nodiscard]] const CcclUnrolling& unrolling() const { return unrolling_; }

 private:
  [[nodiscard]] std::unique_ptr<Dialect> new_dialect(std::vector<std::string>& options) const;
  [[nodiscard]] std::vector<std::string> open_options() const;
  [[nodiscard]] std::vector<std::string> all_options(std::vector<std::string> options) const;
  std::string source();
  std::string text_of_header(std::string_view path, const std::string& real, std::string text);

  const Nvrtc& nvrtc_;
  Stages& stages_;
  const orders::OrderT& order_;
  FileWatch& watch_;
  std::unique_ptr<Dialect> dialect_;
  std::vector<std::string> options_;  // The order's, as that dialect spells them.
  CcclUnrolling unrolling_;
};

}  // namespace kiln::server
