// What the compiler writes: cubins, PTX, logs and nvcc's steps.

#include <elf.h>

#include <cstring>

#include "base/text.hpp"
#include "proto/values/compiler_log.hpp"
#include "proto/values/diagnostics.hpp"
#include "server/daemon/build/advice.hpp"
#include "server/worker/image/inspect.hpp"
#include "server/worker/image/line_table.hpp"
#include "server/worker/image/ptxas_log.hpp"
#include "server/worker/link/link_errors.hpp"
#include "server/worker/prune/prune.hpp"
#include "server/worker/tools/nvcc_kernel_names.hpp"
#include "server/worker/tools/nvcc_steps.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/raw_nvrtc.hpp"

namespace kiln::fuzz {
namespace {

constexpr std::string_view ptx_mark = "<ptx>";

bool cubins(std::string_view input) {
  auto [cubin, ptx] = halves(input, ptx_mark);
  accepts([&] { server::unescape_line_table(cubin, ptx); });
  accepts([&] { server::inspect({}, ptx); });
  const bool is_readable = accepts([&] { server::inspect(cubin, ptx); });
  accepts([&] {
    server::prune(cubin, ptx);
    server::inspect(cubin, ptx);
  });
  return is_readable;
}

Inputs cubin_seeds() {
  const std::string source = R"(
    namespace cuda { namespace __4 { __device__ int unused = 1, used = 2; __device__ int* pointer = &used; } }
    __device__ int own; __constant__ int constant = 3;
    __global__ void __launch_bounds__(64) k(int* p, double) { __shared__ int s; s = *cuda::__4::pointer + constant; own = s; })";
  Inputs seeds;
  for (const auto& [target, top, flag] : {std::tuple("sm_80", "", "-w"),
                                          {"sm_90a", "#line 1 \"\xc3\xa9.cu\"", "-lineinfo"},
                                          {"sm_120", "", "-w"}}) {
    const test::RawOutput output = test::raw_nvrtc_output(top + source, target, {flag});
    seeds.push_back(concat(output.cubin, ptx_mark, output.ptx));
  }
  return seeds;
}

// What a link reads of an input, of the linker's log and of a linked cubin.
bool objects(std::string_view input) {
  std::ignore = server::undefined_in(input);
  std::ignore = server::without_file_prefix(input);
  const server::ObjectKind kind = server::kind_of_object(input);
  const std::string fault = server::fault_of({"input", input, kind}, 90, 13000);
  require(fault.empty() || fault.starts_with("input is "), "a fault names its input");
  if (kind >= server::ObjectKind::fatbin) return fault.empty();
  if (kind == server::ObjectKind::ptx) return accepts([&] { server::symbols_in_ptx(input); });
  return accepts([&] {
    server::symbols_in_cubin(input);
    std::string cubin(input);
    server::prune_linked(cubin);
    server::inspect_linked(cubin, {});
  });
}

template <class... Records>
std::string bytes_of(const Records&... records) {
  return (std::string(reinterpret_cast<const char*>(&records), sizeof records) + ...);
}

// A fatbin, a host object that holds it, and an archive that holds that.
std::array<std::string, 3> container_seeds() {
  const std::string fatbin = bytes_of(std::array<std::uint32_t, 10>{
      0xba55ed50, 0x100001, /*bytes*/ 24, 0, /*kind*/ 2, 16, /*bytes*/ 8, 0, 1, 2});
  const std::string names("\0__nv_relfatbin", 16);
  const std::size_t start = sizeof(Elf64_Ehdr) + (2 * sizeof(Elf64_Shdr));
  Elf64_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_shoff = sizeof header;
  header.e_shnum = 2;
  const std::string object =
      bytes_of(header, Elf64_Shdr{0, SHT_STRTAB, 0, 0, start, names.size(), 0, 0, 0, 0},
               Elf64_Shdr{1, SHT_PROGBITS, 0, 0, start + names.size(), fatbin.size(), 0, 0, 0, 0}) +
      names + fatbin;
  return {fatbin, object,
          concat("!<arch>\n", std::string(48, ' '), object.size(), "       `\n", object)};
}

Inputs object_seeds() {
  const auto [fatbin, object, archive] = container_seeds();
  const test::RawOutput output = test::raw_nvrtc_output(R"(
    namespace cuda { namespace __4 { static __device__ int unused = 1; } }
    __device__ int own; __device__ __noinline__ int f(int x) { return atomicAdd(&own, x); }
    __device__ int (*pointer)(int) = f;
    __global__ void k(int* p) { *p = f(1) + pointer(2); })",
                                                        "sm_90a", {"-w", "-rdc=true"});
  return {output.cubin,
          output.ptx,
          fatbin,
          object,
          archive,
          test::compile_with_raw_nvrtc(
              "namespace cuda { namespace __4 { __device__ int unused; } } __global__ void k() {}",
              "sm_120", {"-w"})};
}

bool logs(std::string_view input) {
  const auto [raw, ptx] = halves(input, ptx_mark);
  const std::string log = proto::tidy_log(
      server::explain_ptxas(raw, ptx, [](const std::string& path) { return path; }));
  require(printable(log) == log, "a tidied log is printable");
  server::Job job;
  job.kernels = {"k<1>"};
  job.target = proto::Target::parse("sm_61");
  std::ignore = server::advice_for(log, job, {});
  std::ignore = proto::lacks_a_header(log);
  return !proto::diagnostics_in(log).empty();
}

Inputs log_seeds() {
  return {
      "@0/a.cu(3): error: no instance of overloaded function \"atomicAdd\" matches the argument "
      "list\n"
      "            argument types are: (double *, double)\n    atomicAdd(p, 1.0);\n    ^\n\n"
      "@0/b.h(1): warning #177-D: variable \"x\" was declared but never referenced\n"
      "__nv_name_map(2): error: Error in parsing name expression for lowered name lookup. Input "
      "name expression was: \" k < 1 > \"\n"
      "1 error detected in the compilation of \"@0/a.cu\".\n",
      "@0/a.cu:2: fatal error: torch/all.h: No such file or directory\ncompilation terminated.\n"
      "<kernel names>(1): error: cannot determine which instance of function \"k\" is intended\n",
      "ptxas application ptx input, line 4; error   : Feature 'redux' requires .target sm_80 or "
      "higher\n"
      "ptxas fatal   : Unresolved extern function '_Z1fv'\n"
      "<ptx>.extern .func _Z1fv();\n.entry k() {\n.loc 1 7 3, function_name $L, inlined_at 1 9 "
      "1\nredux;\ncall _Z1fv;\n}\n.file 1 \"@0/a.cu\"\n"};
}

bool nvcc_steps(std::string_view input) {
  server::NvccSteps steps;
  if (!accepts([&] { steps = server::NvccSteps::parse(input); })) return false;
  for (const server::Words* command : {&steps.preprocess, &steps.compile, &steps.assemble})
    require(command->size() >= 4 && command->end()[-2] == "-o", "a step ends with its output");
  std::ignore = steps.variable("PATH");
  return true;
}

Inputs nvcc_step_seeds() {
  return {R"(#$ _SPACE_=
#$ CICC_PATH=/my cuda/bin/../nvvm/bin
#$ INCLUDES="-I/my cuda/include"
nvcc warning : something
#$ "/usr/bin"/g++ -E -x c++ "-I/my cuda/include"   -include "cuda_runtime.h" "kiln.cu" -o "./kiln.ii"
#$ "$CICC_PATH/cicc" --orig_src_file_name "kiln.cu" -arch compute_75 "./kiln.ii" -o "./kiln.ptx"
#$ ptxas -arch=sm_75 -m64  "./kiln.ptx"  -o "./kiln.cubin"
)"};
}

bool symbols(std::string_view input) {
  std::string ptx(input);
  const std::vector<std::string> found = server::take_symbols(ptx, 2);
  require(found.size() == 2, "there is one symbol for each expression");
  require(ptx.size() <= input.size(), "nothing is added to the PTX");
  for (const std::string& symbol : found)
    require(symbol.empty() || input.find(" = ") != std::string_view::npos, "a symbol is a value");
  return !found[0].empty() && !found[1].empty();
}

Inputs symbol_seeds() {
  return {
      ".entry _Z1kIiEvv();\n.global .align 8 .u64 __nv_kiln_name_0_ = _Z1kIiEvv;\n"
      ".global .align 8 .u64 __nv_kiln_name_1_ = generic(v);\n.b64 __nv_kiln_name_1_\n"};
}

}  // namespace

std::vector<Target> output_targets() {
  return {{"cubins", cubins, cubin_seeds},
          {"objects", objects, object_seeds},
          {"logs", logs, log_seeds},
          {"nvcc_steps", nvcc_steps, nvcc_step_seeds},
          {"symbols", symbols, symbol_seeds}};
}

}  // namespace kiln::fuzz
