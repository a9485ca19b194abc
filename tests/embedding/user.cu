// Instantiates every template in the public headers, in C++17. It is compiled and never run.

#include <kiln/kiln.hpp>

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
  return module.read<double>("factor");
}
