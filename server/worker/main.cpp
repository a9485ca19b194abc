#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "proto/worker/channel.hpp"
#include "server/worker/fork_server.hpp"
#include "server/worker/pause/paging.hpp"
#include "server/worker/self_test.hpp"
#include "server/worker/serve_link.hpp"
#include "server/worker/serve_order.hpp"
#include "server/worker/tools/detect_devices.hpp"
#include "server/worker/tools/nvcc_description.hpp"

namespace kiln::server {
namespace {

void answer(const std::string& bytes) {
  proto::send_all(STDOUT_FILENO, bytes);
  ::shutdown(STDOUT_FILENO, SHUT_WR);
}

// A linker that does not load leaves the compiler usable.
std::optional<NvJitLink> open_linker(const std::string& library, orders::CompilerT& compiler) try {
  NvJitLink linker(library);
  compiler.linker_version = linker.version();
  compiler.linker_id = build_id_of(linker.library());
  return linker;
} catch (const Error& error) {
  compiler.linker_problem = error.what();
  return std::nullopt;
}

void serve_links(const std::string& library) {
  refuse_outsize_pages();
  orders::CompilerT compiler;
  const std::optional<NvJitLink> linker = open_linker(library, compiler);
  compiler.problem = compiler.linker_problem;
  if (::chdir("/") != 0) throw system_error("Cannot leave the working folder");
  answer(proto::pack(compiler));
  if (linker) run_fork_server(std::bind_front(serve_link, std::cref(*linker)), STDIN_FILENO);
}

// `linker` is to be described too, unless it is empty.
void open_compiler(const std::string& library, const std::string& builtins,
                   const std::string& linker, bool serve) {
  std::optional<Nvrtc> nvrtc;
  orders::CompilerT compiler;
  try {
    if (::chdir("/") != 0) throw system_error("Cannot leave the working folder");
    refuse_outsize_pages();
    nvrtc.emplace(library, builtins);
    compiler.version = nvrtc->version();
    compiler.build = concat(build_id_of(nvrtc->library()), '+', build_id_of(nvrtc->builtins()));
    if (serve) test_nvrtc(*nvrtc, compiler);
    compiler.capabilities = nvrtc->capabilities();
    if (!linker.empty()) open_linker(linker, compiler);
  } catch (const Error& error) {
    compiler.problem = error.what();
    nvrtc.reset();
  }
  answer(proto::pack(compiler));
  if (serve && nvrtc)
    run_fork_server(std::bind_front(serve_orders, std::cref(*nvrtc)), STDIN_FILENO);
}

int run(const std::vector<std::string>& arguments) {
  if (!arguments.empty() && arguments[0] == "devices") {
    if (arguments.size() > 1 && !arguments[1].empty())
      ::setenv("CUDA_DEVICE_ORDER", arguments[1].c_str(), 1);
    if (arguments.size() > 2) ::setenv("CUDA_VISIBLE_DEVICES", arguments[2].c_str(), 1);
    answer(proto::pack(detect_devices()));
  } else if (arguments.size() == 3 && arguments[0] == "nvcc") {
    answer(proto::pack(describe_nvcc(arguments[1], arguments[2])));
  } else if (arguments.size() == 4 && arguments[0] == "describe") {
    open_compiler(arguments[1], arguments[2], arguments[3], false);
  } else if (arguments.size() == 3 && arguments[0] == "serve") {
    open_compiler(arguments[1], arguments[2], "", true);
  } else if (arguments.size() == 2 && arguments[0] == "link") {
    serve_links(arguments[1]);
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
