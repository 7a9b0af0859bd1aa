// Turns the nodes that generated code does not cover into blueprints of routines. A routine's
// buffers are its node's operands and then its results.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"
#include "runtime/blueprint.h"
#include "runtime/machine_code.h"

namespace braze {

// Generates the kernel for `epilogue`: a graph of map ops, views, iotas and splats, which reads
// parameter 0 (the product, with as many elements as each result) only in row-major order. A result
// is seen as rows of `columns` elements, and a row of the product's tile is `tile_stride` elements
// apart from the next. Every tile's first column and column count are multiples of
// `column_multiple`. The code is ready by the first run, not before.
using EpilogueCompiler = absl::FunctionRef<absl::StatusOr<EpilogueKernel>(
    const GraphPtr& epilogue, int64_t columns, int64_t tile_stride, int64_t column_multiple)>;

// For onednn-matmul and onednn-convolution.
absl::StatusOr<Blueprint> LowerToOneDnn(const Node& node, const CompileOptions& options,
                                        EpilogueCompiler compile_epilogue);

// For custom calls, the opaque ops that passes/expand keeps, and the dots that go to BLAS.
absl::StatusOr<Blueprint> LowerToLibrary(const Node& node, const CompileOptions& options);

// `error`, after the node's place and with its source line.
absl::Status AtOrigin(const Node& node, const absl::Status& error);

}  // namespace braze
