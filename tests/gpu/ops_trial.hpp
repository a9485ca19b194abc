// A Problem in device memory, ready to be run and checked.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "tests/gpu/gpu.hpp"
#include "tests/gpu/ops_reference.hpp"

namespace kiln::test {

/// Set by sanitize.sh. Sizes are then small, and arrays have no poison and end with their
/// allocations, so that the tools see every stray access and every element that was left out.
inline bool is_sanitized() {
  return std::getenv("KILN_TEST_SANITIZED") != nullptr;
}

/// An array that starts `offset` elements past an aligned address, with guards on both sides.
class GuardedArray {
 public:
  GuardedArray(const Type& type, std::size_t size, std::size_t offset)
      : type_(&type), lead_(guard_ + offset * type.size), bytes_(size * type.size) {
    check(cudaMalloc(&memory_, std::max<std::size_t>(lead_ + bytes_ + guard_, 1)));
  }
  GuardedArray(const GuardedArray&) = delete;
  GuardedArray& operator=(const GuardedArray&) = delete;
  ~GuardedArray() { cudaFree(memory_); }

  template <class T = void>
  [[nodiscard]] T* data() const {
    return reinterpret_cast<T*>(static_cast<char*>(memory_) + lead_);
  }

  /// Puts `content` at the front, and poisons the rest.
  void write(const Bytes& content) const {
    if (is_sanitized()) {
      check(cudaMemcpy(data(), content.data(), content.size(), cudaMemcpyHostToDevice));
      return;
    }
    Bytes image(lead_ + bytes_ + guard_, poison);
    std::ranges::copy(content, &image[lead_]);
    check(cudaMemcpy(memory_, image.data(), image.size(), cudaMemcpyHostToDevice));
  }

  /// The first `count` elements. Throws if any other, or a guard, is no longer poison.
  [[nodiscard]] Bytes read(std::size_t count) const {
    Bytes content(std::min(count * type_->size, bytes_));
    if (is_sanitized()) {
      check(cudaMemcpy(content.data(), data(), content.size(), cudaMemcpyDeviceToHost));
      return content;
    }
    Bytes image(lead_ + bytes_ + guard_);
    check(cudaMemcpy(image.data(), memory_, image.size(), cudaMemcpyDeviceToHost));
    std::copy_n(&image[lead_], content.size(), content.begin());
    std::fill_n(&image[lead_], content.size(), poison);
    if (image != Bytes(image.size(), poison)) throw std::range_error("it wrote out of bounds");
    return content;
  }

 private:
  // Huge in every type. A NaN would pass for a result where NaN is the answer.
  static constexpr unsigned char poison = 0x7b;

  const Type* type_;
  std::size_t guard_ = is_sanitized() ? 0 : 512;
  std::size_t lead_;
  std::size_t bytes_;
  void* memory_ = nullptr;
};

/// Each array's distance from an aligned address, in elements.
struct Placement {
  std::size_t in = 0;
  std::size_t out = 0;
  std::size_t extra = 0;
  bool in_place = false;
};

class Trial {
 public:
  /// `problem` must outlive it.
  explicit Trial(const Problem& problem, Placement placement = {})
      : problem_(&problem),
        placement_(placement),
        in_(*problem.type, problem.in.size(), placement.in),
        out_(out_type(), placement.in_place ? 0 : out_size(), placement.out),
        extra_(extra_type(), problem.extra.size(), placement.extra),
        count_(i64, 1, placement.out) {
    reset();
  }

  /// Uploads what the problem holds now, and poisons the outputs.
  void reset() {
    input_ = problem_->type->encode(problem_->in);
    in_.write(input_);
    extra_.write(extra_type().encode(problem_->extra));
    out_.write({});
    count_.write({});
    check(cudaStreamSynchronize(nullptr));
  }

  template <class T = void>
  [[nodiscard]] T* in() const {
    return in_.data<T>();
  }
  template <class T = void>
  [[nodiscard]] T* out() const {
    return placement_.in_place ? in_.data<T>() : out_.data<T>();
  }
  template <class T = void>
  [[nodiscard]] T* extra() const {
    return problem_->extra.empty() ? nullptr : extra_.data<T>();
  }
  [[nodiscard]] std::uint64_t* count() const { return count_.data<std::uint64_t>(); }

  void queue(const Ops& ops, cudaStream_t stream = nullptr) const {
    const Type* const type = problem_->type;
    if (type == &f32) queue_as<float>(ops, stream);
    if (type == &f64) queue_as<double>(ops, stream);
    if (type == &f16) queue_as<__half>(ops, stream);
    if (type == &bf16) queue_as<__nv_bfloat16>(ops, stream);
    if (type == &u8) queue_as<std::uint8_t>(ops, stream);
    if (type == &i32) queue_as<std::int32_t>(ops, stream);
    if (type == &i64) queue_as<std::int64_t>(ops, stream);
  }

  /// What the call wrote. Throws if it changed anything else.
  [[nodiscard]] Bytes result() const {
    const std::size_t size = problem_->selects()
                                 ? static_cast<std::size_t>(i64.decode(count_.read(1)).at(0))
                                 : out_size();
    if (size > out_size()) throw std::range_error("its count is " + std::to_string(size));
    Bytes input = in_.read(problem_->in.size());
    const std::size_t replaced = placement_.in_place ? size * problem_->type->size : 0;
    const auto skip = static_cast<std::ptrdiff_t>(replaced);
    if (!std::equal(input.begin() + skip, input.end(), input_.begin() + skip))
      throw std::range_error("it changed its input");
    input.resize(replaced);
    return placement_.in_place ? input : out_.read(size);
  }

  [[nodiscard]] ::testing::AssertionResult gave(const Answer& answer) const {
    std::string fault;
    try {
      fault = answer.difference(out_type().decode(result()));
    } catch (const std::runtime_error& error) {
      fault = error.what();
    }
    if (fault.empty()) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure()
           << problem_->describe() << ", at offsets " << placement_.in << ", " << placement_.out
           << " and " << placement_.extra << (placement_.in_place ? ", in place: " : ": ") << fault;
  }

 private:
  [[nodiscard]] const Type& out_type() const {
    return problem_->call == Call::histogram ? i64 : *problem_->type;
  }
  [[nodiscard]] const Type& extra_type() const {
    return problem_->selects() ? u8 : *problem_->type;
  }
  [[nodiscard]] std::size_t out_size() const {
    if (problem_->call == Call::histogram) return problem_->width;
    return problem_->call <= Call::max ? 1 : problem_->in.size();
  }

  template <class T>
  void queue_on_numbers(const Ops& ops, cudaStream_t stream) const {
    const std::size_t n = problem_->in.size();
    switch (problem_->call) {
      case Call::sum: ops.sum(in<T>(), n, out<T>(), stream); break;
      case Call::min: ops.min(in<T>(), n, out<T>(), stream); break;
      case Call::max: ops.max(in<T>(), n, out<T>(), stream); break;
      case Call::inclusive_sum: ops.inclusive_sum(in<T>(), n, out<T>(), stream); break;
      case Call::exclusive_sum: ops.exclusive_sum(in<T>(), n, out<T>(), stream); break;
      case Call::select_flagged:
        ops.select(in<T>(), n, extra<std::uint8_t>(), out<T>(), count(), stream);
        break;
      case Call::select_compared:
        ops.select(in<T>(), n, problem_->test, static_cast<T>(problem_->bound), out<T>(), count(),
                   stream);
        break;
      default: break;
    }
  }

  template <class T>
  void queue_as(const Ops& ops, cudaStream_t stream) const {
    const Problem& p = *problem_;
    if constexpr (std::is_signed_v<T>) queue_on_numbers<T>(ops, stream);
    if constexpr (std::is_floating_point_v<T>) {
      if (p.call == Call::normalize) ops.normalize(in<T>(), p.in.size(), 1e-12, out<T>(), stream);
    }
    if constexpr (std::is_integral_v<T>) {
      if (p.call == Call::histogram)
        ops.histogram(in<T>(), p.in.size(), out<std::uint64_t>(), p.width, stream);
    } else if (p.call == Call::softmax) {
      ops.softmax(in<T>(), p.rows(), p.width, out<T>(), stream);
    } else if (p.call == Call::rms_norm) {
      ops.rms_norm(in<T>(), p.rows(), p.width, extra<T>(), Problem::epsilon, out<T>(), stream);
    }
  }

  const Problem* problem_;
  Placement placement_;
  Bytes input_;
  GuardedArray in_;
  GuardedArray out_;
  GuardedArray extra_;
  GuardedArray count_;
};

}  // namespace kiln::test
