// Runs a model whose shapes depend on data, stage by stage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/import/onnx/definitions.h"
#include "runtime/executable.h"

namespace braze::onnx {

// Any number of threads may use it at once.
class StagedRunner {
 public:
  // All versions of a stage have one `family`, which is not 0. Many of them have equal graphs,
  // since what differs is often only passed on, such as a growing sequence.
  using Compiler = std::function<absl::StatusOr<std::shared_ptr<const Executable>>(
      const Module&, uint64_t family)>;

  // Keeps up to `capacity` versions of each stage. `constants` stand for inputs, by position.
  StagedRunner(std::shared_ptr<const ModelDef> model, std::map<int, Tensor> constants,
               Compiler compile, size_t capacity)
      : model_(std::move(model)),
        constants_(std::move(constants)),
        compile_(std::move(compile)),
        capacity_(capacity) {}

  // Takes the inputs that are not constants. The results are the caller's alone.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> arguments,
                                          const RunOptions& options) const;

 private:
  class Execution;
  struct CompiledStage;
  // Most recently used first.
  using Versions = std::list<std::shared_ptr<const CompiledStage>>;

  std::shared_ptr<const ModelDef> model_;
  std::map<int, Tensor> constants_;
  Compiler compile_;
  size_t capacity_;

  mutable std::mutex mutex_;
  // By the graph, and its first node that is not done.
  mutable std::map<std::pair<const GraphDef*, size_t>, Versions> cache_;
};

}  // namespace braze::onnx
