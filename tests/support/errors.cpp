#include "tests/support/errors.hpp"

namespace kiln::test {

::testing::AssertionResult says(std::string_view text,
                                std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (text.find(part) == std::string_view::npos)
      return ::testing::AssertionFailure() << "\"" << part << "\" is not in:\n" << text;
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult throws(const std::function<void()>& action, ErrorCode code,
                                  std::initializer_list<std::string_view> parts) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == code) return says(error.what(), parts);
    return ::testing::AssertionFailure() << "expected " << to_string(code) << ", but got "
                                         << to_string(error.code()) << ": " << error.what();
  }
  return ::testing::AssertionFailure()
         << "expected " << to_string(code) << ", but nothing was thrown";
}

}  // namespace kiln::test
