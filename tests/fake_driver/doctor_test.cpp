// `kiln doctor` on machines with GPUs.

#include "tests/fake_driver/fake_gpu.hpp"

namespace kiln::test {
namespace {

class DoctorWithGpus : public FakeGpuTest {
 protected:
  /// With these FAKE_CUDA_* settings. Its kernel sums 3 * i for i below 128, and the fake runs
  /// none.
  static std::string doctor(Words settings, int status, const Words& command) {
    settings.insert(settings.begin(), "FAKE_CUDA_STORES=24384");
    const Finished finished = run(command, with_fake_driver(std::move(settings)));
    EXPECT_EQ(finished.status, status) << finished.out << finished.err;
    return finished.out;
  }

  static std::string doctor(Words settings, int status) {
    return doctor(std::move(settings), status, daemon().command({"doctor"}));
  }
};

TEST_F(DoctorWithGpus, EachGpuGetsItsOwnTargetAndToolchainAndRunsTheKernel) {
  const std::string text = doctor({"FAKE_CUDA_GPUS=90 61"}, 0);
  EXPECT_SAYS(text, "for CUDA 13.0", "Fake 90 (sm_90) gets sm_90a from NVRTC 13.",
              "Fake 61 (sm_61) gets sm_61 from NVRTC 12.9", "run a kernel on GPU 0",
              "run a kernel on GPU 1", "Fake 75 (sm_75) gets sm_75",
              "Note: The daemon sees other GPUs", "No problems found");
  EXPECT_EQ(doctor({"FAKE_CUDA_GPUS=75"}, 0).find("other GPUs"), std::string::npos);

  EXPECT_SAYS(doctor({"FAKE_CUDA_GPUS=86", "FAKE_CUDA_VERSION=12040"}, 0,
                     daemon().command({"doctor", "--json"})),
              R"("driver": "12.4")", R"("target": "sm_86")", R"("toolchain": "12.9")",
              R"("ok": true)");
}

TEST_F(DoctorWithGpus, EachFaultOfAGpuOrItsDriverIsNamedWithARemedy) {
  EXPECT_SAYS(doctor({"FAKE_CUDA_GPUS=86", "FAKE_CUDA_VERSION=11080"}, 1), "gets no code",
              "supports CUDA 11.8", "Update the driver");
  EXPECT_SAYS(doctor({"FAKE_CUDA_GPUS=35 90"}, 1), "Problem: Fake 35 (sm_35) gets no code",
              "older than sm_50", "hide the GPU", "Passed          run a kernel on GPU 1");
  EXPECT_SAYS(doctor({"FAKE_CUDA_GPUS=90", "FAKE_CUDA_LAUNCH=2"}, 1), "FAILED",
              "Could not run a kernel on GPU 0", "CUDA_ERROR_OUT_OF_MEMORY", "nvidia-smi");
  EXPECT_SAYS(doctor({"FAKE_CUDA_GPUS=90", "FAKE_CUDA_STORES=0"}, 1), "gave 0 instead of 24384");
  EXPECT_SAYS(doctor({"FAKE_CUDA_GPUS=90", "FAKE_CUDA_INIT=803"}, 1),
              "Cannot start the NVIDIA driver", "803", "update the driver");
}

TEST_F(DoctorWithGpus, AGpuOnOneSideOnlyIsNoProblem) {
  EXPECT_SAYS(doctor({"FAKE_CUDA_GPUS="}, 0), "shows this process no GPU", "builds for Fake 75");
  const Daemon blind({}, with_fake_driver({"FAKE_CUDA_GPUS="}));
  EXPECT_SAYS(doctor({"FAKE_CUDA_GPUS=90"}, 0, blind.command({"doctor"})), "gets sm_90a",
              "run a kernel on GPU 0", "The daemon sees no GPU", "needs --target");
}

TEST_F(DoctorWithGpus, WithNoDaemonItStillListsTheGpus) {
  const TempDir dir;
  EXPECT_SAYS(doctor({"FAKE_CUDA_GPUS=90"}, 3,
                     {built("bin/kiln"), "doctor", "--socket", dir.path("socket"),
                      "--connect-timeout", "0.01"}),
              "for CUDA 13.0", "Fake 90 (sm_90)", "Remedy: Run `kilnd");
}

}  // namespace
}  // namespace kiln::test
