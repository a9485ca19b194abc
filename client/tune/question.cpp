#include "client/tune/question.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "client/core/access.hpp"
#include "client/core/artifact.hpp"
#include "client/core/source.hpp"

namespace kiln::client::tune {
namespace {

// "gemm.cu:gemm", or a library kernel's name.
std::string label_of(const Request& request, const Artifact& anchor) {
  const auto& source = *detail::Access::state(request.source);
  if (!source.spec) return printable(source.library_name);
  const std::string& name = anchor.kernels().front().name;
  return printable(concat(file_name_of(source.spec->main), ':', name.substr(0, name.find('<'))));
}

bool depends_on_features(const Space& space) {
  const std::string expressions =
      concat(join(space.restrictions, " "), space.block, space.shared_bytes);
  return !space.cluster.empty() || expressions.find("KILN_HAS_") != std::string::npos;
}

std::string text_of(const std::vector<Value>& key) {
  std::vector<std::string> words;
  for (const Value& value : key) {
    replace_all(words.emplace_back(value.text()), "\\", "\\\\");
    replace_all(words.back(), ",", "\\,");
  }
  return join(words, ", ");
}

}  // namespace

bool has_parameters(const Space& space) {
  return !space.parameters.empty() || !space.configs.empty();
}

Question::Question(const Subject& subject, ConnectionPool& connections,
                   const cuda::Context& context, const std::vector<Value>& key)
    : subject_(subject),
      connections_(connections),
      compiles_(subject.address, connections, context.device),
      candidates_(find_candidates(context.device)),
      anchor_(find_anchor()) {
  if (anchor_.artifact.kernels().size() != 1) {
    throw Error(ErrorCode::invalid_argument,
                concat("The request gives ", anchor_.artifact.kernels().size(),
                       " kernels, and a tuner needs one. Name it."));
  }
  const TuneOptions& options = subject.options;
  header_.anchor = anchor_.artifact.key();
  header_.space = concat(candidates_.text(), options.cold_cache ? "" : "warm cache\n");
  if (options.tolerance) {
    std::array<char, 32> digits{};
    std::to_chars(digits.begin(), digits.end() - 1, *options.tolerance);
    header_.space += concat("tolerance: ", digits.data(), '\n');
  }
  if (const auto& [block, cluster, shared_bytes] = anchor_.artifact.launch_defaults();
      block.given() || cluster.given() || shared_bytes != 0) {
    header_.space += concat("launch: ", block.x, ' ', block.y, ' ', block.z, ' ', cluster.x, ' ',
                            cluster.y, ' ', cluster.z, ' ', shared_bytes, '\n');
  }
  header_.gpu = concat(context.device.name, ", ", context.multiprocessors, " SMs");
  header_.problem = text_of(key);
  header_.kernel = label_of(subject.request, anchor_.artifact);
  header_.names = candidates_.names();
}

proto::Body Question::ask(const proto::Body& request) {
  return connections_.ask(subject_.address, request, subject_.address.timeout);
}

Candidates Question::find_candidates(const proto::Device& device) {
  Request request = subject_.request;
  if (has_parameters(subject_.space) && !depends_on_features(subject_.space))
    return {request, subject_.space, {}};
  proto::TargetRequest target = target_of(request, device);
  if (target.toolchain.find("${") != std::string::npos) target.toolchain.clear();
  const auto features = proto::expect<TargetFeatures>(ask(proto::FeaturesRequest{target}));
  if (has_parameters(subject_.space)) return {request, subject_.space, features};

  proto::TuneRequest describe;
  describe.action = proto::TuneAction::describe;
  describe.name = detail::Access::state(request.source)->library_name;
  const auto declared = proto::expect<proto::TuneReply>(ask(describe)).space;
  if (!declared) {
    throw Error(ErrorCode::invalid_argument,
                concat("The manifest of ", describe.name, " has no `tune`, so give a space."));
  }
  Space space = subject_.space;
  space.restrictions.insert(space.restrictions.begin(), declared->restrictions.begin(),
                            declared->restrictions.end());
  if (space.block.empty()) space.block = declared->block;
  if (space.cluster.empty()) space.cluster = declared->cluster;
  if (space.shared_bytes.empty()) space.shared_bytes = declared->shared_bytes;
  for (const auto& parameter : declared->parameters) {
    space.parameters.push_back(
        {parameter->name, {parameter->values.begin(), parameter->values.end()}});
    // The entry needs it even if a flag names it too.
    request.defines.push_back(concat(parameter->name, "=${", parameter->name, '}'));
  }
  request.flags.insert(request.flags.begin(), declared->flags.begin(), declared->flags.end());
  if (request.compiler.empty()) request.compiler = declared->compiler;
  return {request, space, features};
}

// An error in the source itself fails them all, so only the first few are tried.
Question::Compiled Question::find_anchor() {
  constexpr std::size_t max_failures = 32;
  std::vector<Row> rows = candidates_.rows(1);
  std::map<std::size_t, Compiles::Result> results;
  std::size_t offered = 0;
  const auto next = [&]() -> std::optional<Compiles::Numbered> {
    if (offered == rows.size()) return std::nullopt;
    const Row& row = rows[offered];
    return Compiles::Numbered{offered++, candidates_.request(row)};
  };
  const auto keep = [&](std::size_t place, Compiles::Result result) {
    results.emplace(place, std::move(result));
  };
  for (std::size_t most = 1; most <= max_failures; most *= 2) {
    if (most > 1) rows = candidates_.rows(most);
    compiles_.run(most, next, keep, Compiles::Recorded::yes);
    for (const auto& [place, result] : results) {
      if (const auto* artifact = std::get_if<Artifact>(&result)) return {rows[place], *artifact};
      // Another process may get further, and would then have another anchor.
      const auto& error = std::get<Error>(result);
      if (error.code() == ErrorCode::limit_exceeded || error.code() == ErrorCode::worker_crashed)
        throw Error(error);
    }
  }
  throw Error(std::get<Error>(results.at(0)));
}

std::optional<proto::StoredDecision> Question::look_up() {
  proto::TuneRequest request;
  request.action = proto::TuneAction::find;
  request.decision = proto::encode_decision(header_);
  const auto reply = proto::expect<proto::TuneReply>(ask(request));
  return reply.decisions.empty() ? std::nullopt : std::optional(*reply.decisions.front());
}

std::optional<Question::Compiled> Question::accept(const proto::Decision& decision) {
  constexpr std::size_t max_revisions = 16;
  const proto::Trial* winner = proto::winner_of(decision);
  const auto row = winner != nullptr ? candidates_.row_of(winner->values) : std::nullopt;
  if (!row) throw Error(ErrorCode::protocol, "The stored decision's winner is not in the space.");
  std::uint64_t code = 0;  // If it no longer compiles.
  try {
    const Artifact artifact =
        *row == anchor_.row ? anchor_.artifact
                            : compiles_.one(candidates_.request(*row), Compiles::Recorded::yes);
    code = fnv1a(artifact.code());
    if (code == decision.code || detail::Access::state(artifact)->uncacheable)
      return Compiled{*row, artifact};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::compile_failed) throw;
  }

  header_.revision += concat(code, ' ');
  if (std::cmp_greater(std::ranges::count(header_.revision, ' '), max_revisions)) {
    throw Error(
        ErrorCode::limit_exceeded,
        concat("The code of each winner of ", header_.kernel,
               " has changed since it was timed. Run `kiln tune clear ", header_.kernel, "`."));
  }
  return std::nullopt;
}

}  // namespace kiln::client::tune
