// What users write: sources, targets, flags and manifests.

#include <algorithm>

#include "proto/quantity.hpp"
#include "proto/source/lexer.hpp"
#include "proto/text.hpp"
#include "server/adapt/adapt.hpp"
#include "server/compile/header_plan.hpp"
#include "server/compile/prefix.hpp"
#include "server/resolve/host_flags.hpp"
#include "server/resolve/manifest.hpp"
#include "server/resolve/options.hpp"
#include "server/shared/settings.hpp"
#include "server/worker/declared_kernels.hpp"
#include "server/worker/parameters.hpp"
#include "tests/fuzz/targets.hpp"

namespace kiln::fuzz {
namespace {

server::Job job_of(const std::string& main, const std::string& header) {
  const auto file = [](const std::string& text) {
    return proto::SourceEntry{std::make_shared<const proto::Contents>(text), ""};
  };
  server::Job job;
  job.sources.entries = {{"@0", {}}, {"@0/a.cu", file(main)}, {"@0/b.h", file(header)}};
  job.sources.main = "@0/a.cu";
  job.options = {"--define-macro=N=4"};
  return job;
}

bool includes(std::string_view input) {
  const auto [main, header] = halves(input, "<header>");
  const server::Job job = job_of(main, header);
  const std::string& text = job.sources.main_contents().text();
  require(text.find('\r') == std::string::npos, "every line ends in LF");

  const auto last_chance = proto::last_chance_of("include", text);
  proto::Lexer lexer(text);
  for (proto::Token token = lexer.next(); token.kind != proto::Token::Kind::end;
       token = lexer.next()) {
    require(!token.raw.empty(), "the lexer moves on");
    if (token.kind != proto::Token::Kind::identifier || !token.is("include")) continue;
    require(last_chance && token.raw.data() <= text.data() + *last_chance,
            "the quick scan misses no include");
  }
  std::ignore = server::MacroUse::of(job);
  for (const server::HeaderPlan& plan : server::plans_for(job, {})) {
    require(plan.bytes <= text.size(), "a prefix lies in its source");
    std::ignore = plan.resumption({});
  }
  return !job.sources.main_contents().includes().empty();
}

Inputs include_seeds() {
  using namespace std::string_literals;
  return {
      "#define T 4\n#include \"b.h\"\n#if __has_include(<c.h>)\n# include_next <c.h>\n#endif\nint "
      "x = __TIME__;<header>#pragma once\nint n = N;",
      "\xef\xbb\xbf/* #include <no> */ #inc\\\r\nlude <a/b.h> // x\rauto s = R\"x(\n#include "
      "<no>)x\"; int n = 1'000;",
      "\xff\xfe#\0i\0n\0c\0l\0u\0d\0e\0<\0\x3d\xd8\x00\xde>\0"s};
}

bool host_code(std::string_view input) {
  const auto [source, log] = halves(input, "<log>");
  const auto [main, header] = halves(source, "<header>");
  server::Job job = job_of(main, header);
  std::ignore = server::declared_kernels(job.sources);
  std::vector<KernelInfo> kernels(3);
  for (std::size_t count = 0; KernelInfo & kernel : kernels) {
    kernel.symbol = "k";
    kernel.parameter_sizes.assign(++count, 8);
  }
  server::describe_parameters(kernels, job.sources.entries, job.options);
  const auto lines = [&] { return std::ranges::count(job.sources.main_contents().text(), '\n'); };
  const auto before = lines();
  int round = 0;
  for (; round < 6; ++round) {
    auto adapted = server::adapt(job, log);
    if (!adapted) break;
    job = std::move(adapted->job);
    require(lines() >= before, "help takes no line away");
  }
  return round > 0;
}

Inputs host_code_seeds() {
  const std::string refusal =
      "<log>@0/a.cu:1: error: host variables are not allowed in JIT mode\n@0/a.cu:2: error: "
      "X\n@0/a.cu:3: error: X\n";
  return {
      "int n; template <class T> __global__ void k(T*, const size_t n[], long m = 1) {}\nint "
      "main() { k<<<1, 1>>>(p); auto* f = "
      "&k<float>; }" +
          refusal,
      "void g() {}\n#define M(n, ...) void n##_f() { g(#n, ##__VA_ARGS__); }\nM(a, 1, 2) M(b,)" +
          refusal,
      "int v;\nstruct S { int a; __host__ S() : a{1} {} virtual void v(X) { x(); }\n__device__ "
      "S(int) {} }; __device__ S* s;" +
          refusal,
      "namespace a::b { extern \"C\" { void f() try {} catch (...) {} __constant__ int c; } }\n#if "
      "A\nint wmain() {\n#else\nint main() {\n#endif\n}" +
          refusal,
      std::string(
          "#include <cstdint>\n#include <iostream>\n#include \"b.h\"\n<header>using namespace std; "
          "typeof(1) u = __builtin_expect(1, 0);"
          "<log>@0/a.cu:1: catastrophic error: cannot open source file \"cstdint\"\n@0/b.h:1: "
          "error: "
          "identifier \"uint\" is undefined\n")};
}

bool targets(std::string_view input) {
  bool any = accepts([&] { require(proto::parse_size(input) >= 0, "a size is not negative"); });
  any = accepts([&] { require(proto::parse_age(input) >= 0, "an age is not negative"); }) || any;
  any = accepts([&] { proto::cuda_version_name(proto::parse_cuda_version(input)); }) || any;
  any = accepts([&] {
          require(!server::ServerUrl::parse(input).shown().empty(), "a URL has a host");
        }) ||
        any;
  const std::string shown = proto::printable(input);
  require(proto::printable(shown) == shown, "what is printable stays as it is");

  proto::Target target;
  const auto [name, without] = halves(input, " ");
  if (!accepts([&] { target = proto::Target::parse(name); })) return any;
  require(proto::Target::parse(target.name()) == target, "a target's name names it");
  accepts([&] {
    proto::require_runs_on(target, {.capability = 90, .driver_version = 13000, .name = ""});
  });
  return accepts(
      [&] { std::ignore = proto::FeatureSet::of(target, proto::split(without, ' ')).names(); });
}

bool flags(std::string_view input) {
  std::vector<std::string> words = proto::split(input, '\0');
  accepts([&] { server::allowed_options(words, {}); });
  std::vector<std::string> options;
  const auto translate = [&] {
    const server::HostFlags host = server::take_host_flags(words);
    std::ignore = host.notes(host.only_target());
    options = server::allowed_options({}, words);
  };
  if (!accepts(translate)) return false;
  for (const std::string& option : options) {
    require(option.find_first_of("\n\r") == std::string::npos, "an option is one line");
    require(server::is_macro_option(option) || option.find_first_of("/. @") == std::string::npos,
            "only a macro can hold a path");
  }
  return true;
}

Inputs flag_seeds() {
  Inputs seeds = {
      "-O3 -arch=sm_90a -gencode arch=compute_80,code=sm_80 -std=c++17 --use_fast_math -Xcompiler "
      "-fPIC",
      "-DA=1,B -DT=pair<A,B> -U C --maxrregcount 64 -Xptxas=-v,-O2,-dlcm=ca -lineinfo -rdc=false",
      "-Xcudafe --diag_suppress=177 -Werror all-warnings --expt-relaxed-constexpr "
      "-ftemplate-depth=99 -lcublas"};
  for (std::string& seed : seeds) std::ranges::replace(seed, ' ', '\0');
  return seeds;
}

bool manifests(std::string_view input) {
  return accepts([&] { server::Manifest::parse(std::string(input), "kiln.yaml"); });
}

Inputs manifest_seeds() {
  return {
      "name: acme\nkernels:\n  k: &k\n    description: One\n    entry: k<${N}>\n    flags: [-w]\n"
      "    parameters: {N: {default: 1, values: [1, 2]}, M: 3}\n    launch: {block: [8, 8], "
      "cluster: 2, shared_bytes: 0}\n"
      "    variants:\n      - {name: a, requires: [clusters], source: a.cu}\n      - name: b\n  "
      "other: *k\n"};
}

}  // namespace

std::vector<Target> text_targets() {
  return {{"includes", includes, include_seeds},
          {"host_code", host_code, host_code_seeds},
          {"targets", targets,
           [] {
             return Inputs{"sm_90a clusters tma",      "compute_100f",  "1.5GiB", "30d", "12.9",
                           "redis://a:b%40@[::1]:7/2", "unix:///a?db=1"};
           }},
          {"flags", flags, flag_seeds},
          {"manifests", manifests, manifest_seeds}};
}

}  // namespace kiln::fuzz
