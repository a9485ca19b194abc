#pragma once

#include <numeric>
#include <vector>

#include <kiln/kiln.hpp>

#include "tests/fake_driver/libcuda/kernels.hpp"
#include "tests/fake_driver/libcuda/machine.hpp"

/// A tunable kernel whose speed and faults the fake driver reads from its name.
namespace kiln::test {

inline const std::string candidate_source = R"(
template <int Nanoseconds, int Act> __global__ void candidate(const float* in, float* out, int n) {}
struct Arguments { const float* in; float* out; int n; };
template <int Nanoseconds, int Act> __global__ void indirect(Arguments arguments) {}
)";

inline Request candidate_request(Source source = Source::text(candidate_source, "k.cu")) {
  return {.source = std::move(source), .kernels = {"candidate<${NS}, ${ACT}>"}};
}

/// `nanoseconds` may be text that does not compile.
inline Config candidate(Value nanoseconds, fake::Act act = fake::Act::right) {
  return {{"NS", std::move(nanoseconds)}, {"ACT", static_cast<int>(act)}};
}

inline Space space_of(std::vector<Config> configs) {
  return {.block = "64", .configs = std::move(configs)};
}

inline float* on_device(std::vector<float>& values) {
  return reinterpret_cast<float*>(fake::on_device(values.data()));  // NOLINT(*-no-int-to-ptr)
}

/// The arguments of a candidate, in the fake device's memory.
struct CandidateData {
  CandidateData() { std::iota(in.begin(), in.end(), 0.0F); }

  Problem problem(std::vector<Value> key = {}) {
    return {.key = std::move(key),
            .grid = [](const Config& /*config*/) { return 2; },
            .outputs = {{on_device(out), n}}};
  }

  const Tuned& tune(const Tuner& tuner, const Problem& asked) {
    return tuner.tune(asked, on_device(in), on_device(out), n);
  }
  const Tuned& tune(const Tuner& tuner) { return tune(tuner, problem()); }

  int n = 100;
  std::vector<float> in = std::vector<float>(100);
  std::vector<float> out = std::vector<float>(101, -7.0F);  // The last is a neighbour's.
};

}  // namespace kiln::test
