#include <elf.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/error.hpp>

#include "server/worker/image/inspect.hpp"
#include "server/worker/image/names.hpp"

namespace kiln::server {
namespace {

using Sizes = std::vector<std::uint32_t>;
using Names = std::vector<std::string>;

bool is_refused(std::string_view cubin, std::string_view ptx) {
  // Exact copies, so that a sanitizer sees a read past the end.
  const std::vector<char> cubin_copy(cubin.begin(), cubin.end());
  const std::vector<char> ptx_copy(ptx.begin(), ptx.end());
  try {
    inspect({cubin_copy.data(), cubin_copy.size()}, {ptx_copy.data(), ptx_copy.size()});
    return false;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::internal);
    return true;
  }
}

TEST(Names, LeaveOutReturnTypeAndParameters) {
  EXPECT_EQ(name_of("_Z5saxpyifPKfPf"), "saxpy");
  EXPECT_EQ(name_of("_ZN4demo5scaleEPff"), "demo::scale");
  EXPECT_EQ(name_of("_Z4fillIfLi4EEvPT_"), "fill<float, 4>");
  EXPECT_EQ(name_of("_Z1kIiEN9enable_ifIXgtstT_Li2EEvE4typeES1_"), "k<int>");
}

TEST(Names, SpellTemplateArgumentsAsAUserWould) {
  EXPECT_EQ(name_of("_Z5boxedI3BoxIS0_IiEELb1ELj8EEvT_PFviE"), "boxed<Box<Box<int>>, true, 8>");
  EXPECT_EQ(name_of("_Z1kIPFviEhEvv"), "k<void (*)(int), unsigned char>");
  EXPECT_EQ(name_of("_Z4slotIN4cuda3std3__45tupleIJiEEEE"), "slot<cuda::std::tuple<int>>");
}

TEST(Names, LeaveOutScopesThatTheSourceCannotSpell) {
  EXPECT_EQ(name_of("_ZN4demo14_GLOBAL__N__ab6hiddenEPi"), "demo::hidden");
  EXPECT_EQ(name_of("_ZN12_INTERNAL_ab14_GLOBAL__N__ab6hiddenE"), "hidden");
  EXPECT_EQ(name_of("_ZN12_INTERNAL_ab4demo5innerE"), "demo::inner");
  EXPECT_EQ(name_of("_Z1kIN14_GLOBAL__N__ab3TagEEvv"), "k<Tag>");
}

TEST(Names, KeepASymbolThatIsNotAMangledName) {
  for (const char* symbol : {"saxpy", "f", "_Z", "_Z99short", ""}) {
    EXPECT_EQ(name_of(symbol), symbol);
    EXPECT_EQ(signature_of(symbol), symbol);
  }
}

TEST(Names, SignaturesTellOverloadsApart) {
  EXPECT_EQ(signature_of("_Z4bumpPi"), "bump(int*)");
  EXPECT_EQ(signature_of("_Z4bumpPfj"), "bump(float*, unsigned int)");
  EXPECT_EQ(signature_of("_Z4fillIfLi4EEvPT_"), "fill<float, 4>(float*)");
}

TEST(Names, CountTheUsersVariablesEvenIfTheyResembleALibrarys) {
  for (const char* symbol :
       {"counter", "cuda", "__mine", "_ZN4demo4cuda5tableE", "_ZN5cubes5tableE", "_Z4slotIdE",
        "_ZN14_GLOBAL__N__ab3cubE", "_ZN4demo4slotIN4cuda3std4byteEEE", "_ZN2nv7counterE",
        "_ZN4cuda4mine5tableE"}) {
    EXPECT_TRUE(is_user_variable(symbol)) << symbol;
  }
}

TEST(Names, DoNotCountWhatLibrariesAndTheCompilerEmit) {
  for (const char* symbol :
       {"_ZN4cuda3std3__46chrono8NovemberE", "_ZN12_INTERNAL_ab6thrust3seqE", "_ZSt6ignore",
        "_ZN6TraitsIiE5valueE", "_ZZ4busyvE5calls", "_ZTV5Shape", "$str", "$str$1", "busy$0",
        "__unnamed_1", "__cudart_i2opi_f", "precalc_xorwow_matrix"}) {
    EXPECT_FALSE(is_user_variable(symbol)) << symbol;
  }
}

std::string module(std::string_view body, std::string_view target = "sm_90") {
  return ".version 9.0\n.target " + std::string(target) + "\n.address_size 64\n" +
         std::string(body);
}

Names cooperative_kernels(const std::string& ptx) {
  Names names;
  for (const KernelInfo& kernel : inspect({}, ptx).kernels) {
    if (kernel.cooperative) names.push_back(kernel.name);
  }
  return names;
}

const std::string grid_functions = R"(
.func (.param .b64 out) this_grid() { mov.u32 %r1, %envreg2; mov.u32 %r2, %envreg1; ret; }
.func arrive() { atom.add.release.gpu.u32 %r1,[%rd1],%r2; }
.func sync() {
  { .param .b64 retval0; call.uni (retval0), this_grid, (); }
  @!%p1 trap;
  call.uni arrive, ();
}
)";

TEST(Ptx, GivesParameterSizes) {
  const Inventory inventory = inspect({}, module(R"(
.visible .entry many(.param .u8 a, .param .f64 b, .param .u64 .ptr .global .align 1 c,
                     .param .align 64 .b8 d[5000]) { ret; }
.entry none() { ret; })"));
  ASSERT_EQ(inventory.kernels.size(), 2);
  EXPECT_EQ(inventory.kernels[0].parameter_sizes, (Sizes{1, 8, 8, 5000}));
  EXPECT_EQ(inventory.kernels[1].parameter_sizes, Sizes{});
}

TEST(Ptx, GivesLaunchBoundsAndClusters) {
  const Inventory inventory = inspect({}, module(R"(
.entry a() .maxntid 32, 4, 1 .minnctapersm 2 .explicitcluster .reqnctapercluster 2, 4 { ret; }
.entry b() { ret; })"));
  EXPECT_EQ(inventory.kernels.at(0).max_threads, 128);
  EXPECT_EQ(inventory.kernels.at(0).cluster, Dim3(2, 4, 1));
  EXPECT_EQ(inventory.kernels.at(1).max_threads, 0);
  EXPECT_FALSE(inventory.kernels.at(1).cluster.given());
}

TEST(Ptx, CountsOnceTheSharedMemoryThatAKernelReaches) {
  const Inventory inventory = inspect({}, module(R"(
.shared .align 8 .b8 everyones[24];
.shared .align 4 .b8 nobodys[400];
.func callee() { ld.shared::cta.u32 %r1, [everyones+8]; call callee; }
.entry a() { .shared .b8 own[3]; mov.u32 %r1, own; mov.u32 %r2, everyones; call callee; }
.entry b() { ret; })"));
  EXPECT_EQ(inventory.kernels.at(0).static_shared_bytes, 32);
  EXPECT_EQ(inventory.kernels.at(1).static_shared_bytes, 0);
}

TEST(Ptx, PadsStaticSharedMemoryUpToTheDynamic) {
  const Inventory inventory = inspect({}, module(R"(
.extern .shared .align 4 .b8 dynamic[];
.entry k() { .shared .u32 own[25]; mov.u32 %r1, own; mov.u32 %r2, dynamic; })"));
  EXPECT_EQ(inventory.kernels.at(0).static_shared_bytes, 112);
}

TEST(Ptx, ListsTheUsersVariablesBySymbol) {
  const Inventory inventory = inspect({}, module(R"(
.global .attribute(.managed) .align 8 .u64 managed;
.visible .const .align 4 .b8 _ZN4demo5tableE[32] = {1, 2};
.global .v2 .f32 grid[3][5];
.extern .global .u32 elsewhere;
.global .texref texture;
.global .align 1 .b8 $str[2] = {105};
.shared .u32 tile;)"));
  Names found;
  for (const VariableInfo& variable : inventory.variables) {
    found.push_back(variable.name + " " + std::to_string(variable.size));
  }
  EXPECT_EQ(found, (Names{"demo::table 32", "grid 120", "managed 8"}));
}

TEST(Ptx, FindsAGridSyncThroughCallsAndOnlyThere) {
  EXPECT_EQ(cooperative_kernels(module(grid_functions + R"(
.func later();
.func other_name();
.alias other_name, sync;
.entry aliased() { call other_name; }
.entry block_only() { bar.sync 0; call arrive; }
.entry direct() { mov.u32 %r1, %envreg1; $L__BB0_1: atom.add.u32 %r2, [%rd1], 1; }
.entry nested() { @%p1 call.uni later, (); }
.entry other_register() { mov.u32 %r1, %envreg10; call arrive; }
.entry rank_only() { call (retval0), this_grid, (); }
.func later() { call later; call sync; })")),
            (Names{"aliased", "direct", "nested"}));
}

TEST(Ptx, AssumesThatAnIndirectCallReachesAnyFunctionWhoseAddressIsTaken) {
  const std::string kernels = grid_functions + R"(
.entry indirect() { prototype: .callprototype ()_ (); call %rd1, (), prototype; }
.entry plain() { ret; }
)";
  EXPECT_EQ(cooperative_kernels(module(kernels)), Names{});
  EXPECT_EQ(cooperative_kernels(module(kernels + ".global .u64 table[2] = {0, sync};")),
            Names{"indirect"});
  EXPECT_EQ(cooperative_kernels(module(kernels + ".entry taker() { mov.u64 %rd1, sync; }")),
            Names{"indirect"});
}

TEST(Ptx, DoesNotTakeADebugBuildsUnusedGridGroupForASync) {
  EXPECT_EQ(cooperative_kernels(module(grid_functions + R"(
.entry histogram() { call (retval0), this_grid, (); call arrive; bar.sync 0; }
.entry syncing() { call sync; })",
                                       "sm_90, debug")),
            Names{"syncing"});
}

TEST(Ptx, LooksPastCommentsStringsAndDebugData) {
  const std::string ptx = module(R"(
// .entry commented() {}
.entry k(.param .u32 a) {
  .loc 1 2 3, function_name $L__info_string0, inlined_at 1 4 5
  atom.add.u32 %r1, [%rd1], 1; /* } mov.u32 %r1, %envreg1; */
  .pragma "}; %envreg1";
}
.file 1 "odd \" { name.cu"
.section .debug_str {
.b8 1 // }
.b64 k
}
.global .u32 last;
)") + '\0';
  const Inventory inventory = inspect({}, ptx);
  ASSERT_EQ(inventory.kernels.size(), 1);
  EXPECT_FALSE(inventory.kernels[0].cooperative);
  EXPECT_EQ(inventory.variables.size(), 1);
}

TEST(Ptx, IsStatelessUnlessItsCodeCanReachAGlobalVariableOrAFunctionsAddress) {
  const auto is_stateless = [](const std::string& top, const std::string& body) {
    return inspect({}, module(top + ".entry k() {" + body + "}")).kernels.at(0).stateless;
  };
  EXPECT_TRUE(is_stateless(".global .u32 unused;", "ret;"));
  EXPECT_TRUE(is_stateless(".const .u32 c;", "ld.const.u32 %r1, [c];"));
  EXPECT_TRUE(is_stateless(".global .b8 $str$1[1] = {0};", "mov.u64 %rd1, $str$1;"));
  EXPECT_TRUE(is_stateless(".func f() { ret; }", "call.uni f, ();"));
  EXPECT_FALSE(is_stateless(".global .u32 _ZZ1kvE1n;", "st.global.u32 [_ZZ1kvE1n+0], 1;"));
  EXPECT_FALSE(is_stateless(".global .u32 __const_taps;", "mov.u64 %rd1, __const_taps;"));
  EXPECT_FALSE(is_stateless(".global .u32 g; .const .u64 p = generic(g);", "ret;"));
  EXPECT_FALSE(is_stateless("", ".global .u32 inside;"));
  EXPECT_FALSE(is_stateless(".func f() { ret; }", "mov.u64 %rd1, f;"));
}

TEST(Ptx, IsRefusedIfMalformed) {
  EXPECT_TRUE(is_refused({}, ""));
  for (const char* body :
       {"stray;", "/* open", ".pragma \"open", ".section .debug_str {", ".entry k(.u32 a) {}",
        ".global .u32 ;", ".global .u64 v[4611686018427387904];", ".global .b8 v[x];",
        ".entry k(.param .b8 a[4294967296]) {}"}) {
    EXPECT_TRUE(is_refused({}, module(body))) << body;
  }
}

TEST(Ptx, IsRefusedIfCutInsideAKernel) {
  const std::string_view kernel =
      ".entry k(.param .align 4 .b8 a[8]) .maxntid 1 { { call (r), f, (); } }";
  for (std::size_t size = 1; size < kernel.size(); ++size) {
    EXPECT_TRUE(is_refused({}, module(kernel.substr(0, size)))) << size;
  }
}

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string attribute(std::uint32_t id, std::initializer_list<std::uint32_t> words) {
  std::string record = bytes_of(4 | id << 8 | static_cast<std::uint32_t>(words.size() * 4) << 16);
  for (const std::uint32_t word : words) record += bytes_of(word);
  return record;
}

// The least that passes for a cubin: a kernel `k` and a variable `table`.
struct Cubin {
  std::string module_info =
      attribute(0x2f, {1, 14}) + attribute(0x11, {1, 8}) + attribute(0x12, {1, 48});
  std::string kernel_info = attribute(0x17, {0, 1, 8 << 18 | 0x1f000}) +
                            attribute(0x45, {0, 0, 30000}) + attribute(0x05, {96, 1, 1}) +
                            attribute(0x3d, {2, 1, 1});
  std::string undefined_symbol = "vprintf";
  std::uint64_t undefined_value = 0;

  [[nodiscard]] std::string bytes() const {
    std::string names(1, '\0');
    const auto name = [&](const std::string& text) {
      const auto offset = static_cast<Elf64_Word>(names.size());
      names += text + '\0';
      return offset;
    };
    std::string data;
    std::vector<Elf64_Shdr> sections(1);
    const auto add = [&](Elf64_Word name_offset, const std::string& contents) {
      Elf64_Shdr& section = sections.emplace_back();
      section.sh_name = name_offset;
      section.sh_offset = sizeof(Elf64_Ehdr) + data.size();
      section.sh_size = contents.size();
      data += contents;
      return static_cast<Elf64_Section>(sections.size() - 1);
    };

    add(name(".nv.info"), module_info);
    add(name(".nv.info.k"), kernel_info);
    add(name(".nv.shared.k"), "");
    sections.back().sh_size = 1100;
    const Elf64_Section text = add(name(".text.k"), "");
    const Elf64_Section global = add(name(".nv.global"), "");
    const auto symbols = std::to_array<Elf64_Sym>(
        {{},
         {name("k"), STT_FUNC, 0x10, text, 0, 0},
         {name("table"), STT_OBJECT, 0, global, 0, 32},
         {name(undefined_symbol), STT_OBJECT, 0, SHN_UNDEF, undefined_value, 4}});
    const Elf64_Section symtab = add(name(".symtab"), bytes_of(symbols));
    const Elf64_Section strtab = add(name(".strtab"), names);
    sections[symtab].sh_link = strtab;

    Elf64_Ehdr header{};
    std::string_view(ELFMAG "\2\1").copy(reinterpret_cast<char*>(header.e_ident), EI_NIDENT);
    header.e_type = ET_EXEC;
    header.e_machine = EM_CUDA;
    header.e_shoff = sizeof header + data.size();
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = static_cast<Elf64_Half>(sections.size());
    header.e_shstrndx = strtab;
    std::string file = bytes_of(header) + data;
    for (const Elf64_Shdr& section : sections) file += bytes_of(section);
    return file;
  }
};

const std::string ptx_of_k = module(grid_functions + ".entry k() { call sync; }");

KernelInfo kernel_in(const Cubin& cubin) {
  return inspect(cubin.bytes(), ptx_of_k).kernels.at(0);
}

TEST(Cubin, GivesEveryFactButCooperativeWhichComesFromThePtx) {
  const Inventory inventory = inspect(Cubin().bytes(), ptx_of_k);
  const KernelInfo& kernel = inventory.kernels.at(0);
  EXPECT_EQ(kernel.name, "k");
  EXPECT_EQ(kernel.parameter_sizes, (Sizes{30000, 8}));
  EXPECT_EQ(kernel.registers, 14);
  EXPECT_EQ(kernel.local_bytes, 48);
  EXPECT_EQ(kernel.static_shared_bytes, 1100);
  EXPECT_EQ(kernel.max_threads, 96);
  EXPECT_EQ(kernel.cluster, Dim3(2));
  EXPECT_TRUE(kernel.cooperative);
  ASSERT_EQ(inventory.variables.size(), 1);
  EXPECT_EQ(inventory.variables[0].size, 32);
}

TEST(Cubin, LeavesOutTheSharedMemoryThatItReserves) {
  EXPECT_EQ(kernel_in({.undefined_symbol = ".nv.reservedSmem.offset0"}).static_shared_bytes, 76);
  EXPECT_EQ(kernel_in({.undefined_symbol = ".nv.reservedSmem.cap", .undefined_value = 1000})
                .static_shared_bytes,
            100);
}

TEST(Cubin, GivesNoLocalBytesIfRecursionLeavesTheStackUnbounded) {
  Cubin cubin;
  cubin.module_info =
      attribute(0x2f, {1, 14}) + attribute(0x11, {1, 8}) + attribute(0x12, {1, ~0U});
  EXPECT_EQ(kernel_in(cubin).local_bytes, 0);
}

TEST(Cubin, IsRefusedIfItsKernelIsNotInThePtx) {
  EXPECT_TRUE(is_refused(Cubin().bytes(), module(".entry other() {}")));
}

TEST(Cubin, IsRefusedIfItsAttributesAreIncomplete) {
  EXPECT_TRUE(is_refused(Cubin{.module_info = ""}.bytes(), ptx_of_k));
  EXPECT_TRUE(is_refused(Cubin{.kernel_info = attribute(0x17, {0, 1, 0})}.bytes(), ptx_of_k));
  EXPECT_TRUE(is_refused(Cubin{.kernel_info = attribute(0x05, {96})}.bytes(), ptx_of_k));
}

TEST(Cubin, IsRefusedIfCutAnywhere) {
  const std::string cubin = Cubin().bytes();
  for (std::size_t size = 1; size < cubin.size(); ++size) {
    EXPECT_TRUE(is_refused(cubin.substr(0, size), ptx_of_k)) << size;
  }
}

TEST(Cubin, IsReadOrRefusedWhicheverByteIsDamaged) {
  const std::string cubin = Cubin().bytes();
  for (std::size_t at = 0; at < cubin.size(); ++at) {
    for (const char damage : {'\x00', '\x40', '\xff'}) {
      std::string damaged = cubin;
      damaged[at] = damage;
      const bool refused = is_refused(damaged, ptx_of_k);
      EXPECT_TRUE(refused || at >= SELFMAG) << at;
    }
  }
}

}  // namespace
}  // namespace kiln::server
