#pragma once

#include <nanobind/nanobind.h>

#include "braze/braze.h"

namespace braze::python {

// braze_model_describe, as _core.pyi's _Description.
nanobind::dict DescribeModel(const Model& model);

}  // namespace braze::python
