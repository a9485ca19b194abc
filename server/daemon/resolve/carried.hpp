#pragma once

#include "server/daemon/resolve/recipe.hpp"

/// A library kernel's files travel in a recording, so that it can be built where its library is
/// not.
namespace kiln::server {

/// Adds the files that `gatherer` has for the variant's `source`, and notes what lies beside them.
void add_to_carried(proto::CarriedKernel& carried, const std::string& source,
                    const proto::Gatherer& gatherer);

/// Throws Error if `carried` lacks a file of the variant that suits `features`.
Resolved resolve_carried(const proto::CarriedKernel& carried, const proto::CompileRequest& request,
                         const proto::Target& target, const proto::FeatureSet& features);

/// Throws Error if one of an artifact's failed look-ups would have succeeded in the real library.
void require_nothing_left_out(const proto::CarriedKernel& carried, const std::string& source,
                              std::span<const std::string> missing);

}  // namespace kiln::server
