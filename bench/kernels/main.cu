// Times kiln::Ops on the GPU, for driver/kernel_rows.py. Each line of input gets a line of JSON:
//   CALL TYPE N WIDTH VALUES BATCH FEATURE...   sets a case up and checks it: {"wrong": [reasons]}
//   an empty line                               times a batch of each: {contender: seconds a call}
// The fallback is built without the features.
#include <algorithm>
#include <iostream>
#include <iterator>
#include <sstream>
#include <vector>

#include "bench/kernels/contests.cuh"
#include "bench/kernels/reference.cuh"

namespace kiln::bench {
namespace {

struct Contender {
  std::string name;
  std::function<void(std::size_t at)> call;
};

class Event {
 public:
  Event() { check(cudaEventCreate(&event_), "make an event"); }
  Event(const Event&) = delete;
  ~Event() { cudaEventDestroy(event_); }

  void record() const { check(cudaEventRecord(event_), "record an event"); }

  double seconds_since(const Event& start) const {
    float milliseconds = 0;
    check(cudaEventSynchronize(event_), "finish a batch");
    check(cudaEventElapsedTime(&milliseconds, start.event_, event_), "read the clock");
    return milliseconds / 1e3;
  }

 private:
  cudaEvent_t event_ = nullptr;
};

class Race {
 public:
  void set_up(const std::string& line) {
    std::istringstream words(line);
    Case which;
    if (!(words >> which.call >> which.type >> which.n >> which.width >> which.values >> batch_))
      throw std::runtime_error("'" + line + "' is no case. ./dev bench kernels runs this program.");
    fallback_ = Ops(client_, {.without = {std::istream_iterator<std::string>(words), {}}});
    contest_ = prepare(which, arrays_);
    n_ = which.n;
    at_ = 0;
    contenders_ = {{"Kiln", [this](std::size_t at) { contest_.kiln(ops_, at); }},
                   {"fallback", [this](std::size_t at) { contest_.kiln(fallback_, at); }}};
    std::cout << "{\"wrong\": [" + faults() + "]}" << std::endl;
    contenders_.push_back({"copy", [this](std::size_t at) { copy(at); }});
    if (contest_.cub) contenders_.push_back({"CUB", contest_.cub});
  }

  void time_each() {
    std::ostringstream fields;
    for (const Contender& each : contenders_)
      fields << (fields.tellp() > 0 ? ", \"" : "\"") << each.name << "\": " << time(each);
    std::cout << '{' << fields.str() << '}' << std::endl;
    std::rotate(contenders_.begin(), contenders_.begin() + 1, contenders_.end());
  }

 private:
  std::string faults() const {
    std::string found;
    for (const Contender& each : contenders_) {
      arrays_.out.poison();
      each.call(0);
      try {
        contest_.verify();
      } catch (const WrongResult& wrong) {
        found += (found.empty() ? "\"" : ", \"") + each.name + "'s " + wrong.what() + '"';
      }
    }
    return found;
  }

  void copy(std::size_t at) const {
    const std::size_t size = contest_.element_bytes;
    check(cudaMemcpyAsync(arrays_.out.as<char>() + at * size, arrays_.in.as<char>() + at * size,
                          n_ * size, cudaMemcpyDeviceToDevice),
          "copy");
  }

  void repeat(const Contender& contender, int calls) {
    for (int i = 0; i < calls; ++i) contender.call(at_ = (at_ + n_) % Arrays::elements);
  }

  // The calls ahead of the clock take on what the last contender left in the cache.
  double time(const Contender& contender) {
    repeat(contender, 1 + batch_ / 10);
    start_.record();
    repeat(contender, batch_);
    stop_.record();
    return stop_.seconds_since(start_) / batch_;
  }

  Arrays arrays_;  // First, because it makes the context.
  Event start_, stop_;
  Client client_;
  Ops ops_{client_}, fallback_{client_};
  Contest contest_;
  std::vector<Contender> contenders_;
  std::size_t n_ = 0, at_ = 0;
  int batch_ = 0;
};

}  // namespace
}  // namespace kiln::bench

int main() {
  try {
    kiln::bench::Race race;
    for (std::string line; std::getline(std::cin, line);)
      line.empty() ? race.time_each() : race.set_up(line);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "bench_kernels: " << error.what() << '\n';
    return 1;
  }
}
