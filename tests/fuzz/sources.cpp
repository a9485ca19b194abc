// What Kiln itself reads in users' C++.

#include <algorithm>

#include "base/text.hpp"
#include "proto/source/lexer.hpp"
#include "proto/values/compiler_log.hpp"
#include "proto/worker/source_pack.hpp"
#include "server/daemon/snapshots/script.hpp"
#include "server/scan/host_definitions.hpp"
#include "server/scan/survey.hpp"
#include "server/worker/dialect/dialect.hpp"
#include "server/worker/dialect/supplied_names.hpp"
#include "server/worker/pause/splices.hpp"
#include "server/worker/signatures/declared_kernels.hpp"
#include "server/worker/signatures/kernel_declarations.hpp"
#include "server/worker/signatures/parameters.hpp"
#include "server/worker/signatures/variable_declarations.hpp"
#include "tests/fuzz/targets.hpp"

namespace kiln::fuzz {
namespace {

server::Task task_of(const std::string& main, const std::string& header) {
  const auto file = [](const std::string& text) {
    return proto::SourceEntry{std::make_shared<const proto::Contents>(text), ""};
  };
  server::Task task;
  task.sources.entries = {
      {"@0", {}}, {"@0/a.cu", file(main)}, {"@1", {}}, {"@1/b.h", file(header)}};
  task.sources.main = "@0/a.cu";
  task.sources.include_dirs = {"@1"};
  task.options = {"--define-macro=N=4"};
  return task;
}

void require_parts_of_one_text(const server::Task& task) {
  orders::OrderT order;
  order.options = task.options;
  proto::add_main_file(task.sources, order);
  const server::Script script(task, order, {}, {.shares_name = true, .opens_macros = true});
  const auto text_of = [](const orders::OrderT& stage) {
    return server::spliced(stage.source, stage).value_or("\r");
  };
  const std::string whole =
      text_of(script.order_to_end(orders::Stage::last, script.open_options()));
  require(whole != "\r", "the splices fit their source");
  for (const server::Cut& cut : script.cuts())
    require(whole.starts_with(text_of(script.order_up_to(cut))), "a part starts the whole text");
}

bool includes(std::string_view input) {
  const auto [main, header] = halves(input, "<header>");
  const server::Task task = task_of(main, header);
  const std::string& text = task.sources.main_contents().text();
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
  std::ignore = server::spells_the_clock(task.sources, task.options, task.names);
  require_parts_of_one_text(task);
  return !task.sources.main_contents().includes().empty();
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

bool guards(std::string_view input) {
  const auto [source, macro] = halves(input, "<macro>");
  const std::string text = proto::Contents(source).text();
  std::vector<std::string> options = {"--undefine-macro=__linux__"};
  if (macro.find_first_of("\n\r") == std::string::npos)
    options.push_back("--define-macro=" + macro);

  bool is_guarded = false;
  for (const bool is_wide : {false, true}) {
    orders::DialectT settings;
    settings.standard_headers = settings.host_flags = is_wide;
    if (is_wide) options.emplace_back("--std=c++20");
    server::Dialect dialect(settings, options, "@0/a.cu");
    std::vector<std::string> amended = options;
    dialect.add_options(amended);
    require(join(amended, " ").find('\n') == std::string::npos, "an option stays one line");

    const auto guarded = dialect.guarded("@0/a.cu", text);
    orders::OutputsT outputs;
    outputs.log = macro;
    outputs.succeeded = true;
    const std::string warned = dialect.stop_among_warnings(outputs, proto::tidy_log);
    require(warned.empty() == outputs.succeeded, "a warning that stops NVRTC fails its compile");
    require(outputs.log.size() <= macro.size(), "sifting a log adds nothing");
    if (!guarded) continue;
    is_guarded = true;
    require(std::ranges::count(*guarded, '\n') == std::ranges::count(text, '\n'), "no line moves");
    const std::string stop = dialect.stop_in("@0/a.cu:1: error: division by zero\n");
    require(printable(stop) == stop, "a stop is printable");
  }
  return is_guarded;
}

Inputs guard_seeds() {
  return {
      "#ifdef linux // \\ \n%:endif\n<macro>@0/a.cu(2): warning #193-D: zero used for undefined "
      "preprocessing identifier \"EOF\"\n  #if B\n      ^\n\nRemark: a\n@0/a.cu(3): warning "
      "#1097-D: unknown attribute \"gnu::packed\"\n",
      "#if defined(__GNUC__) && \\\n  __GNUC__ > 4 /* two\nlines */\n#elif __has_include(<a.h>)\n"
      "#endif\n#ifdef _OPENMP\n#endif\n#ifndef \\\n__VERSION__\n#endif\n<macro>G=__GNUC__",
      "#define P __attribute__((packed))\n#pragma pack(push, 1)\nstruct S { char c; int n : 3; "
      "} __attribute__((packed,\naligned(8)));\ntypedef int __align__(16) I;\nstruct T { "
      "[[no_unique_address]] E e; long double d; alignas(8) char c; };<macro>A(n)=__align__(n)",
      "auto a = \"\xc3\xa9\" u8\"\\u00e9\"; auto b = R\"x(\xe6\xa0\xb8\n)x\"; int c = "
      "L'\xc3\xa9';\n#define S \"\xc3\xa9\"\n#if '\xc3\xa9'\n#endif\n<macro>T=\"\xc3\xa9\""};
}

bool supplied_names(std::string_view input) {
  const auto [source, log] = halves(input, "<log>");
  const auto [main, header] = halves(source, "<header>");
  orders::DialectT dialect;
  const std::string note = server::amend_names(dialect, task_of(main, header).sources,
                                               std::vector{std::string(header)}, log);
  require(note.empty() || !dialect.supplied.empty() || dialect.host_integers,
          "a note tells of a change");
  require(dialect.supplied.empty() || dialect.supplied.ends_with('\n'), "whole lines are supplied");
  return !note.empty();
}

Inputs supplied_name_seeds() {
  return {
      "#include \"b.h\"\nuint32_t a; int64_t b = std::min(1, 2);<header>typedef char uint8_t; "
      "ushort c;<log>@0/a.cu:2: error: identifier \"uint32_t\" is undefined\n"
      "@0/a.cu:2: error: namespace \"std\" has no member \"min\"\n"
      "@1/b.h:1: error: identifier \"ushort\" is undefined\n",
      "const double M_PI = 3;\nenum { M_E, INT_MAX };\n#define M_SQRT2 1\n"
      "<log>@0/a.cu:1: error: expected an identifier\n@0/a.cu:2: error: expected an identifier\n"};
}

bool surveys(std::string_view input) {
  const auto [main, header] = halves(input, "<header>");
  const proto::SourceSet sources = task_of(main, header).sources;
  const std::vector<std::string> folders =
      server::folders_that_know_nvrtc(sources, std::vector<std::string>{"@0/a.cu", "@1/b.h"});
  require(folders.empty() != server::knows_nvrtc(proto::Contents(header).text()),
          "a folder knows NVRTC if its file does");
  const std::string construct = server::plain_host_code(sources);
  require(construct.empty() || construct.starts_with("@0/a.cu:"), "host code has a place");
  const std::string definition = server::host_definition(sources);
  require(definition.empty() || definition.starts_with("@0/a.cu:"), "a definition has a place");
  return server::includes_a_standard_header(sources) || !construct.empty() || !folders.empty();
}

Inputs survey_seeds() {
  return {"#if 0\nint main() {}\n#endif\nS operator<<<int>(S); void f() { k<<<1, 1>>>(); }",
          "/* int main() */ void f() { a.cudaMalloc(); cudaMalloc(&p, 1); }",
          "#include <cstdint>\n<header># if A && \\\n defined(__CUDACC_RTC__)\n#endif\n"};
}

bool declarations(std::string_view input) {
  const auto [main, header] = halves(input, "<header>");
  const server::Task task = task_of(main, header);
  const server::TokenizedFile file(task.sources.main_contents().text());
  for (const server::KernelDeclaration& kernel : server::kernel_declarations(file))
    require(!kernel.name.empty(), "a kernel has a name");

  std::ignore = server::seems_to_declare_variables(task.sources.entries);

  std::vector<KernelInfo> kernels(3);
  for (std::size_t count = 0; KernelInfo & kernel : kernels) {
    kernel.symbol = "k";
    kernel.parameter_sizes.assign(++count, 8);
  }
  server::describe_parameters(
      kernels, server::declared_parameters(task.sources.entries, task.options, true));
  for (const KernelInfo& kernel : kernels) {
    for (const auto* facts : {&kernel.parameter_types, &kernel.parameter_names})
      require(facts->empty() || facts->size() == kernel.parameter_sizes.size(),
              "there is one fact for each parameter, or none");
  }
  return !server::declared_kernels(task.sources).empty();
}

Inputs declaration_seeds() {
  return {
      "extern \"C\" __global__ void __launch_bounds__(64) k(float* const p, const size_t n[], "
      "long m = 1) {}<header>typedef int size_t;",
      "namespace a::b { template <class T> __global__ void k(T*, int (*f)(int)); template <> "
      "__global__ void k<int>(int*, int (*)(int)) {} }",
      "#define G extern \"C\" __global__\nG void k(double d);\n__global__ void l(\n#if A\nlong\n"
      "#endif\nint a) {}<header>#define K(n) __global__ void n() {}\nK(m)"};
}

}  // namespace

std::vector<Target> source_targets() {
  return {{"includes", includes, include_seeds},
          {"guards", guards, guard_seeds},
          {"supplied_names", supplied_names, supplied_name_seeds},
          {"surveys", surveys, survey_seeds},
          {"declarations", declarations, declaration_seeds}};
}

}  // namespace kiln::fuzz
