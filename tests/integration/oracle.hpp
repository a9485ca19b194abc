// Compares the constants that NVRTC computes through Kiln with those of nvcc itself.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/text.hpp"
#include "server/worker/dialect/macros.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {

using MacroValues = std::map<std::string, std::string>;
using Probed = std::map<std::size_t, std::string>;

// All that have a stand-in, with or without contents.
constexpr std::string_view headers_with_stand_ins =
    "cstdint cinttypes climits cfloat cstddef cstdlib cstdio cstring ctime cassert cmath limits "
    "type_traits algorithm array bit concepts functional iterator numbers numeric optional ratio "
    "span string_view tuple utility complex compare initializer_list new cstdarg any atomic bitset "
    "cctype cerrno cfenv charconv chrono clocale codecvt cwchar cwctype deque exception filesystem "
    "forward_list fstream future iomanip ios iosfwd iostream istream list locale map memory mutex "
    "ostream queue random regex set sstream stack stdexcept streambuf string system_error thread "
    "typeinfo unordered_map unordered_set valarray variant vector version condition_variable";

inline std::string includes_of(std::string_view headers) {
  std::string text;
  for (const std::string& header : split(headers, ' ')) text += concat("#include <", header, ">\n");
  return text;
}

inline MacroValues macros_in(const std::string& listing) {
  constexpr std::string_view start = "#define ";
  MacroValues macros;
  for (const std::string& line : split(listing, '\n')) {
    const std::size_t end = std::min(line.find_first_of(" (", start.size()), line.size());
    if (line.starts_with(start))
      macros[line.substr(start.size(), end - start.size())] = line.substr(end);
  }
  return macros;
}

// A source in which each of `values`, a constant expression, becomes part of a kernel's name.
inline std::string probing(const std::string& start, const Words& values) {
  std::string text = start + "\ntemplate <int, long> __global__ void probe() {}\n";
  for (std::size_t i = 0; i < values.size(); ++i)
    text += concat("template __global__ void probe<", i, ", (long)(\n", values[i], "\n)>();\n");
  return text;
}

inline Probed probes_in(const std::string& ptx) {
  constexpr std::string_view mark = ".entry _Z5probeILi";
  Probed values;
  for (std::size_t at = ptx.find(mark); at != std::string::npos; at = ptx.find(mark, at + 1)) {
    const std::string name = ptx.substr(at + mark.size(), 64);
    const std::size_t value = name.find("ELl") + 3;
    values[std::stoul(name)] = name.substr(value, name.find('E', value) - value);
  }
  return values;
}

inline std::string truth_of(const std::string& condition) {
  return concat("#if ", condition, "\n1\n#else\n0\n#endif");
}

class Oracle : public ::testing::Test {
 protected:
  [[nodiscard]] std::string nvcc(const std::string& source, Words flags) const {
    flags.insert(flags.begin(),
                 {first_toolkit().nvcc_places.front(), "-gencode=arch=compute_90a,code=compute_90a",
                  dir.write("oracle.cu", source), "-o", dir.path("out")});
    const Finished finished = run(flags);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return read_text(dir.path("out"));
  }

  [[nodiscard]] MacroValues nvcc_macros(const std::string& source, Words flags) const {
    flags.insert(flags.end(), {"-E", "-Xcompiler", "-dM"});
    return macros_in(nvcc(source, flags));
  }

  // Nothing if NVRTC does not serve it.
  [[nodiscard]] std::optional<Probed> nvrtc(const std::string& source, const Words& flags) const
      try {
    Request request = text_request(source, "compute_90a");
    request.flags = flags;
    request.compiler = "nvrtc";
    return probes_in(std::string(client.compile(request).code()));
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::compile_failed) << error.what();
    return std::nullopt;
  }

  // Holds each of `values` to "the same, or not served by NVRTC", and gives those that are served.
  // They are tried `together` at a time, and a group that is refused is tried in halves.
  std::set<std::string> expect_the_same(const std::string& start, const Words& values, Words flags,
                                        std::size_t together) {
    std::vector<std::pair<std::size_t, std::size_t>> groups;
    for (std::size_t at = 0; at < values.size(); at += together)
      groups.emplace_back(at, std::min(together, values.size() - at));
    Words served;
    Words answers;
    while (!groups.empty()) {
      const auto [first, count] = groups.back();
      groups.pop_back();
      const auto part = std::span(values).subspan(first, count);
      if (const auto probed = nvrtc(probing(start, {part.begin(), part.end()}), flags)) {
        served.insert(served.end(), part.begin(), part.end());
        for (std::size_t i = 0; i < count; ++i) answers.push_back(probed->at(i));
      } else if (count > 1) {
        groups.insert(groups.end(),
                      {{first, count / 2}, {first + (count / 2), count - (count / 2)}});
      }
    }
    flags.insert(flags.end(), {"-ptx", "--expt-relaxed-constexpr"});
    const Probed expected = probes_in(nvcc(probing(start, served), flags));
    for (std::size_t i = 0; i < served.size(); ++i)
      EXPECT_EQ(answers[i], expected.at(i)) << served[i];
    return {served.begin(), served.end()};
  }

  // Whether each is defined, and for those that NVRTC serves, the value of each that is a number.
  std::set<std::string> expect_the_same_macros(const std::string& start, const MacroValues& macros,
                                               const Words& flags) {
    // A refusal shows only that one test in a source was a stop, so each that may be one needs a
    // compile of its own. The others are tried together.
    Words alone;
    Words together;
    for (const auto& [name, value] : macros) {
      (server::kind_of_macro(name) == server::MacroKind::agrees ? together : alone)
          .push_back(truth_of(concat("defined(", name, ')')));
    }
    std::set<std::string> served = expect_the_same(start, together, flags, together.size());
    served.merge(expect_the_same(start, alone, flags, 1));

    std::set<std::string> names;
    Words values;
    for (const auto& [name, value] : macros) {
      if (!served.contains(truth_of(concat("defined(", name, ')')))) continue;
      names.insert(name);
      const bool is_integer =
          value.size() > 1 && value[0] == ' ' &&
          value.find_first_not_of("0123456789abcdefxUL()+- ") == std::string::npos;
      if (is_integer) values.push_back(truth_of(concat(name, " == (", value, ')')));
    }
    expect_the_same(start, values, flags, values.size());
    return names;
  }

  TempDir dir;
  Daemon daemon{{"--header-cache-size", "0"}};
  Client client = daemon.client();
};

inline Words layouts_of(std::string_view types) {
  Words values;
  for (const std::string& type : split(types, ';'))
    values.push_back(concat("1000 * sizeof(", type, ") + alignof(", type, ')'));
  return values;
}

// Which of the two 64-bit types, or of the floating-point ones, an overload would take.
constexpr std::string_view overloads = R"(
  struct Empty {};
  template <class Base> struct Derived : Base { char last; };
  template <class T> struct Kind { static constexpr int value = 0; };
  #define KIND(T, N) template <> struct Kind<T> { static constexpr int value = N; };
  KIND(bool, 1) KIND(int, 2) KIND(unsigned, 3) KIND(long, 4) KIND(unsigned long, 5) KIND(long long, 6)
  KIND(unsigned long long, 7) KIND(float, 8) KIND(double, 9) KIND(short, 10) KIND(signed char, 11)
)";

}  // namespace kiln::test
