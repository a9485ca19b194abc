#pragma once

#include "tests/fake_driver/candidates.hpp"
#include "tests/fake_driver/fake_gpu.hpp"

namespace kiln::test {

class Searches : public FakeGpuTest {
 protected:
  // The tests share a daemon, and so must not share decisions or faults.
  static Request own_request() {
    const std::string name = ::testing::UnitTest::GetInstance()->current_test_info()->name();
    return candidate_request(Source::text("// " + name + candidate_source, "k.cu"));
  }

  Tuner tuner_of(std::vector<Config> configs, const TuneOptions& options = {}) {
    return client().autotune(own_request(), space_of(std::move(configs)), options);
  }

  // For another form of the candidate.
  Tuner tuner_of(const std::string& name, const std::string& parameters,
                 std::vector<Config> configs, const std::string& types = {}) {
    const std::string head = types + "template <int Nanoseconds, int Act> __global__ void ";
    return client().autotune({.source = Source::text(head + name + parameters + " {}"),
                              .kernels = {name + "<${NS}, ${ACT}>"}},
                             space_of(std::move(configs)));
  }

  static Words outcomes_of(const Tuned& tuned) {
    Words outcomes;
    for (const Trial& trial : tuned.trials) outcomes.emplace_back(to_string(trial.outcome));
    return outcomes;
  }

  CandidateData data;
};

}  // namespace kiln::test
