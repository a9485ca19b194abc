// Which device, target and toolchain a request gets.

#include <algorithm>

#include "base/text.hpp"
#include "tests/fake_driver/fake_gpu.hpp"

namespace kiln::test {
namespace {

class Devices : public FakeGpuTest {
 protected:
  /// What a daemon with these FAKE_CUDA_* settings builds for a client that has no device.
  static Artifact detected(Words settings) {
    return Daemon({}, with_fake_driver(std::move(settings))).client().compile(request());
  }

  static std::string summary(const Artifact& artifact) {
    return concat(artifact.target(), " by ", artifact.toolchain());
  }
};

TEST_F(Devices, TheDaemonBuildsForItsFirstGpuWithAToolchainThatItsDriverLoads) {
  EXPECT_SAYS(summary(detected({"FAKE_CUDA_GPUS=90 61"})), "sm_90a by 13.");
  EXPECT_EQ(summary(detected({"FAKE_CUDA_GPUS=61"})), "sm_61 by 12.9");
  EXPECT_EQ(summary(detected({"FAKE_CUDA_GPUS=86", "FAKE_CUDA_VERSION=12040"})), "sm_86 by 12.9");
}

TEST_F(Devices, ACallerWithNoContextGetsTheFirstGpuThatItWouldSee) {
  const Daemon mixed({}, with_fake_driver({"FAKE_CUDA_GPUS=90 86"}));
  const auto with_visible = [&](const std::string& devices) {
    return run(mixed.command({"compile", "saxpy"}), {"CUDA_VISIBLE_DEVICES=" + devices});
  };
  EXPECT_SAYS(with_visible("1").out, "for sm_86");
  EXPECT_SAYS(with_visible("").err, "no GPU");
  EXPECT_SAYS(with_visible("0").out, "for sm_90a");
  const Words by_bus = {"CUDA_VISIBLE_DEVICES=0", "CUDA_DEVICE_ORDER=PCI_BUS_ID"};
  EXPECT_SAYS(run(mixed.command({"compile", "saxpy"}), by_bus).out, "for sm_86");
}

TEST_F(Devices, ADaemonWhoseDriverFailsSaysWhyAndServesNamedTargets) {
  for (const auto& [setting, reason] : {std::pair("FAKE_CUDA_GPUS=", "CUDA_ERROR_NO_DEVICE"),
                                        std::pair("FAKE_CUDA_INIT=803", "error 803"),
                                        std::pair("FAKE_CUDA_INIT=crash", "SIGSEGV")}) {
    const Daemon failing({}, with_fake_driver({"FAKE_CUDA_GPUS=90", setting}));
    EXPECT_ERROR(failing.client().compile(request()), no_device, "no GPU", reason, "--target");
    EXPECT_EQ(failing.client().compile(request_for("sm_80")).target(), "sm_80");
  }
}

TEST_F(Devices, CompilingNeverInitialisesCudaAndFollowsTheCallersDeviceOnceItHasOne) {
  EXPECT_EQ(client().compile(request()).target(), "sm_75");
  EXPECT_EQ(client().features().target, "sm_75");
  EXPECT_FALSE(client().list().kernels.empty());
  EXPECT_EQ(machine().count("cuInit"), 0);

  use_device(0);
  EXPECT_EQ(client().compile(request()).target(), "sm_90a");
  EXPECT_EQ(client().features().target, "sm_90a");
  EXPECT_EQ(client().compile(request_for("sm_120")).target(), "sm_120");
  EXPECT_EQ(machine().count("cuInit"), 1);
  EXPECT_EQ(machine().count("cuModuleLoadData"), 0);
}

// compute-sanitizer counts a failed driver call as an error in the caller's program.
TEST_F(Devices, TheFirstKernelDoesNotAskForTheDeviceOfAContextThatIsNotThere) {
  EXPECT_EQ(client().kernel(request()).artifact().target(), "sm_90a");
  const auto& calls = machine().calls;
  EXPECT_TRUE(std::ranges::find(calls, "cuCtxSetCurrent") <
              std::ranges::find(calls, "cuCtxGetDevice"));
}

TEST_F(Devices, EachGpuAndDriverGetsTheBestCodeThatItCanLoad) {
  struct Case {
    int gpu;
    int driver;
    std::string_view built;
    std::string_view note = {};
  };
  for (const Case& each : {Case{90, 13000, "sm_90a by 13."}, Case{90, 12020, "sm_90a by 12.9"},
                           Case{52, 12020, "sm_52 by 12.9"},
                           Case{129, 14000, "f by 13.", "Fake 129 (sm_129) gets sm_12"},
                           Case{150, 14000, "compute_", "PTX, which the driver compiles"},
                           Case{150, 12090, "compute_121 by 12.9", "A newer CUDA toolkit"}}) {
    SCOPED_TRACE(each.built);
    install({each.gpu}, each.driver);
    const Kernel kernel = client().kernel(request());
    EXPECT_SAYS(summary(kernel.artifact()), each.built);
    Words about_the_target = kernel.artifact().notes();
    std::erase_if(about_the_target,
                  [](const std::string& note) { return note.starts_with("Compiled again"); });
    const std::string notes = join(about_the_target, "\n");
    EXPECT_EQ(notes.empty(), each.note.empty()) << notes;
    EXPECT_SAYS(notes, each.note);
    kernel.launch({.grid = 1, .block = 1});
    EXPECT_EQ(machine().last_launch.function, kernel.function());
  }
}

TEST_F(Devices, WithNoCompilerEachGetsTheBestBundledCodeThatItAndItsDriverCanRun) {
  const TempDir dir;
  const auto make = [&](const char* name, const char* targets, const char* toolchain) {
    EXPECT_EQ(daemon()
                  .kiln({"warm", "saxpy", "--target", targets, "--toolchain", toolchain, "-o",
                         dir.path(name)})
                  .status,
              0);
    return "--bundle=" + dir.path(name);
  };
  const Daemon serving({make("new", "sm_80,sm_86,sm_90,sm_90a,sm_100f,compute_80", "13"),
                        make("old", "sm_80", "12.9"), "--no-compile", "--no-toolkit-search"},
                       {"KILN_TOOLKIT="});
  const auto served = [&](int gpu, int driver) {
    install({gpu}, driver);
    return serving.client().kernel("saxpy").artifact();
  };
  EXPECT_SAYS(summary(served(90, 13000)), "sm_90a by 13.");
  EXPECT_SAYS(summary(served(89, 13000)), "sm_86 by 13.");
  EXPECT_SAYS(summary(served(103, 13000)), "sm_100f by 13.");
  EXPECT_SAYS(summary(served(120, 14000)), "compute_80 by 13.");
  EXPECT_EQ(summary(served(86, 12040)), "sm_80 by 12.9");
  EXPECT_SAYS(served(89, 13000).notes().at(0), "gets code for sm_86");
  EXPECT_ERROR(served(90, 12040), not_found, "Fake 90 (sm_90)",
               "the driver, for CUDA 12.4, cannot load");
  EXPECT_ERROR(served(75, 13000), not_found, "the target is sm_75, not ");
}

TEST_F(Devices, CodeThatTheDeviceCannotRunIsRefusedBeforeAnyLoad) {
  install({86}, 12040);
  for (const char* target : {"sm_90a", "sm_89", "sm_75", "compute_90"}) {
    EXPECT_ERROR(client().kernel(request_for(target)), unsupported_target, target,
                 "cannot run on Fake 86 (sm_86)");
  }
  EXPECT_ERROR(Module(client().compile(request_for("sm_90a"))), unsupported_target, "sm_90a",
               "cannot run on Fake 86 (sm_86)");
  EXPECT_ERROR(client().load(request_for("compute_80")), unsupported_target, "supports CUDA 12.4",
               "Update the driver");

  // Compiled with no regard for this driver, since the target is spelled out.
  EXPECT_ERROR(Module(client().compile(request_for("sm_86"))), unsupported_target,
               "supports CUDA 12.4", "sm_86 code from NVRTC 13.");
  Request ptx = request_for("compute_80");
  ptx.toolchain = "12.9";
  EXPECT_ERROR(Module(client().compile(ptx)), unsupported_target, "supports CUDA 12.4",
               "compute_80 code from NVRTC 12.9");
  EXPECT_EQ(machine().count("cuModuleLoadData"), 0);

  install({35}, 12040);
  EXPECT_ERROR(client().kernel(request()), unsupported_target, "sm_35 is older than sm_50");
  install({});
  EXPECT_ERROR(client().kernel(request()), no_device, "find a GPU", "CUDA_ERROR_NO_DEVICE");
}

TEST_F(Devices, TwoGpusGetTheirOwnCubinsAndALaunchGoesToTheKernelsContext) {
  install({90, 61});
  const Kernel first = client().kernel(request());  // With no context, device 0's becomes current.
  CUctx_st* const second_context = use_device(1);
  const Kernel second = client().kernel(request());
  EXPECT_EQ(first.function()->module->capability, 90);
  EXPECT_EQ(second.function()->module->capability, 61);

  first.launch({.grid = 1, .block = 1});
  EXPECT_EQ(machine().last_launch.context->device, 0);
  EXPECT_ERROR(first.launch({.grid = -1, .block = 1}), invalid_launch, "grid");
  EXPECT_EQ(first.occupancy({.block = 1024}).blocks_per_multiprocessor, 2U);
  EXPECT_EQ(fake::context_stack(), std::vector{second_context});
  second.launch({.grid = 1, .block = 1});
  EXPECT_EQ(machine().last_launch.context, second_context);

  fake::context_stack().clear();  // As on a new thread.
  second.launch({.grid = 1, .block = 1});
  EXPECT_EQ(machine().last_launch.context, second_context);
  EXPECT_TRUE(fake::context_stack().empty());
}

}  // namespace
}  // namespace kiln::test
