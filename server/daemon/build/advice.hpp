#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/worker/channel.hpp"
#include "server/daemon/resolve/job.hpp"

namespace kiln::server {

/// What NVRTC's log calls the header that it reads before every source.
constexpr std::string_view builtin_header = "__nv_nvrtc_builtin_header.h";

/// "`what` needs …, but the target is …", and what to do about it, such as to use `portable`.
std::string explain_missing_feature(std::string_view what, const proto::Feature& feature,
                                    const Job& job, std::string_view portable = {});

/// For a source that compiled, and yielded no kernel.
std::string explain_no_kernel(const Job& job, const proto::DeclaredKernels& declared);

/// The causes of the errors in a tidied `log` that the compiler does not name itself, one line
/// each.
std::vector<std::string> advice_for(std::string_view log, const Job& job,
                                    const proto::DeclaredKernels& declared);

}  // namespace kiln::server
