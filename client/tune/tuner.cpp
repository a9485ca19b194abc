#include "client/tune/tuner.hpp"

#include <map>
#include <mutex>

#include "base/file.hpp"
#include "base/text.hpp"
#include "client/core/source.hpp"
#include "client/cuda/arguments.hpp"
#include "client/cuda/shared_modules.hpp"
#include "client/tune/question.hpp"
#include "client/tune/search.hpp"

namespace kiln {

using client::tune::Question;

namespace {

void require_grid(const Problem& problem) {
  if (!problem.grid) throw Error(ErrorCode::invalid_argument, "The problem has no `grid`.");
}

}  // namespace

class __attribute__((visibility("hidden"))) Tuner::State {
 public:
  State(client::tune::Subject subject, client::tune::SharedConnections connections)
      : subject_(std::move(subject)), connections_(std::move(connections)) {}

  [[nodiscard]] const TuneOptions& options() const { return subject_.options; }

  /// It is on the way of every launch.
  const Tuned* loaded(const std::vector<Value>& key) {
    const client::cuda::Driver* driver = client::cuda::Driver::if_loaded();
    CUctx_st* context = nullptr;
    unsigned long long id = 0;
    if (driver == nullptr || driver->get_context(&context) != 0 || context == nullptr ||
        driver->get_context_id(context, &id) != 0)
      return nullptr;
    Own& own = own_.get();
    const std::scoped_lock lock(own.mutex);
    const auto& decisions = own.decisions[id];
    const auto found = decisions.find(key);
    return found != decisions.end() ? &found->second : nullptr;
  }

  /// With no `call` it only looks. `check` is given the first configuration before any search.
  const Tuned* decide(const std::vector<Value>& key, const client::tune::Call* call,
                      const std::function<void(const KernelInfo&)>& check) {
    const auto context = client::cuda::Context::current_or_primary();
    if (const Tuned* known = loaded(key)) return known;
    std::optional<Question> question(std::in_place, subject_, connections_->get(), context, key);
    while (true) {
      bool searched = false;
      std::optional<proto::StoredDecision> stored = question->look_up();
      if (!stored && call == nullptr) return nullptr;
      if (!stored) {
        check(question->anchor().artifact.kernels().front());
        stored = search_or_wait(*question, *call, context, searched);
      }
      if (!stored) {
        question.emplace(subject_, connections_->get(), context, key);
        continue;
      }
      const proto::Decision decision = proto::decode_decision(stored->decision);
      if (const auto winner = question->accept(decision)) {
        const Artifact artifact =
            client::tune::with_launch(winner->artifact, question->candidates(), winner->row);
        Tuned tuned{.kernel = own_.get().modules.kernel(artifact, context),
                    .config = question->candidates().config(winner->row)};
        describe(tuned, decision);
        tuned.key = stored->key;
        tuned.searched_here = searched;
        const std::scoped_lock lock(own_.get().mutex);
        return &own_.get().decisions[context.id].try_emplace(key, std::move(tuned)).first->second;
      }
    }
  }

  // A grid that is not given leaves a configuration out, which a search reports if it does so for
  // all.
  bool has_blocks(const Problem& problem) {
    const Question question(subject_, connections_->get(),
                            client::cuda::Context::current_or_primary(), {});
    bool is_any_given = false;
    for (const client::tune::Row& row : question.candidates().rows()) {
      const Dim3 grid = problem.grid(question.candidates().config(row));
      if (grid.count() > 0) return true;
      is_any_given = is_any_given || grid.given();
    }
    return !is_any_given;
  }

  Tuned first() {
    const auto context = client::cuda::Context::current_or_primary();
    const Question question(subject_, connections_->get(), context, {});
    const auto& [row, artifact] = question.anchor();
    // It will most likely lose, so the tuner does not keep it loaded.
    return {
        .kernel = Module(client::tune::with_launch(artifact, question.candidates(), row)).kernel(),
        .config = question.candidates().config(row)};
  }

 private:
  struct Own {
    client::cuda::SharedModules modules;
    std::mutex mutex;
    std::map<unsigned long long, std::map<std::vector<Value>, Tuned>> decisions;  // By context.
  };

  static void describe(Tuned& tuned, const proto::Decision& decision) {
    tuned.microseconds = proto::winner_of(decision)->microseconds;
    tuned.trials.reserve(decision.trials.size());
    for (const auto& trial : decision.trials) {
      std::vector<Config::Entry> entries;
      entries.reserve(decision.names.size());
      for (const std::string& name : decision.names)
        entries.emplace_back(name, trial->values[entries.size()]);
      tuned.trials.push_back({.config = Config(std::move(entries)),
                              .outcome = static_cast<Trial::Outcome>(trial->outcome),
                              .microseconds = trial->microseconds,
                              .runs = trial->runs,
                              .detail = trial->detail});
    }
  }

  // Nothing if the sources were edited during the search, whose candidates may then be of both.
  std::optional<proto::StoredDecision> search_or_wait(const Question& question,
                                                      const client::tune::Call& call,
                                                      const client::cuda::Context& context,
                                                      bool& searched) {
    using enum TuneProgress::Stage;
    const proto::Decision& header = question.header();
    TuneProgress progress{.stage = failed, .what = header.kernel};
    if (!header.problem.empty()) progress.what += printable(" for " + header.problem);
    if (client::cuda::Capture::of(client::cuda::Driver::load(), call.stream)) {
      throw Error(ErrorCode::invalid_launch,
                  concat("Cannot tune ", progress.what,
                         " while its stream is being captured. Launch or tune it once before."));
    }
    const auto show = [&](TuneProgress::Stage stage) {
      if (std::exchange(progress.stage, stage) != stage && options().progress)
        options().progress(progress);
    };

    const client::Address& address = subject_.address;
    const std::chrono::milliseconds forever = std::chrono::hours(24 * 365);
    client::tune::Turn turn(
        address, header,
        2 * std::clamp(options().run_limit, std::chrono::milliseconds(1000), forever));
    try {
      turn.await(std::min(options().budget, forever) + std::min(address.timeout, forever), [&] {
        if (address.while_waiting) address.while_waiting();
        show(waiting);
      });
      const proto::Decision made =
          client::tune::Search(address, question.candidates(),
                               question.anchor().artifact.kernels().front(), call, turn, progress)
              .run();
      const Question now(subject_, connections_->get(), context, call.problem.key);
      if (now.header().anchor != header.anchor) return std::nullopt;
      proto::StoredDecision stored = turn.decide(made);
      searched = static_cast<Origin>(stored.origin) == Origin::compiled;
      const proto::Decision standing = proto::decode_decision(stored.decision);
      if (const proto::Trial* winner = proto::winner_of(standing)) {
        progress.best = proto::show_config(standing, *winner);
        progress.microseconds = winner->microseconds;
        progress.seconds = made.seconds;
      }
      show(done);
      return stored;
    } catch (const client::tune::Overtaken& other) {
      if (progress.stage == searching) show(waiting);
      return other.decision;
    } catch (...) {
      if (progress.stage == searching) show(failed);
      throw;
    }
  }

  const client::tune::Subject subject_;
  const client::tune::SharedConnections connections_;
  client::PerProcess<Own> own_;
};

Tuner client::tune::make_tuner(const Address& address, SharedConnections connections,
                               const Request& request, const Space& space,
                               const TuneOptions& options) {
  if (options.budget.count() < 0 || options.run_limit.count() <= 0 ||
      !(options.tolerance.value_or(0) >= 0)) {
    throw Error(ErrorCode::invalid_argument,
                "A tuner's budget and tolerance cannot be negative, and its run limit must be "
                "positive.");
  }
  // A malformed space is refused now, and not at some later launch.
  if (detail::Access::state(request.source)->spec || has_parameters(space))
    std::ignore = Candidates(request, space, {});
  Subject subject{.address = address, .request = request, .space = space, .options = options};
  // Its files are read for each new key, wherever the process has moved by then.
  if (request.working_folder.empty()) subject.request.working_folder = real_path(".").value_or("");
  subject.address.timeout = request.timeout.value_or(address.timeout);
  return detail::Access::make<Tuner>(
      std::make_shared<detail::Access::State<Tuner>>(std::move(subject), std::move(connections)));
}

const Tuned& Tuner::decide(const Problem& problem, CUstream_st* stream,
                           const void* const* arguments, const detail::Argument* types,
                           std::optional<std::size_t> count) const {
  require_grid(problem);
  if (const Tuned* known = state_->loaded(problem.key)) return *known;
  const client::tune::Call call{problem, stream, arguments, state_->options()};
  return *state_->decide(problem.key, &call, [&](const KernelInfo& kernel) {
    if (count || arguments == nullptr) {
      client::cuda::check_arguments(kernel, client::cuda::parameters_of(kernel),
                                    {types, count.value_or(0)});
    }
  });
}

const Tuned* Tuner::find(const std::vector<Value>& key) const {
  const Tuned* known = state_->loaded(key);
  return known != nullptr ? known : state_->decide(key, nullptr, {});
}

bool Tuner::has_work(const Problem& problem) const {
  require_grid(problem);
  const auto has_bytes = [](const Output& output) { return output.bytes > 0; };
  return (problem.outputs.empty() || std::ranges::any_of(problem.outputs, has_bytes)) &&
         state_->has_blocks(problem);
}

const Tuned* Tuner::loaded(const std::vector<Value>& key) const {
  return state_->loaded(key);
}

Tuned Tuner::first() const {
  return state_->first();
}

}  // namespace kiln
