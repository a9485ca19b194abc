// The flags of a Makefile or of CMake can be handed over as they are.

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

class FlagsOfNvcc : public ::testing::Test {
 protected:
  Artifact compile(std::string_view flags) {
    request.flags = split(flags, ' ');
    return client.compile(request);
  }

  Daemon daemon;
  Client client = daemon.client();
  Request request = text_request(storing("*out * 2"));
};

TEST_F(FlagsOfNvcc, ThoseWithNoMeaningHereAreIgnoredWithANoteUnlessStrict) {
  const std::string kept = "--use_fast_math -Xptxas -O2 ";
  const std::string key = compile(kept).key();
  for (const std::string flags :
       {"-Xcompiler -Wall -g -ccbin=g++ -lcublas -lz",
        "-forward-unknown-to-host-compiler -MD -MT k.o -MF k.o.d -x cu -c -o k.o -keep -t0",
        "-Wall -Werror -march=native -Werror cross-execution-space-call -Xfatbin "
        "-compress-all",
        "-arch sm_75 -gencode arch=compute_80,code=sm_80 "
        "--generate-code=arch=compute_86,code=[sm_86]",
        "-dlto -dlink"}) {
    request.strict = false;
    const Artifact artifact = compile(kept + flags);
    EXPECT_EQ(artifact.key(), key) << flags;
    EXPECT_SAYS(artifact.notes().at(0), "Ignored " + flags);
    request.strict = true;
    EXPECT_ERROR(compile(flags), invalid_argument, "is refused") << flags;
  }
}

TEST_F(FlagsOfNvcc, ThoseThatDefineMacrosAreInTheKeyAndLeaveDeviceCodeWithNvrtc) {
  const Artifact plain = compile("");
  for (const char* flags : {"-O3", "-Xcompiler -fPIC", "--expt-relaxed-constexpr",
                            "--extended-lambda", "-rdc=true", "-dc"}) {
    request.strict = false;
    const Artifact artifact = compile(flags);
    EXPECT_NE(artifact.key(), plain.key()) << flags;
    EXPECT_EQ(artifact.compiler(), "nvrtc") << flags;
    EXPECT_EQ(instructions_of(artifact.code()), instructions_of(plain.code())) << flags;
    request.strict = true;
    EXPECT_ERROR(compile(flags), invalid_argument, "is refused") << flags;
  }
}

TEST_F(FlagsOfNvcc, AnUnknownOneIsRefusedWithTheNearest) {
  EXPECT_ERROR(compile("-lineinf"), invalid_argument, "Did you mean -lineinfo");
  EXPECT_ERROR(compile("-Xcompilr -fPIC"), invalid_argument, "Did you mean -Xcompiler");
  EXPECT_ERROR(compile("--gencode x"), invalid_argument, "-gencode?");
  EXPECT_ERROR(compile("-fmadd=false"), invalid_argument, "Did you mean -fmad");
  for (const std::string flag :
       {"-include,a.h", "-Wp,-include,a.h", "-D,A=5", "\"-DA=4\"", "-Id", "-std=c++14"})
    EXPECT_ERROR(compile("-Xcompiler " + flag), invalid_argument, "outside -Xcompiler");
  EXPECT_ERROR(compile("-Xcompiler -O2,-fshort-enums"), invalid_argument, "the host's types");
}

TEST_F(FlagsOfNvcc, ThoseForDeviceCodeTakeEffect) {
  request = text_request(sized("A + B + C"));
  EXPECT_EQ(size_in(compile("-DA,B=2 -Xcompiler -Wall,-DC=4")), 7);
  EXPECT_EQ(size_in(compile("-DA,B=2,C=1 -Xcompiler -std=c++17,-DC=4")), 4);
  request = text_request("[[deprecated]] __device__ int old() { return 1; }\n" + storing("old()"));
  EXPECT_SAYS(compile("-res-usage").log(), "registers");
  for (const char* flags : {"-Wno-deprecated-declarations", "-Xcudafe --diag_suppress=1215"})
    EXPECT_EQ(compile(flags).log(), "") << flags;
  for (const char* flags : {"-Werror all-warnings", "--Werror=reorder,deprecated-declarations"})
    EXPECT_ERROR(compile(flags), compile_failed, "deprecated") << flags;
}

TEST(ArchitectureFlags, NameTheTargetOnlyIfThereIsNoGpuAndTheyAgree) {
  const TempDir dir;
  const Daemon daemon;
  const auto compile = [&](std::string_view flags) {
    Words command = {"compile", dir.write("k.cu", storing("1")), "--json", "--"};
    for (const std::string& flag : split(flags, ' ')) command.push_back(flag);
    return daemon.kiln(command);
  };
  if (compile("").status == 0) GTEST_SKIP() << "This machine has a GPU.";
  EXPECT_SAYS(compile("-gencode arch=compute_86,code=[compute_86,sm_86]").out, "\"sm_86\"");
  EXPECT_SAYS(compile("-arch=compute_75").out, "\"compute_75\"");
  EXPECT_NE(compile("-arch=sm_80 -gencode arch=compute_90,code=sm_90").status, 0);
}

}  // namespace
}  // namespace kiln::test
