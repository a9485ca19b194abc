#pragma once

#include <optional>
#include <vector>

#include "server/daemon/serve/targets.hpp"
#include "server/daemon/store/store.hpp"

namespace kiln::server {

/// What came of one request for one target.
struct Answer {
  /// The look-up that decided it: that of the code, or else of the input that failed or is missing.
  Found found;
  const Job* job = nullptr;  ///< That look-up's. It is a part of the Resolved.
  std::string source = {};   ///< The name of that job's source.

  ArtifactPtr artifact = {};  ///< For the client. Null if no code was found.
  std::vector<proto::InputReport> inputs = {};
  std::vector<Entry> bundle_entries = {};  ///< One for each look-up, if it is for a bundle.
  bool has_bundled_part = false;           ///< One of the look-ups ended in a bundle.
};

/// Gets the code of one request for one target from the store. For a link, that takes a look-up for
/// each input and then one for the link. Its arguments must outlive it.
class Lookup {
 public:
  Lookup(asio::io_context& io, Store& store, Toolchains& toolchains,
         const proto::CompileRequest& request, const Caller& caller,
         const proto::TargetRequest& asked, const Choice& choice)
      : io_(io),
        store_(store),
        toolchains_(toolchains),
        request_(request),
        caller_(caller),
        asked_(asked),
        choice_(choice) {}

  /// Throws Error, Cancelled and ToolchainChanged.
  Async<Answer> answer(Resolved& resolved);

 private:
  Async<Answer> link(Resolved& resolved);
  Async<std::vector<Found>> find_all(std::span<Resolved* const> inputs);
  Async<Found> find(Resolved& resolved);
  Async<JobSummary> key_of(Resolved& resolved);
  Async<Found> fetch_or_build(const Resolved& resolved, const JobSummary& key);
  void bundle_object(const Resolved& object);

  asio::io_context& io_;
  Store& store_;
  Toolchains& toolchains_;
  const proto::CompileRequest& request_;
  const Caller& caller_;
  const proto::TargetRequest& asked_;
  const Choice& choice_;
  std::vector<Entry> bundle_entries_;
  bool has_bundled_part_ = false;
};

}  // namespace kiln::server
