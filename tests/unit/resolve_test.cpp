#include <gtest/gtest.h>

#include <filesystem>

#include "base/text.hpp"
#include "server/daemon/resolve/options.hpp"
#include "server/daemon/resolve/resolver.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::server {
namespace {

using Names = std::vector<std::string>;
using Cases = std::vector<std::pair<std::string, std::string>>;

std::string allowed(std::string_view flags, const Names& defines = {}) {
  return join(allowed_options(defines, split(flags, ' ')), " ");
}

TEST(Options, ComeOutInOneSpelling) {
  for (const auto& [flags, expected] : Cases{
           {"-std=c++20 --std c++17 -lineinfo", "--std=c++20 --std=c++17 --generate-line-info"},
           {"-DA -D B=x=y -DF(x)=x -UC",
            "--define-macro=A --define-macro=B=x=y --define-macro=F(x)=x --undefine-macro=C"},
           {"-maxrregcount 32 -diag-suppress=177,550", "--maxrregcount=32 --diag-suppress=177,550"},
           {"-Xptxas -O2,-v -G",
            "--device-debug --ptxas-options=--opt-level=2 --ptxas-options=--verbose"},
           {"-DA,B=2 -UC,D",
            "--define-macro=A --define-macro=B=2 --undefine-macro=C --undefine-macro=D"},
           {"-DT=P<A,B> -DN=1,2 -DF(a,b)=a\\,b",
            "--define-macro=T=P<A,B> --define-macro=N=1,2 --define-macro=F(a,b)=a,b"},
           {"-res-usage -rdc=false", "--ptxas-options=--verbose"},
           {"-Xcudafe --diag_suppress=177,--diag_suppress=set_but_not_used",
            "-Xcudafe=--diag_suppress=177 -Xcudafe=--diag_suppress=set_but_not_used"},
           {"-Xptxas=-dlcm -Xptxas=cg", "--ptxas-options=--def-load-cache=cg"}}) {
    EXPECT_EQ(allowed(flags), expected);
  }
  EXPECT_EQ(allowed("-w", {"T=unsigned int"}), "--define-macro=T=unsigned int --disable-warnings");
}

TEST(Options, ForPrecompiledHeadersNeverReachTheCompiler) {
  EXPECT_EQ(allowed("-pch --create-pch=x --use-pch=x --pch-dir x -w"), "--disable-warnings");
}

TEST(Options, ThatTouchFilesAreRefused) {
  for (const char* flags : {"--pre-include=x.h", "-include x.h", "@x", "x.cu", "-", "-Gx"})
    EXPECT_ERROR(allowed(flags), invalid_argument, "not among the NVRTC options") << flags;
  for (const char* flags : {"-o,x", "--output-file=x", "x.ptx", "-v\t-ox"})
    EXPECT_ERROR(allowed(concat("-Xptxas ", flags)), invalid_argument, "not among the ptxas")
        << flags;
  for (const char* flags :
       {"-time=x", "--fdevice-time-trace=x", "-optf x", "-Xptxas -v,-optf,x",
        "-Xptxas --options-file=x", "-Xcudafe --error_output=x",
        "-Xcudafe --diag_suppress=1,--preinclude=x", "-Xcudafe --diag_suppress=1\t--list=x",
        "-Xcudafe --diag_suppress,--list=x", "-ftemplate-depth=1,x"})
    EXPECT_ERROR(allowed(flags), invalid_argument, "is refused") << flags;
}

TEST(Options, AreRefusedWithTheReason) {
  for (const auto& [flags, reason] :
       Cases{{"-rdc=true",
              "'-rdc=true' is refused: Kiln chooses when to make relocatable device code"},
             {"-dlto", "'-dlto' is refused: Kiln chooses when to make relocatable device code"},
             {"--relocatable-device-code true", "relocatable device code"},
             {"-arch=sm_90", "--target"},
             {"-Iinc", "include folder"},
             {"--include-path=inc", "include folder"},
             {"--use-fast-math", "Did you mean --use_fast_math?"},
             {"-std=c++98", "c++17"},
             {"-std", "c++17"},
             {"-G=1", "takes no value"},
             {"-maxrregcount=-1", "a number"},
             {"-Xptxas -O9", "0|1|2|3"},
             {"-D1A", "not a macro name"},
             {"-DA=1\n#error", "on one line"},
             {"-DKILN_HAS_TMA=1", "--without"},
             {"-UKILN_HAS_TMA", "--without"}}) {
    EXPECT_ERROR(allowed(flags), invalid_argument, reason) << flags;
  }
  for (const std::string& define : Names{"", "-rdc", "A B", "KILN_HAS_TMA", std::string("A=\0", 3)})
    EXPECT_ERROR(allowed("", {define}), invalid_argument, "refused") << define;
}

TEST(Manifests, NameTheFileLineAndKeyAtFault) {
  for (const auto& [text, expected] :
       Cases{{"name: a\nkernel: {}", "2: kernel: unknown key. Did you mean kernels?"},
             {"name: a\nname: b", "2: name: this key appears twice"},
             {"name: a:b", "1: name: 'a:b' is not a name"},
             {"- a", "1: expected `key: value` pairs"},
             {"name: a\nkernels: }", "2: this is not valid YAML"},
             {"kernels:\n  k:\n\tentry: k",
              "3: this is not valid YAML: end of map not found. Line 3 is indented with a tab"},
             {"name:\u00a0a\nkernels:\n  k:",
              "2: this is not valid YAML: illegal map value. Line 1 has a no-break space"},
             {"kernels:\n  k:\n    description:\n    entry:",
              "4: kernels.k.entry: expected a single value"},
             {"kernels:\n  ../k:", "2: kernels.../k: '../k' is not a name"},
             {"kernels: &a\n  k: *a", "2: kernels.k.k: unknown key"},
             {"name: " + std::string(100'000, '['), "1: this is not valid YAML"}}) {
    EXPECT_ERROR(Manifest::parse(text, "kiln.yaml"), invalid_argument, "kiln.yaml:" + expected);
  }
  for (const auto& [keys, expected] : Cases{
           {"source: /k.cu", "3: kernels.k.source: expected a path relative"},
           {"entry: [a]", "3: kernels.k.entry: expected a single value"},
           {"entry: k<${T}>", "3: kernels.k.entry: ${T} is not among"},
           {"flags: -optf=x", "3: kernels.k.flags: The compiler flag '-optf=x'"},
           {"requires:\n    - tma\n    - cluster", "5: kernels.k.requires[1]: There is no feature"},
           {"launch:\n      block: 0", "4: kernels.k.launch.block: expected a whole number from 1"},
           {"launch: {block: [1, 2, 3, 4]}", "3: kernels.k.launch.block: expected one to three"},
           {"launch: {shared_bytes: 4K}", "3: kernels.k.launch.shared_bytes: expected a whole"},
           {"parameters: {1T: a}", "3: kernels.k.parameters.1T: a parameter's name"},
           {"parameters: {T: {values: [a]}}", "3: kernels.k.parameters.T: a parameter needs"},
           {"variants: []", "3: kernels.k.variants: expected at least one"},
           {"variants:\n    - entry: a", "4: kernels.k.variants[0]: a variant needs a `name`"},
           {"variants:\n    - name: a\n    - name: a",
            "5: kernels.k.variants[1].name: an earlier"}}) {
    EXPECT_ERROR(Manifest::parse("kernels:\n  k:\n    " + keys, "kiln.yaml"), invalid_argument,
                 "kiln.yaml:" + expected);
  }
}

struct Libraries : testing::Test {
  Resolved resolve(const proto::CompileRequest& request, const char* target_name = "sm_90a") {
    const auto target = proto::Target::parse(target_name);
    return resolver.resolve(request, target, proto::FeatureSet::of(target, request.target.without));
  }
  std::string source_of(const std::string& name) {
    return resolve({.name = name}).job.sources.main_contents().text();
  }
  Names listed() {
    Names names;
    for (const LibraryKernel& kernel : resolver.list().kernels)
      names.push_back(concat(kernel.library, ':', kernel.name));
    return names;
  }
  void install_the_manuals_example() const {
    const std::string manual = test::read_text(
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("libraries.md"));
    const std::size_t start = manual.find('\n', manual.find("```yaml"));
    dir.write("one/kiln.yaml", manual.substr(start, manual.find("```", start) - start));
    dir.write("one/scale.cu", "");
    dir.write("one/src/reduce.cu", "");
  }

  test::TempDir dir;
  Resolver resolver{Names{dir.path("one"), dir.path("two"), dir.path("one")}, dir.path("builtin")};
};

TEST_F(Libraries, ServeTheManualsExampleAsItSays) {
  install_the_manuals_example();
  EXPECT_EQ(listed(), (Names{"acme:reduce", "acme:scale"}));
  EXPECT_EQ(resolver.list().kernels.at(0).variants, (Names{"cluster", "portable"}));
  EXPECT_EQ(resolve({.name = "scale"}).launch.block, Dim3(256));

  const Resolved best = resolve({.name = "reduce", .defines = {"T=double"}});
  EXPECT_EQ(best.variant, "cluster");
  EXPECT_EQ(best.job.sources.main, "@0/src/reduce.cu");
  EXPECT_EQ(best.job.kernels, Names{"reduce_cluster<double>"});
  EXPECT_EQ(best.job.options, (Names{"--define-macro=UNROLL=4", "--use_fast_math", "--std=c++20"}));
  EXPECT_EQ(best.launch.block, Dim3(32, 8));
  EXPECT_EQ(best.launch.cluster, Dim3(4));
  EXPECT_EQ(best.launch.shared_bytes, 1024U);

  const Resolved older =
      resolve({.name = "acme:reduce", .defines = {"UNROLL=8", "TT"}, .flags = {"-w"}}, "sm_80");
  EXPECT_EQ(older.job.kernels, Names{"reduce_block<float>"});
  EXPECT_EQ(older.job.options, (Names{"--define-macro=TT", "--define-macro=UNROLL=8",
                                      "--use_fast_math", "--disable-warnings"}));
  EXPECT_FALSE(older.launch.cluster.given());
  EXPECT_EQ(resolve({.name = "reduce", .target = {.without = {"clusters"}}}).variant, "portable");
}

TEST_F(Libraries, GiveOtherKernelsOfASourceNoLaunchDefaults) {
  install_the_manuals_example();
  const Resolved other = resolve({.name = "reduce", .kernels = {"b", "a", "b"}});
  EXPECT_EQ(other.job.kernels, (Names{"b", "a"}));
  EXPECT_FALSE(other.launch.block.given());
}

TEST_F(Libraries, SayWhatEachVariantLacks) {
  dir.write(
      "one/kiln.yaml",
      "kernels: {k: {requires: bf16, variants: [{name: a, requires: [wgmma, tma]}, {name: b}]}}");
  EXPECT_ERROR(resolve({.name = "k", .target = {.without = {"bf16"}}}, "sm_80"), unsupported_target,
               "No variant of k can be built for sm_80:",
               "a needs bf16 (turned off) and wgmma (sm_90a only) and tma (sm_90 or newer)",
               "b needs bf16 (turned off)");
}

TEST_F(Libraries, ResolveANameToExactlyOneKernel) {
  dir.write("builtin/scale.cu", "builtin");
  EXPECT_EQ(source_of("scale"), "builtin");
  dir.write("two/scale.cu", "two");
  EXPECT_EQ(source_of("scale"), "two");
  dir.write("one/scale.cu", "one");
  EXPECT_ERROR(source_of("scale"), invalid_argument, "More than one", "one:scale", "two:scale");
  for (const std::string& library : Names{"one", "two", "builtin"})
    EXPECT_EQ(source_of(library + ":scale"), library);

  dir.write("one/folder.cu/inner.cu", "");
  dir.write("one/.hidden.cu", "");
  dir.write("one/header.cuh", "");
  EXPECT_EQ(listed(), (Names{"one:scale", "two:scale", "builtin:scale"}));
  for (const char* name :
       {"folder", "folder.cu/inner", ".hidden", "../two/scale", "three:scale", "one:", ":scale"})
    EXPECT_ERROR(source_of(name), not_found, name);
  EXPECT_ERROR(source_of("scael"), not_found, "Did you mean scale?");
}

TEST_F(Libraries, GoOnWorkingBesideABadManifest) {
  dir.write("one/kiln.yaml", "kernels:\n  softmax: {sorce: x.cu}");
  for (const char* name : {"one/plain", "two/soft", "builtin/softmax"})
    dir.write(concat(name, ".cu"), name);
  EXPECT_EQ(source_of("soft"), "two/soft");
  EXPECT_EQ(source_of("builtin:softmax"), "builtin/softmax");
  for (const char* name : {"softmax", "plain"})
    EXPECT_ERROR(source_of(name), invalid_argument, dir.path("one/kiln.yaml:2"), "sorce");
  EXPECT_EQ(listed(), (Names{"two:soft", "builtin:softmax"}));
  EXPECT_EQ(resolver.list().problems.size(), 1U);
}

TEST_F(Libraries, SeeEveryEdit) {
  dir.write("one/a.cu", "a");
  dir.write("one/b.cu", "b");
  const auto point_at = [&](const char* file) {
    return dir.write("one/kiln.yaml", concat("kernels: {k: {source: ", file, "}}"));
  };
  point_at("a.cu");
  EXPECT_EQ(source_of("k"), "a");
  point_at("}");
  EXPECT_ERROR(source_of("k"), invalid_argument, "YAML");
  const std::string manifest = point_at("b.cu");
  EXPECT_EQ(source_of("k"), "b");
  dir.write("one/b.cu", "c");
  EXPECT_EQ(source_of("k"), "c");
  std::filesystem::remove(manifest);
  EXPECT_ERROR(source_of("k"), not_found, "'k'");
}

TEST_F(Libraries, AddAHeaderThatOnlyTheCompilerFinds) {
  dir.write("one/k.cu", "#include <seen.h>\n#include MACRO");
  dir.write("one/seen.h", "");
  dir.write("one/unseen.h", "");
  Resolved resolved = resolve({.name = "k"});
  EXPECT_TRUE(resolved.job.sources.entries.contains("@0/seen.h"));
  EXPECT_TRUE(resolved.add_existing(Names{"@0/unseen.h"}));
  EXPECT_TRUE(resolved.job.sources.entries.contains("@0/unseen.h"));
}

TEST_F(Libraries, RefuseAMalformedRequest) {
  dir.write("one/k.cu", "");
  const proto::SourceSet sources = resolve({.name = "k"}).job.sources;
  dir.write("two/kiln.yaml", "kernels:\n  lost:\n    source: nope.cu\n");
  EXPECT_ERROR(resolve({.name = "lost"}), not_found,
               "kiln.yaml:3: kernels.lost.source: ", "nope.cu");
  dir.write("two/kiln.yaml", "kernels:\n  lost:\n    launch: {block: [64, 32]}\n");
  EXPECT_ERROR(resolve({.name = "lost"}), invalid_argument,
               "kiln.yaml:3: kernels.lost.launch.block: ", "1024");
  EXPECT_ERROR(resolve({}), invalid_argument, "either");
  EXPECT_ERROR(resolve({.name = "k", .sources = sources}), invalid_argument, "either");
  EXPECT_ERROR(resolve({.sources = proto::SourceSet{}}), invalid_argument, "malformed");
  EXPECT_ERROR(resolve({.sources = sources, .flags = {"-optf"}}), invalid_argument, "-optf");
  for (const char* expression : {"", "a\nb", "a\rb"})
    EXPECT_ERROR(resolve({.sources = sources, .kernels = {expression}}), invalid_argument,
                 "one line");
}

}  // namespace
}  // namespace kiln::server
