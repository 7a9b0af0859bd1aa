// Compares a program's optimized results with its unoptimized ones, and finds the pass to blame.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "api/inspect/difference.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"
#include "passes/pipeline.h"

namespace braze {

struct CheckOptions {
  enum class Reference : uint8_t {
    // The evaluator if it takes about a second at most, and otherwise compiled code.
    kAuto,
    // Independent of every pass and of generated code, but slow.
    kEvaluator,
    // The program compiled with every optional pass off.
    kCompiled,
  };

  CompileOptions compile;
  Reference reference = Reference::kAuto;
  // The largest error allowed. By default it is what rounding can explain.
  std::optional<double> tolerance;
  absl::Span<const Pass> pipeline = Pipeline();
};

struct ResultCheck {
  Tensor actual, expected;
  Difference found, allowed;

  bool agrees() const { return found.largest <= allowed.largest && found.mean <= allowed.mean; }
};

struct Verdict {
  CheckOptions::Reference reference = CheckOptions::Reference::kCompiled;
  std::vector<ResultCheck> results;
  // If a result disagrees: the position in the pipeline of the first pass after which one does.
  // There is none if the fault comes after the passes.
  std::optional<size_t> culprit;

  bool agrees() const;
};

// `actual` are the optimized results, if the caller has them already. The arguments are left alone.
absl::StatusOr<Verdict> Check(const Module& module, absl::Span<const Tensor> arguments,
                              const CheckOptions& options,
                              std::optional<std::vector<Tensor>> actual = std::nullopt);

}  // namespace braze
