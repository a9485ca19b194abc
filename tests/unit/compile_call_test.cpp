#include <gtest/gtest.h>

#include "client/core/compile_call.hpp"
#include "tests/support/errors.hpp"

namespace kiln::client {
namespace {

TEST(CompileCall, RefusesTheAnswerOfADaemonThatKnowsNoLinks) {
  proto::CompileReply source_alone;
  source_alone.artifact = std::make_shared<const std::string>(proto::encode_artifact({}));
  const Source source = Source::text("");
  proto::GathererPool gatherers;
  for (const Request& request :
       {Request{.source = source, .link = {source}}, Request{.source = source, .emit = "ltoir"}}) {
    EXPECT_ERROR(CompileCall(request, std::nullopt, gatherers).accept(source_alone), protocol,
                 "too old to link");
  }
}

}  // namespace
}  // namespace kiln::client
