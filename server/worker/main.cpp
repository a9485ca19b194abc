#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/sandbox_support.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "proto/worker/channel.hpp"
#include "server/worker/fork_server.hpp"
#include "server/worker/pause/paging.hpp"
#include "server/worker/self_test.hpp"
#include "server/worker/tools/detect_devices.hpp"
#include "server/worker/tools/nvcc_description.hpp"

namespace kiln::server {
namespace {

void answer(const std::string& bytes) {
  proto::send_all(STDOUT_FILENO, bytes);
  ::shutdown(STDOUT_FILENO, SHUT_WR);
}

void open_compiler(const std::string& library, const std::string& builtins, std::string_view mode) {
  const bool serve = mode != "describe";
  std::optional<Nvrtc> nvrtc;
  orders::CompilerT compiler;
  try {
    if (::chdir("/") != 0) throw system_error("Cannot leave the working folder");
    refuse_outsize_pages();
    nvrtc.emplace(library, builtins);
    if (serve) test_nvrtc(*nvrtc, compiler);
    compiler.version = nvrtc->version();
    compiler.build_id = build_id_of(nvrtc->library());
    compiler.builtins_id = build_id_of(nvrtc->builtins());
    compiler.capabilities = nvrtc->capabilities();
    compiler.confines = can_confine();
  } catch (const Error& error) {
    compiler.problem = error.what();
    nvrtc.reset();
  }
  answer(proto::pack(compiler));
  if (serve && nvrtc) run_fork_server(*nvrtc, STDIN_FILENO);
}

int run(const std::vector<std::string>& arguments) {
  if (!arguments.empty() && arguments[0] == "devices") {
    if (arguments.size() > 1 && !arguments[1].empty())
      ::setenv("CUDA_DEVICE_ORDER", arguments[1].c_str(), 1);
    if (arguments.size() > 2) ::setenv("CUDA_VISIBLE_DEVICES", arguments[2].c_str(), 1);
    answer(proto::pack(detect_devices()));
  } else if (arguments.size() == 3 && arguments[0] == "nvcc") {
    answer(proto::pack(describe_nvcc(arguments[1], arguments[2])));
  } else if (arguments.size() == 3 && matches_any(arguments[0], "describe serve")) {
    open_compiler(arguments[1], arguments[2], arguments[0]);
  } else {
    std::fputs("kiln-worker is started by kilnd. Use kiln or kilnd instead.\n", stderr);
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace kiln::server

int main(int argc, char** argv) try {
  return kiln::server::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "kiln-worker: %s\n", error.what());
  return 1;
}
