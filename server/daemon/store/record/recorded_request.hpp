#pragma once

#include "server/daemon/resolve/resolver.hpp"
#include "server/daemon/store/record/recorder.hpp"

namespace kiln::server {

/// `asked` is the request's target, with the device that it was chosen for.
RequestIdentity identify_request(Resolver& resolver, const proto::CompileRequest& request,
                                 const proto::TargetRequest& asked, const Resolved& resolved);

/// The request as another machine can replay it: with its target spelled out, and its library's
/// files.
proto::CompileRequest request_to_record(Resolver& resolver, const proto::CompileRequest& request,
                                        const proto::TargetRequest& asked,
                                        const Resolved& resolved);

}  // namespace kiln::server
