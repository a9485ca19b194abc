// Instantiates every template in the public headers, in C++17. It is compiled and never run.

#include <kiln/kiln.hpp>

// After Kiln's header, which only names their types.
#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

double use(const kiln::Client& client, float* data) {
  const kiln::Module module = client.load({kiln::Source::file("scale.cu")});
  module.write("factor", 2.0);

  kiln::LaunchConfig config;
  config.grid = {std::size_t{4}, 2};
#ifdef __CUDACC__
  config.block = dim3(32, 4);
  config.stream = cudaStreamPerThread;
#endif
  module.kernel("scale").launch(config, data, 8);
  module.kernel("idle").launch(config);
  module.kernel("idle").launch_pointers(config, nullptr);
  const kiln::Kernel count = module.kernel("count");
  kiln::Workspaces(count, "counter").use(config.stream, [&](void* counter) {
    count.launch(config, counter);
  });
  return module.read<double>("factor");
}

void use_ops(const kiln::Client& client, double* reals, long long* integers, const bool* flags,
             std::uint64_t* counts, __half* halves, __nv_bfloat16* brain_floats) {
  const kiln::Ops ops(client);
  ops.sum(reals, 8, reals);
  ops.min(integers, 8, integers);
  ops.max(integers, 8, integers);
  ops.inclusive_sum(reals, 8, reals);
  ops.exclusive_sum(integers, 8, integers);
  ops.select(reals, 8, flags, reals, counts);
  ops.select(reals, 8, kiln::Compare::greater, 0, reals, counts);
  ops.histogram(integers, 8, counts, 4);
  ops.softmax(halves, 2, 4, halves);
  ops.rms_norm(brain_floats, 2, 4, nullptr, 1e-6, brain_floats);
  ops.normalize(reals, 8, 1e-12, reals);
}
