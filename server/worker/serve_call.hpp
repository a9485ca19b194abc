#pragma once

#include "proto/worker/source_pack.hpp"
#include "server/worker/tools/nvrtc.hpp"

namespace kiln::server {

/// Finds out whether Kiln can see this NVRTC use a file's path. If it cannot, every result of
/// `serve_call` depends on every location. Call it once, before any fork.
void prepare_for_calls(const Nvrtc& nvrtc);

/// Makes a program's own call of NVRTC.
orders::ReportT serve_call(const Nvrtc& nvrtc, const orders::OrderT& order,
                           const proto::SourcePack& files, int pch);

}  // namespace kiln::server
