#include "client/python/src/launcher.hpp"

namespace kiln::python {

Launcher::Launcher(Kernel kernel, nb::object layouts)
    : kernel_(std::move(kernel)), signature_(kernel_.info()) {
  signature_.layouts = std::move(layouts);
  signature_.key = kernel_.artifact().key();
}

void Launcher::lend(nb::handle arguments, nb::handle stream,
                    const std::function<void(const void* const*, std::uintptr_t)>& use) const {
  const Arguments converted(signature_, kernel_.device(), arguments, stream);
  const ContextGuard context(kernel_);
  use(converted.pointers(), converted.order().join().first);
}

void Launcher::launch(LaunchConfig config, nb::handle arguments, nb::handle stream) const {
  const Arguments converted(signature_, kernel_.device(), arguments, stream);
  converted.order().launch(kernel_, [&](CUstream_st* chosen) {
    config.stream = chosen;
    kernel_.launch_pointers<false>(config, converted.pointers());
  });
}

}  // namespace kiln::python
