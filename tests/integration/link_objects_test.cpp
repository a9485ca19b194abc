// Links of sources with the objects that nvcc and ar make.

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "server/worker/image/elf.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/linking.hpp"
#include "tests/support/nvcc.hpp"

namespace kiln::test {
namespace {

class LinkObjects : public ::testing::Test {
 protected:
  void succeed(const Words& command) const {
    const Finished finished = run(command, {}, dir.path());
    EXPECT_EQ(finished.status, 0) << finished.err;
  }

  void shell(const std::string& line) const { succeed({"sh", "-c", line}); }

  // On value.cu.
  void nvcc(const std::string& words) const {
    Words command = split(words + " value.cu", ' ');
    command.insert(command.begin(), first_nvcc());
    succeed(command);
  }

  Artifact link(const std::string& file, const std::string& source = stores_value) {
    return client.compile(linking(source, {Source::file(dir.path(file))}));
  }

  Daemon daemon;
  Client client = daemon.client();
  TempDir dir;
};

TEST_F(LinkObjects, OfEveryKindThatNvccMakesAreTaken) {
  dir.write("value.cu", giving("7"));
  const std::string lto = "-rdc=true -gencode=arch=compute_90a,code=lto_90a ";
  nvcc(lto + "-fatbin -o lto.fatbin");
  nvcc(lto + "-c -o lto.o");
  for (const char* kind : {"ptx", "cubin", "fatbin"})
    nvcc(concat("-rdc=true -arch=sm_90a -", kind, " -o value.", kind));
  nvcc("-dc -arch=sm_90a -o value.o");
  shell("ar rc lto.a lto.o && ar rc value.a value.o");

  for (const char* file : {"lto.fatbin", "lto.o", "lto.a"})
    EXPECT_TRUE(stores(link(file), 7)) << file;
  const std::string function = ".text._Z5valuev";
  const std::string own = instructions_of(read_text(dir.path("value.cubin"))).at(function);
  for (const char* file : {"value.ptx", "value.cubin", "value.fatbin", "value.o", "value.a"}) {
    const Artifact artifact = link(file);
    EXPECT_TRUE(instructions_of(artifact.code()).at(function) == own) << file;
    EXPECT_EQ(artifact.kernels().at(0).parameter_types, Words{"int*"}) << file;
    EXPECT_EQ(artifact.kernels().at(0).parameter_kinds, std::vector{ValueKind::integer}) << file;
  }
  EXPECT_ERROR(client.compile(linking(stores_value, {Source::text(giving("1"), "mine.cu"),
                                                     Source::file(dir.path("value.o"))})),
               compile_failed, "value() is defined more than once: in mine.cu and in value.o");
}

// Left to itself, NVVM would take each of these sources for the whole program.
TEST_F(LinkObjects, ShareFunctionsAndVariablesWithASourceThatNeedsNothingOfThem) {
  const std::string counter = "inline __device__ int& count() { static int n; return n; }\n";
  dir.write("value.cu", counter + R"(
    template <class T> __device__ T pick(T);
    template <> __device__ int pick(int x) { return x + 77; }
    __device__ int theirs(int);
    __global__ void q(int* p) { count() = theirs(*p); })");
  nvcc("-dc -arch=sm_90a -o value.o");
  nvcc("-rdc=true -arch=sm_90a -cubin -o value.cubin");
  const std::string source = counter + R"(
    template <class T> __device__ __noinline__ T pick(T x) { return x + 11; }
    __device__ int theirs(int x) { return x * 3; }
    __global__ void k(int* p) { *p = pick(count()); })";

  const std::string specialised = ".text._Z4pickIiET_S0_";
  const std::string own = instructions_of(read_text(dir.path("value.cubin"))).at(specialised);
  for (const char* file : {"value.o", "value.cubin"}) {
    const Artifact artifact = link(file, source);
    const server::elf::File cubin(artifact.code());
    EXPECT_EQ(std::ranges::count(cubin.symbols(), "_ZZ5countvE1n", &server::elf::Symbol::name), 1);
    EXPECT_TRUE(instructions_of(artifact.code()).at(specialised) == own) << file;
    EXPECT_ERROR(link(file, source + "__global__ void q(int*) {}"), compile_failed,
                 "q(int*) is defined more than once");
  }
}

TEST_F(LinkObjects, ThatAreCutPartlyBlankOrNotRelocatableAreRefusedAtOnce) {
  dir.write("value.cu", giving("7") + "__global__ void q() {}");
  nvcc("-dc -arch=sm_90a -o value.o");
  nvcc("-rdc=true -arch=sm_90a -fatbin -o value.fatbin");
  nvcc("-c -arch=sm_90a -o whole.o");
  shell("ar rc value.a value.o && ar rc mixed.a whole.o value.o");
  EXPECT_ERROR(link("whole.o", storing("1")), compile_failed, "whole.o is not relocatable");
  EXPECT_EQ(kernel_names(link("mixed.a")), (Words{"k", "q"}));

  for (const std::string ending : {".fatbin", ".o", ".a"}) {
    const std::string bytes = read_text(dir.path("value" + ending));
    const std::size_t entries = bytes.find("\x50\xed\x55\xba") + 16;
    for (const std::string& damaged :
         {bytes.substr(0, bytes.size() / 2), bytes.substr(0, bytes.size() - 8),
          std::string(bytes).replace(entries, 64, 64, '\0')}) {
      dir.write("bad" + ending, damaged);
      EXPECT_ERROR(link("bad" + ending, storing("1")), compile_failed,
                   "bad" + ending + " is damaged");
    }
  }
}

TEST_F(LinkObjects, OfWhichTheLinkerWouldSkipAPartAreRefused) {
  for (const std::string name : {"first", "second"}) {
    dir.write("value.cu", "__global__ void " + name + "() {}");
    nvcc("-dc -arch=sm_90a -o " + name + "_with_a_long_name.o");
  }
  shell(
      "ld -r first*.o second*.o -o both.o && ar rcs noted.a first*.o value.cu second*.o && "
      "ar rcsT thin.a first*.o && ar rcs plain.a first*.o second*.o");
  EXPECT_ERROR(link("both.o"), compile_failed, "both.o is a merger of several files");
  EXPECT_ERROR(link("noted.a"), compile_failed, "noted.a is not a GNU archive of host object");
  EXPECT_ERROR(link("thin.a"), compile_failed, "thin.a is a thin archive");
  EXPECT_EQ(kernel_names(link("plain.a", "// Nothing of its own.")), (Words{"first", "second"}));
}

}  // namespace
}  // namespace kiln::test
