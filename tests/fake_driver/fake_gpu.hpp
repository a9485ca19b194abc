#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include <kiln/kiln.hpp>

#include "base/process.hpp"
#include "tests/fake_driver/libcuda/machine.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {

using fake::machine;

/// The environment of a daemon that sees the fake driver, with the FAKE_CUDA_* of `settings`.
inline Words with_fake_driver(Words settings) {
  const std::string others = environment("LD_LIBRARY_PATH");
  settings.push_back("LD_LIBRARY_PATH=" + built("tests/fake_driver/libcuda") +
                     (others.empty() ? "" : ":" + others));
  settings.emplace_back("CUDA_VISIBLE_DEVICES=all");
  return settings;
}

/// Each test starts with one sm_90 GPU, and CUDA not yet initialised. The daemon, which they share,
/// sees an sm_75, so its choice is never mistaken for the client's.
class FakeGpuTest : public ::testing::Test {
 protected:
  FakeGpuTest() {
    ::unsetenv("CUDA_VISIBLE_DEVICES");
    install({90});
  }

  void TearDown() override { end_client_and_graphs(); }

  /// Replaces the machine. No kernel of the old one may be left.
  void install(std::vector<int> gpus, int version = 13000) {
    end_client_and_graphs();
    machine() = {.gpus = std::move(gpus), .version = version};
    fake::context_stack().clear();
  }

  /// As cudaSetDevice.
  static CUcontext use_device(int device) {
    CUcontext context = nullptr;
    EXPECT_EQ(cuInit(0), CUDA_SUCCESS);
    EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, device), CUDA_SUCCESS);
    EXPECT_EQ(cuCtxSetCurrent(context), CUDA_SUCCESS);
    return context;
  }

  static const Daemon& daemon() {
    static const Daemon shared({}, with_fake_driver({"FAKE_CUDA_GPUS=75"}));
    return shared;
  }

  const Client& client() {
    if (!client_) client_ = daemon().client();
    return *client_;
  }

  /// A kernel that takes no argument, unless `code` gives another.
  static Request request(const std::string& code = "__global__ void idle() {}") {
    return {.source = Source::text(code)};
  }

  static Request request_for(std::string target, std::vector<std::string> without = {}) {
    Request made = request();
    made.target = std::move(target);
    made.without = std::move(without);
    return made;
  }

 private:
  // The graphs go first, since a client's end releases what they leave.
  void end_client_and_graphs() {
    while (!machine().graphs.empty()) machine().destroy_graph(machine().graphs.begin()->first);
    client_.reset();
  }

  std::optional<Client> client_;
};

}  // namespace kiln::test
