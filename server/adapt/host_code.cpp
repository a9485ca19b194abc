#include "server/adapt/host_code.hpp"

#include <algorithm>
#include <functional>

#include "proto/text.hpp"
#include "server/adapt/device_reach.hpp"
#include "server/adapt/host_members.hpp"
#include "server/adapt/instantiations.hpp"
#include "server/adapt/macro_calls.hpp"
#include "server/adapt/standard_headers.hpp"

namespace kiln::server {
namespace {

using Kind = Declaration::Kind;
using proto::concat;

constexpr std::string_view default_device = "--device-as-default-execution-space";

bool says(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// After a missing header, the log says nothing of the rest.
bool speaks_of_all(std::string_view log) {
  return says(log, ": error") && !says(log, ": catastrophic error: ");
}

std::string some_of(const Names& names) {
  constexpr std::size_t most = 8;
  std::vector<std::string> listed(names.begin(), names.end());
  listed.resize(std::min(most, listed.size()));
  return proto::join(listed, ", ") +
         (names.size() > most ? concat(" and ", names.size() - most, " more") : "");
}

// Whether a partial specialisation goes by a condition, and not by the shape of its arguments.
bool is_conditional(Tokens head) {
  const auto computes = [](const PlainToken& token, const PlainToken& next) {
    return token.text == "(" || token.text == "requires" ||
           (token.text == ">" && next.text == ":") ||
           (next.text == "<" && (token.text.ends_with("_t") || token.text.ends_with("_v")));
  };
  return std::ranges::adjacent_find(head, computes) != head.end();
}

/// One round of help. One error often causes others further on, so a round takes the first of these
/// steps that changes anything, and leaves the rest until the compiler has spoken again.
class Round {
 public:
  Round(const Job& job, std::string_view log, std::vector<proto::Diagnostic> errors)
      : job_(job),
        errors_(std::move(errors)),
        all_is_device_(std::ranges::count(job.options, default_device) > 0),
        log_is_cut_(says(log, "rror limit reached")),
        draft_(job, errors_),
        reach_(draft_, job.kernels, all_is_device_),
        instantiations_(draft_) {}

  std::optional<Adapted> help() {
    if (const Names macros = write_out_failing_macros(draft_); !macros.empty()) {
      return Adapted{.job = draft_.edited(),
                     .note = "Kiln wrote out macros to find host code: " + some_of(macros) + '.'};
    }

    const bool refused = std::ranges::any_of(errors_, is_refusal);
    for_each_failing_file(&Round::drop_unneeded);
    if (!refused && !mended_) return std::nullopt;
    // NVRTC also refuses what a macro declares, and static data members.
    wants_default_device_ |= refused && !draft_.is_changed();
    wants_default_device_ &= !all_is_device_;
    if (draft_.is_changed() || wants_default_device_) return adapted(false);
    return std::nullopt;
  }

  std::optional<Adapted> guess() {
    for (const Step step : {&Round::disable_failing, &Round::disable_record}) {
      for_each_failing_file(step);
      if (draft_.is_changed()) return adapted(true);
    }
    for (DraftFile& file : draft_.files) {
      for (const Declaration& one : file.declarations) {
        if (Instantiations::is_stub(one)) file.blank(one.begin, one.end);
      }
    }
    if (!draft_.is_changed()) return std::nullopt;
    lost_ = {"any"};
    return adapted(true);
  }

 private:
  using Step = void (Round::*)(DraftFile&, const Declaration&);

  void for_each_failing_file(Step step) {
    for (DraftFile& file : draft_.files) {
      if (!log_is_cut_ && !file.has_errors()) continue;
      for (const Declaration& one : file.declarations) (this->*step)(file, one);
    }
  }

  // ---- What device code cannot need ----

  void drop_unneeded(DraftFile& file, const Declaration& one) {
    if (Instantiations::is_stub(one) && file.error_in(one) != nullptr) {
      lost_.merge(Instantiations::trim_stub(file, one));
      mended_ = true;
      return;
    }
    if (DeviceReach::may_be_host(file, one) && !one.is_data_member()) {
      if (is_unneeded(file, one)) {
        drop(file, one);
        return;
      }
      if (one.kind == Kind::function && !one.device) reduce_function(file, one);
      if (one.brace != 0) drop_variables_after_type(file, one);
    }
    for (const Declaration& member : one.members) drop_unneeded(file, member);
  }

  [[nodiscard]] bool is_unneeded(const DraftFile& file, const Declaration& one) const {
    const bool named = reach_.is_named(one);
    if (one.kind == Kind::function && one.is_member) return false;  // A trait may look for it.
    if (one.kind == Kind::function && !one.device) {
      const bool only_instantiates = one.specialises && one.head == one.begin + 1;
      return !named || (only_instantiates && !reach_.may_run(one));
    }
    if (one.kind == Kind::variable && !one.constant && !one.is_member) {
      if (file.is_refused(one.begin, one.end)) return !reach_.hides_another(one);
      if (!all_is_device_) return !named;
    }
    if (named || one.kind == Kind::assertion) return false;
    if (one.is_member && one.brace != 0 && declares_data(file, one)) return false;
    const auto is_gone = [&](const PlainToken& token) { return gone_.contains(token.text); };
    return file.error_in(one) != nullptr ||
           (one.kind == Kind::variable && file.is_refused(one.begin, one.end)) ||
           (!one.is_member && !one.device &&
            std::ranges::any_of(file.tokens(one.begin, one.end), is_gone));
  }

  // As `struct { int a; } s;` and `union { int a; };` do.
  [[nodiscard]] static bool declares_data(const DraftFile& file, const Declaration& one) {
    return !one.is_typedef && (file.token(one.brace).partner + 2 < one.end ||
                               (one.kind == Kind::record && one.name_at == one.body));
  }

  void drop(DraftFile& file, const Declaration& one) {
    file.blank(one.begin, one.end);
    report(file, one);
    if (!one.is_member && !reach_.is_named(one)) gone_.insert(one.names.begin(), one.names.end());
    keep_instantiations(file, one);
  }

  void keep_instantiations(DraftFile& file, const Declaration& one) {
    if (job_.kernels.empty()) lost_.merge(instantiations_.leave_stub(file, one));
  }

  void drop_variables_after_type(DraftFile& file, const Declaration& one) {
    const std::size_t first = file.token(one.brace).partner + 1;
    if (one.is_member || one.is_typedef || !file.is_refused(first, one.end)) return;
    if (reach_.hides_another(one)) return;
    if (among(file.token(one.head).text, {"static", "extern"})) file.blank(one.head, one.head + 1);
    ignored_.insert(spelled(file.tokens(first, one.end - 1)));
    file.blank(first, one.end - 1);
  }

  /// A host function that device code could pick keeps its declaration, so that such a call is an
  /// error and never a call to another.
  void reduce_function(DraftFile& file, const Declaration& one) {
    const bool fails = file.error_in(one) != nullptr;
    const bool may_run = reach_.may_run(one);
    if (may_run && fails && (one.constant || one.doubtful) && reach_.is_named(one)) return;
    if (!may_run || fails) {
      // Its class still declares a method, and no call can pick what does not compile.
      if ((one.qualified && !one.specialises) || file.error_in(one.begin, one.body) != nullptr) {
        if (!one.doubtful || !reach_.is_named(one) || one.qualified) drop_function(file, one);
        return;
      }
      drop_body(file, one);
    }
    wants_default_device_ = true;
    for (const PlainToken& token : file.tokens(one.begin, one.body)) {
      if (!draft_.words.host.contains(token.text) || draft_.words.constant.contains(token.text))
        continue;
      file.blank(token);
      ignored_.insert(one.name);
    }
  }

  // A class that lost its last constructor or virtual function would be laid out otherwise.
  void drop_function(DraftFile& file, const Declaration& one) {
    if (one.name == "~" && !one.qualified) return;
    drop(file, one);
    const std::size_t offset = file.token(one.begin).offset;
    if (one.is_virtual) {
      file.insert(file.token(one.begin),
                  concat("virtual __device__ void kiln_ignored_", offset, "() {}"));
    } else if (one.constructs) {
      file.insert(file.token(one.begin),
                  concat("__device__ ", one.name, "(char (*)[", offset + 1, "], char***);"));
    }
  }

  void drop_body(DraftFile& file, const Declaration& one) {
    // The table of virtual functions needs an address for each.
    const bool fills_a_slot = one.is_virtual && one.name != "~" && !reach_.is_named(one) &&
                              (one.has_body() || file.token(one.end - 3).text != "=");
    if (!one.has_body() && !fills_a_slot) return;
    const std::size_t body = one.has_body() ? one.body : one.end - 1;
    if (file.token(body).branch != file.token(one.end - 1).branch) return;
    file.replace(body, one.end, fills_a_slot ? "{ for (;;) __trap(); }" : ";");
    report(file, one);
    keep_instantiations(file, one);
  }

  // ---- What device code may need, and does not compile ----

  void disable_failing(DraftFile& file, const Declaration& one) {
    const std::string* error = file.error_in(one);
    if (error == nullptr) return;
    for (const Declaration& member : one.members) disable_failing(file, member);
    if (!DeviceReach::may_be_host(file, one)) return;

    if (one.is_data_member()) {
      if (keep_only_the_bytes(file, one, opens_std(job_))) report(file, one);
    } else if (one.kind == Kind::function) {
      disable_function(file, one);
    } else if (one.kind == Kind::alias) {
      disable_alias(file, one);
    } else if (one.kind == Kind::import ||
               (one.kind == Kind::variable && !reach_.hides_another(one)) ||
               (one.kind == Kind::assertion && !error->starts_with("static assertion failed"))) {
      drop(file, one);
    }
  }

  void disable_function(DraftFile& file, const Declaration& one) {
    const bool named = reach_.is_named(one);
    if (named && one.constant && reach_.is_in_a_signature(one)) return;
    if (file.error_in(one.begin, one.body) == nullptr) {
      drop_body(file, one);
    } else if (!named || (!one.is_template && !one.doubtful)) {
      drop_function(file, one);
    }
  }

  // The name stays taken, so that no other type of that name is found in its place.
  void disable_alias(DraftFile& file, const Declaration& one) {
    file.blank(one.is_member ? one.head : one.begin, one.end);
    for (const std::string& name : one.names) {
      file.insert(file.token(one.end - 1),
                  one.is_member ? concat("struct ", name, ';') : concat("namespace ", name, " {}"));
    }
    report(file, one);
  }

  /// Without a base or a data member the layout would be wrong, so the whole definition goes.
  void disable_record(DraftFile& file, const Declaration& one) {
    if (file.error_in(one) == nullptr) return;
    const auto fails = [&](const Declaration& member) {
      return member.is_data_member() && file.error_in(member) != nullptr;
    };
    if (one.kind != Kind::record || one.device ||
        (file.error_in(one.begin, one.brace == 0 ? one.end : one.brace) == nullptr &&
         std::ranges::none_of(one.members, fails))) {
      for (const Declaration& member : one.members) disable_record(file, member);
    } else if (file.error_in(one.begin, one.body) != nullptr) {
      // Device code cannot name the arguments of this one, unless they are a condition.
      if (!one.is_template || !is_conditional(file.tokens(one.head, one.body))) drop(file, one);
    } else if (is_just_a_scope(one)) {
      make_namespace(file, one);
    } else {
      const bool is_anonymous = one.name_at == one.body;
      file.replace(one.body, file.token(one.brace).partner + 1,
                   is_anonymous ? concat(" kiln_ignored_", file.token(one.brace).offset, ' ') : "");
      if (is_anonymous && !one.is_typedef) file.insert(file.token(one.body), "[");  // An error.
      report(file, one);
    }
  }

  [[nodiscard]] bool is_just_a_scope(const Declaration& one) const {
    return !one.is_member && one.head == one.begin && !one.is_typedef && one.body == one.brace &&
           one.names.size() == 1 && reach_.is_only_a_scope(one.name);
  }

  // Its constants and types are then found, and mangled, as before.
  void make_namespace(DraftFile& file, const Declaration& one) {
    file.replace(one.begin, one.name_at, "namespace ");
    std::size_t at = one.brace + 1;
    for (const Declaration& member : one.members) {
      const bool needs_an_object =
          member.kind == Kind::import || file.token(member.head).text == "friend" ||
          (member.kind == Kind::function && !member.is_static) || member.is_data_member();
      const bool has_data = member.brace != 0 && declares_data(file, member);
      if (needs_an_object || (has_data && member.name_at == member.body)) continue;
      if (has_data) file.blank(file.token(member.brace).partner + 1, member.end - 1);
      file.blank(at, member.begin);
      at = member.end;
    }
    file.blank(at, file.token(one.brace).partner);
    report(file, one);
  }

  // ---- The note ----

  void report(const DraftFile& file, const Declaration& one) {
    const std::string name =
        one.name.empty() ? concat("line ", file.token(one.begin).line) : one.name;
    ignored_.insert(name);
    const std::string* error = file.error_in(one);
    mended_ |= error != nullptr;
    if (one.name == "operator" || !reach_.is_named(one)) return;
    const bool needs_a_mark =
        error == nullptr || (one.kind == Kind::function && !reach_.may_run(one));
    wanted_.insert(needs_a_mark ? name : concat(name, " (", *error, ')'));
  }

  [[nodiscard]] Adapted adapted(bool is_a_guess) const {
    std::vector<std::string> sentences;
    if (!ignored_.empty())
      sentences.push_back("Kiln ignored host code: " + some_of(ignored_) + '.');
    if (!wanted_.empty()) {
      sentences.push_back(
          "Device code cannot use what was ignored. If it needs " + some_of(wanted_) +
          (is_a_guess ? ", keep host-only code out of that." : ", mark that __device__."));
    }
    if (!lost_.empty()) {
      sentences.push_back("Of the kernels that host code instantiates, Kiln could not keep " +
                          some_of(lost_) + ". Name them with --kernel.");
    }
    Job job = draft_.edited();
    if (wants_default_device_ && !all_is_device_) {
      job.options.emplace_back(default_device);
      sentences.emplace_back("Kiln took the unmarked declarations that remain for __device__.");
    }
    return {std::move(job), proto::printable(proto::join(sentences, " ")), is_a_guess};
  }

  const Job& job_;
  std::vector<proto::Diagnostic> errors_;
  bool all_is_device_;
  bool log_is_cut_;
  Draft draft_;
  DeviceReach reach_;
  Instantiations instantiations_;

  Names gone_;
  Names ignored_;
  Names wanted_;
  Names lost_;
  bool mended_ = false;  ///< Something that had an error was ignored.
  bool wants_default_device_ = false;
};

}  // namespace

std::optional<Adapted> ignore_host_code(const Job& job, std::string_view log) {
  return speaks_of_all(log) ? Round(job, log, proto::errors_in(log)).help() : std::nullopt;
}

std::optional<Adapted> ignore_refused_code(const Job& job, std::string_view log) {
  std::vector<proto::Diagnostic> refusals = proto::errors_in(log);
  std::erase_if(refusals, std::not_fn(is_refusal));
  if (refusals.empty() || !speaks_of_all(log)) return std::nullopt;
  return Round(job, log, std::move(refusals)).help();
}

std::optional<Adapted> disable_host_code(const Job& job, std::string_view log) {
  return speaks_of_all(log) ? Round(job, log, proto::errors_in(log)).guess() : std::nullopt;
}

}  // namespace kiln::server
