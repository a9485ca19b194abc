#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string_view>

#include <kiln/error.hpp>

namespace kiln::test {

/// Whether `text` holds each of `parts`.
::testing::AssertionResult says(std::string_view text,
                                std::initializer_list<std::string_view> parts);

/// Whether `action` throws an Error with `code`, whose message holds each of `parts`.
::testing::AssertionResult throws(const std::function<void()>& action, ErrorCode code,
                                  std::initializer_list<std::string_view> parts);

}  // namespace kiln::test

/// EXPECT_ERROR(client.kernel("x"), not_found, "No library", "'x'")
#define EXPECT_ERROR(expression, code, ...)                                \
  EXPECT_TRUE(::kiln::test::throws([&] { static_cast<void>(expression); }, \
                                   ::kiln::ErrorCode::code, {__VA_ARGS__}))

/// EXPECT_SAYS(finished.err, "scale.cu:3", "undefined")
#define EXPECT_SAYS(text, ...) EXPECT_TRUE(::kiln::test::says(text, {__VA_ARGS__}))
