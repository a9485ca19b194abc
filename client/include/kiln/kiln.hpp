#pragma once

#include <kiln/artifact.hpp>
#include <kiln/client.hpp>
#include <kiln/error.hpp>
#include <kiln/facts.hpp>
#include <kiln/kernel.hpp>
#include <kiln/module.hpp>
#include <kiln/ops.hpp>
#include <kiln/request.hpp>
#include <kiln/tensor_map.hpp>
#include <kiln/tuner.hpp>
#include <kiln/workspaces.hpp>
