// Gets a kernel by name, and says which kilnd served it.
#include <exception>
#include <iostream>

#include <kiln/kiln.hpp>

int main() try {
  const kiln::Client client;
  const kiln::Artifact artifact = client.compile({kiln::Source::library("softmax"), {}, "sm_86"});
  std::cout << client.stats().pid << '\n'
            << artifact.code().substr(1, 3) << ' ' << artifact.target() << ' '
            << artifact.kernels().at(0).name << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
