// Computes once what depends on weights alone, such as the sums of a quantized matrix's columns.
// The passes fold only small constants, and would do so again for each set of input shapes.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"

namespace braze {

class DerivedConstants {
 public:
  // Replaces work on large constants by its result, where that is no larger than they are. Modules
  // share an equal result, and so its packed forms, for as long as any of them lives. Thread-safe.
  // Weights that products may round to bf16, and would not pack, are rounded here.
  absl::StatusOr<Module> Fold(Module module, const CompileOptions& options);

 private:
  struct Entry {
    // Has no parameters and one result.
    GraphPtr formula;
    std::weak_ptr<Storage> result;
  };

  absl::StatusOr<GraphPtr> FoldGraph(const GraphPtr& graph, const CompileOptions& options);
  absl::StatusOr<GraphPtr> RoundWeights(const GraphPtr& graph, const CompileOptions& options);
  // Computes the formulas that have no living result, all in one run.
  absl::StatusOr<std::vector<Tensor>> ResultsOf(const std::vector<GraphPtr>& formulas,
                                                const CompileOptions& options);
  std::shared_ptr<Storage> Find(const Graph& formula) const;

  std::mutex mutex_;
  // By the largest constant in the formula, which keeps that address in use.
  std::multimap<const std::byte*, Entry> entries_;
};

}  // namespace braze
