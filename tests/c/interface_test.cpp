// <kiln/kiln.h>, with a real daemon and the fake driver.

#include <kiln/kiln.h>
#include <pthread.h>

#include <cstring>
#include <thread>

#include "base/text.hpp"
#include "tests/fake_driver/fake_gpu.hpp"

namespace {

// If not negative, this thread's operator new succeeds only so many more times.
long& allocations_left() {
  thread_local long left = -1;
  return left;
}

}  // namespace

void* operator new(std::size_t size, const std::nothrow_t& /*unused*/) noexcept {
  if (allocations_left() == 0) return nullptr;
  if (allocations_left() > 0) --allocations_left();
  return std::malloc(size > 0 ? size : 1);
}

void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace kiln::test {
namespace {

::testing::AssertionResult fails(kiln_error* error, int code,
                                 std::initializer_list<std::string_view> parts = {}) {
  const std::string message = kiln_error_message(error);
  const int found = kiln_error_code(error);
  kiln_error_free(error);
  if (found != code) return ::testing::AssertionFailure() << "Code " << found << ": " << message;
  return says(message, parts);
}

#define ASSERT_OK(call) ASSERT_TRUE(fails(call, KILN_OK))
#define EXPECT_FAILS(call, code, ...) EXPECT_TRUE(fails(call, KILN_ERROR_##code, {__VA_ARGS__}))

template <class Struct>
Struct sized() {
  Struct made{};
  made.size = sizeof made;
  return made;
}

/// As a later release's header might have it.
template <class Struct>
struct Larger {
  Struct known = sized<Struct>();
  std::uint64_t added = 0;

  Larger() { known.size = sizeof *this; }
};

kiln_strings one(const char* const& text) {
  return {&text, 1};
}

class CInterface : public FakeGpuTest {
 protected:
  void SetUp() override {
    const std::string socket = daemon().socket();
    auto options = sized<kiln_client_options>();
    options.socket = socket.c_str();
    ASSERT_OK(kiln_client_open(&options, &opened));
    asked.source =
        text("__device__ int total; __global__ void add(int n, float x) { total += n; }");
    config.grid = {4, 1, 1};
    config.block = {32, 1, 1};
  }

  void TearDown() override {
    kiln_client_free(opened);
    for (kiln_source* source : sources) kiln_source_free(source);
    kiln_module_free(module);
    kiln_artifact_free(artifact);
    kiln_kernel_free(kernel);
    FakeGpuTest::TearDown();
  }

  kiln_source** new_source() { return &sources.emplace_back(); }

  kiln_source* text(const char* code) {
    EXPECT_TRUE(fails(kiln_source_text(code, nullptr, new_source()), KILN_OK));
    return sources.back();
  }

  /// Compiles `asked` into `artifact`, and describes that in `info`.
  kiln_error* compile(const kiln_request* request = nullptr) {
    kiln_artifact_free(artifact);
    kiln_error* error = kiln_client_compile(opened, request ? request : &asked, &artifact);
    return error != nullptr ? error : kiln_artifact_describe(artifact, &info);
  }

  kiln_error* launch() { return kiln_kernel_launch(kernel, &config, arguments.data(), 2); }

  kiln_client* opened = nullptr;
  std::vector<kiln_source*> sources;
  kiln_artifact* artifact = nullptr;
  kiln_module* module = nullptr;
  kiln_kernel* kernel = nullptr;
  kiln_request asked = sized<kiln_request>();
  kiln_artifact_info info = sized<kiln_artifact_info>();
  kiln_launch_config config = sized<kiln_launch_config>();
  int n = 7;
  float x = 0.5F;
  std::array<kiln_argument, 2> arguments = {
      {{&n, sizeof n, KILN_KIND_INTEGER}, {&x, sizeof x, KILN_KIND_FLOATING}}};
};

TEST_F(CInterface, TheManualsProgramRuns) {
  const Words program = {built("tests/c_example")};
  const std::string socket = "KILN_SOCKET=" + daemon().socket();
  const Finished ran =
      run(program, with_fake_driver({socket, "FAKE_CUDA_GPUS=90", "FAKE_CUDA_STORES=1234"}));
  EXPECT_EQ(ran.out + ran.err, "1234\n");
  EXPECT_EQ(ran.status, 0);

  const Finished failed =
      run(program, with_fake_driver({socket, "FAKE_CUDA_GPUS=90", "FAKE_CUDA_LAUNCH=719"}));
  EXPECT_EQ(failed.status, 1);
  EXPECT_SAYS(failed.err, "add");
}

TEST_F(CInterface, EachFieldOfARequestMeansWhatItDoesInCpp) {
  const TempDir dir;
  dir.write("include/a.h", "#define A 1");
  dir.write("k.cu",
            "#include <a.h>\n#include <b.h>\ntemplate <int> __global__ void k(int* x) {"
            " *x = A + B + C; }");
  const std::string folder = dir.path("include");
  ASSERT_OK(kiln_source_file(dir.path("k.cu").c_str(), new_source()));
  const kiln_source* file = sources.back();
  ASSERT_OK(kiln_source_with_header(file, "b.h", "#define B 2", new_source()));
  const std::array<const char*, 5> words = {"k<3>", folder.c_str(), "C=3", "--use_fast_math",
                                            "clusters"};
  asked.source = sources.back();
  asked.kernels = one(words[0]);
  asked.include_dirs = one(words[1]);
  asked.defines = one(words[2]);
  asked.flags = one(words[3]);
  asked.without = one(words[4]);
  asked.target = "compute_90";
  asked.toolchain = "12.9";
  asked.compiler = "nvrtc";
  asked.timeout_ms = UINT64_MAX;
  Request same = {.source = Source::file(dir.path("k.cu")).with_header("b.h", "#define B 2"),
                  .kernels = {words[0]},
                  .target = asked.target,
                  .include_dirs = {folder},
                  .defines = {words[2]},
                  .flags = {words[3]},
                  .without = {words[4]},
                  .toolchain = asked.toolchain,
                  .compiler = asked.compiler};

  for (const int switches : {0, +KILN_NO_PRUNE, +KILN_STRICT}) {
    asked.switches = static_cast<std::uint64_t>(switches);
    same.prune = switches != KILN_NO_PRUNE;
    same.strict = switches == KILN_STRICT;
    ASSERT_OK(compile());
    const Artifact expected = client().compile(same);
    EXPECT_EQ(info.key, expected.key());
    EXPECT_EQ(std::string_view(info.code, info.code_size), expected.code());
    EXPECT_EQ(Words(info.features.items, info.features.items + info.features.count),
              expected.features());
  }
  EXPECT_EQ(info.format, KILN_FORMAT_PTX);
  EXPECT_EQ(concat(info.target, ' ', info.toolchain, ' ', info.compiler), "compute_90 12.9 nvrtc");

  const kiln_source* live = asked.source;
  ASSERT_OK(kiln_source_snapshot(live, &asked.include_dirs, new_source()));
  dir.write("include/a.h", "#error edited");
  EXPECT_FAILS(compile(), COMPILE_FAILED, "edited");
  asked.source = sources.back();
  asked.include_dirs = {};
  ASSERT_OK(compile());
}

TEST_F(CInterface, AnObjectThatWasEmittedLinks) {
  for (const auto& [emit, format] :
       {std::pair{"ltoir", KILN_FORMAT_LTOIR}, {"relocatable", KILN_FORMAT_RELOCATABLE}}) {
    asked = sized<kiln_request>();
    asked.source = text("__device__ int f() { return 1; }");
    asked.target = "sm_90";
    asked.emit = emit;
    ASSERT_OK(compile());
    EXPECT_EQ(info.format, format);
    ASSERT_OK(kiln_source_object(info.code, info.code_size, "f", new_source()));
    const Source same = Source::object({info.code, info.code_size}, "f");

    const char* const code = "__device__ int f(); __global__ void k(int* x) { *x = f(); }";
    asked.source = text(code);
    asked.emit = nullptr;
    asked.link = &sources[sources.size() - 2];
    asked.link_count = 1;
    asked.switches = format == KILN_FORMAT_LTOIR ? 0 : KILN_NO_LTO;
    ASSERT_OK(compile());
    EXPECT_EQ(info.key, client()
                            .compile({.source = Source::text(code),
                                      .target = "sm_90",
                                      .link = {same},
                                      .lto = format == KILN_FORMAT_LTOIR})
                            .key());
  }
}

TEST_F(CInterface, AnArtifactTellsItsKernelsAndVariables) {
  asked.source = text(
      "__device__ int v; __global__ void __launch_bounds__(64) "
      "__cluster_dims__(2, 1, 1) k(char, double) { ++v; }");
  asked.target = "sm_90";
  ASSERT_OK(compile());
  ASSERT_OK(compile());
  EXPECT_EQ(info.origin, KILN_ORIGIN_MEMORY);
  ASSERT_EQ(info.kernels.count + info.variables.count, 2U);
  EXPECT_EQ(concat(info.kernels.items[0], info.variables.items[0]), "kv");

  auto facts = sized<kiln_kernel_info>();
  ASSERT_OK(kiln_artifact_describe_kernel(artifact, 0, &facts));
  ASSERT_EQ(facts.parameter_count, 2U);
  EXPECT_EQ(concat(facts.symbol, ' ', facts.parameter_sizes[0], ' ', facts.parameter_sizes[1], ' ',
                   facts.max_threads, ' ', facts.cluster.x),
            "_Z1kcd 1 8 64 2");
  EXPECT_FAILS(kiln_artifact_describe_kernel(artifact, 1, &facts), INVALID_ARGUMENT,
               "`index` is 1");
}

TEST_F(CInterface, ALaunchReachesTheDriverAsGivenAndAllocatesNothing) {
  ASSERT_OK(kiln_client_kernel(opened, &asked, KILN_CURRENT_CONTEXT, &kernel));
  CUlaunchAttribute priority{};
  priority.id = CU_LAUNCH_ATTRIBUTE_PRIORITY;
  config.grid = {4, 2, 3};
  config.cluster = {2, 1, 1};
  config.shared_bytes = 512;
  config.stream = CU_STREAM_PER_THREAD;
  config.switches = KILN_DEPENDENT_LAUNCH;
  config.attributes = &priority;
  config.attribute_count = 1;
  machine().arguments = {"nnnn", "xxxx"};
  machine().calls.reserve(1000);
  allocations_left() = 0;
  kiln_error* const error = launch();
  allocations_left() = -1;
  ASSERT_OK(error);

  const CUlaunchConfig& got = machine().last_launch.config;
  EXPECT_EQ(concat(got.gridDimX, got.gridDimY, got.gridDimZ, ' ', got.blockDimX, ' ',
                   got.sharedMemBytes, ' ', got.numAttrs),
            "423 32 512 3");
  EXPECT_EQ(got.hStream, CU_STREAM_PER_THREAD);
  EXPECT_EQ(machine().arguments, (Words{{"\7\0\0\0", 4}, {"\0\0\0\x3f", 4}}));
  CUfunction function = nullptr;
  ASSERT_OK(kiln_kernel_function(kernel, &function));
  EXPECT_EQ(machine().last_launch.function, function);

  config = sized<kiln_launch_config>();
  config.block = {512, 1, 1};
  auto occupancy = sized<kiln_occupancy>();
  ASSERT_OK(kiln_kernel_occupancy(kernel, &config, &occupancy));
  EXPECT_EQ(concat(occupancy.blocks_per_multiprocessor, ' ', occupancy.resident_blocks), "4 40");
  config.grid = {41, 1, 1};
  ASSERT_OK(launch());
  config.cooperative = KILN_YES;
  EXPECT_FAILS(launch(), INVALID_LAUNCH, "40");
}

TEST_F(CInterface, AWrongLaunchNeverReachesTheDriver) {
  ASSERT_OK(kiln_client_kernel(opened, &asked, KILN_CURRENT_CONTEXT, &kernel));
  EXPECT_FAILS(kiln_kernel_launch(kernel, &config, nullptr, 0), INVALID_LAUNCH, "takes 2");
  const std::vector many(100, arguments[0]);
  EXPECT_FAILS(kiln_kernel_launch(kernel, &config, many.data(), 100), INVALID_LAUNCH, "given 100");
  arguments[1] = {&n, sizeof n, KILN_KIND_INTEGER};
  EXPECT_FAILS(launch(), INVALID_LAUNCH, "argument 2 is an integer");
  arguments[1] = {&x, 8, KILN_KIND_ANY};
  EXPECT_FAILS(launch(), INVALID_LAUNCH, "argument 2 has 8 bytes");
  arguments[1] = {&x, 4, 256};
  EXPECT_FAILS(launch(), INVALID_ARGUMENT, "arguments[1].kind");
  arguments[1] = {nullptr, 4, KILN_KIND_ANY};
  EXPECT_FAILS(launch(), INVALID_ARGUMENT, "arguments[1].value");
  arguments[1].value = &x;
  config.grid = {4, 0, 0};
  EXPECT_FAILS(launch(), INVALID_ARGUMENT, "config.grid", "{4, 1, 1}");
  EXPECT_EQ(machine().count("cuLaunchKernelEx"), 0);
}

TEST_F(CInterface, AModuleOnANamedDeviceWorksFromAnyThreadAndOutlivesItsClient) {
  install({75, 90});
  ASSERT_OK(kiln_client_load(opened, &asked, 1, &module));
  EXPECT_TRUE(fake::context_stack().empty());
  kiln_client_free(std::exchange(opened, nullptr));
  std::thread([&] {
    int total = 0;
    std::size_t size = 0;
    ASSERT_OK(kiln_module_write(module, "total", &n, sizeof n));
    ASSERT_OK(kiln_module_read(module, "total", &total, sizeof total));
    ASSERT_OK(kiln_module_variable(module, "total", nullptr, &size));
    EXPECT_EQ(concat(total, ' ', size), "7 4");
    EXPECT_FAILS(kiln_module_read(module, "nothing", &total, 4), NOT_FOUND, "nothing");
    ASSERT_OK(kiln_module_kernel(module, nullptr, &kernel));
    kiln_module_free(std::exchange(module, nullptr));
    ASSERT_OK(launch());
  }).join();
  EXPECT_EQ(machine().last_launch.context->device, 1);

  ASSERT_OK(kiln_kernel_artifact(kernel, &artifact));
  EXPECT_FAILS(kiln_module_load(artifact, 0, &module), UNSUPPORTED_TARGET);
  EXPECT_FAILS(kiln_module_load(artifact, 2, &module), NO_DEVICE, "GPU 2");
  ASSERT_OK(kiln_module_load(artifact, 1, &module));
  EXPECT_EQ(machine().loaded_modules(), 2);
}

TEST_F(CInterface, ASmallerStructIsNeitherReadNorWrittenBeyondItsSize) {
  asked.target = "sm_80";
  asked.toolchain = "no such";
  asked.size = offsetof(kiln_request, toolchain);
  info.size = offsetof(kiln_artifact_info, toolchain);
  info.toolchain = "untouched";
  ASSERT_OK(compile());
  EXPECT_EQ(concat(info.target, ' ', info.toolchain), "sm_80 untouched");
  EXPECT_EQ(info.size, offsetof(kiln_artifact_info, toolchain));
}

TEST_F(CInterface, ALargerStructWorksWhileItsNewFieldsAreZero) {
  Larger<kiln_request> request;
  request.known.source = asked.source;
  ASSERT_OK(compile(&request.known));
  Larger<kiln_artifact_info> facts;
  facts.added = 5;
  ASSERT_OK(kiln_artifact_describe(artifact, &facts.known));
  EXPECT_EQ(concat(facts.known.key, facts.added), concat(info.key, 0));

  request.added = 1ULL << 63U;
  EXPECT_FAILS(compile(&request.known), INVALID_ARGUMENT, "sets a field", kiln_version());
  asked.switches = 8;
  EXPECT_FAILS(compile(), INVALID_ARGUMENT, "has a switch");
}

TEST_F(CInterface, NullsAndUnsetSizesAreErrors) {
  const kiln_request good = asked;
  for (const std::size_t size : {0UL, 12UL, SIZE_MAX - 7}) {
    asked.size = size;
    EXPECT_FAILS(compile(), INVALID_ARGUMENT, "`request.size` is", "sizeof");
  }
  asked = good;
  asked.flags.count = 1;
  EXPECT_FAILS(compile(), INVALID_ARGUMENT, "`request.flags` is null");
  const char* const nothing = nullptr;
  asked.flags = one(nothing);
  EXPECT_FAILS(compile(), INVALID_ARGUMENT, "`request.flags.items[0]` is null");
  asked = sized<kiln_request>();
  EXPECT_FAILS(compile(), INVALID_ARGUMENT, "`request.source` is null");
  EXPECT_FAILS(kiln_client_compile(nullptr, &good, &artifact), INVALID_ARGUMENT, "`client`");
  EXPECT_FAILS(kiln_client_compile(opened, &good, nullptr), INVALID_ARGUMENT, "new handle");
  EXPECT_FAILS(launch(), INVALID_ARGUMENT, "`kernel`");

  kiln_source* source = sources.front();
  EXPECT_FAILS(kiln_source_library(nullptr, &source), INVALID_ARGUMENT, "`name`");
  EXPECT_EQ(source, nullptr);
}

TEST_F(CInterface, AnErrorHasItsCodeAndTheCompilersLog) {
  asked.source = text("__global__ void k() { missing(); }");
  asked.compiler = "nvrtc";
  kiln_error* const error = compile();
  EXPECT_SAYS(kiln_error_log(error), "source.cu", "missing");
  EXPECT_FAILS(error, COMPILE_FAILED, "missing");

  auto options = sized<kiln_client_options>();
  const std::string socket = daemon().socket() + ".none";
  options.socket = socket.c_str();
  options.connect_timeout_ms = 1;
  kiln_client* other = nullptr;
  EXPECT_FAILS(kiln_client_open(&options, &other), NO_DAEMON, socket);
}

TEST(CInterfaceConstants, AreThoseOfCpp) {
  const std::string header =
      "internal invalid_argument not_found compile_failed "
      "unsupported_target no_device limit_exceeded worker_crashed no_daemon "
      "deadline_exceeded protocol invalid_launch driver forked "
      "permission_denied overloaded";
  Words names;
  for (int code = KILN_ERROR_INTERNAL; code <= KILN_ERROR_OVERLOADED; ++code)
    names.emplace_back(to_string(static_cast<ErrorCode>(code - 1)));
  EXPECT_EQ(join(names, " "), header);
  static_assert(KILN_KIND_BFLOAT16 == static_cast<int>(ValueKind::bfloat16));
  static_assert(KILN_ORIGIN_SHARED == static_cast<int>(Origin::shared));
}

TEST_F(CInterface, ALackOfMemoryAtAnyPointIsAnError) {
  asked.target = "sm_90";
  ASSERT_OK(compile());
  long allowed = 0;
  for (;; ++allowed) {
    allocations_left() = allowed;
    kiln_error* const error = compile();
    allocations_left() = -1;
    if (error == nullptr) break;
    ASSERT_TRUE(fails(error, KILN_ERROR_INTERNAL, {"Out of memory"})) << allowed;
  }
  EXPECT_GT(allowed, 10);
}

TEST_F(CInterface, AThreadIsCancelledOnlyAfterItsCall) {
  asked.target = "sm_90";
  bool went_on = false;
  std::thread([&] {
    ::pthread_cancel(::pthread_self());
    kiln_error_free(compile());
    int pending = 0;
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &pending);
    went_on = pending == PTHREAD_CANCEL_ENABLE;
  }).join();
  EXPECT_TRUE(went_on);
  EXPECT_NE(artifact, nullptr);
}

}  // namespace
}  // namespace kiln::test
