// A model that is ready to be called: it owns the weights, and finds or compiles an executable for
// each set of input shapes on first use.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "api/compile.h"
#include "api/derived_constants.h"
#include "api/graph_cache.h"
#include "api/model.h"
#include "api/saved_padding.h"
#include "api/shape_cache.h"
#include "api/shape_trend.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"
#include "passes/padding/sightings.h"
#include "runtime/executable.h"
#include "runtime/tensor.h"

namespace braze {

namespace onnx {
class StagedRunner;
}  // namespace onnx

struct ProgramOptions {
  CompileOptions compile;
  // Constant weights, by position among the model's parameters. The program shares their storage,
  // packs them once for all input shapes, and relies on their bytes never changing.
  std::map<int, Tensor> frozen;
  // Whether exact precision was asked for, and so holds even if a saved model has another.
  bool precision_is_chosen = false;
  // Whether a run overwrites the inputs that the model marks as donated.
  bool donate = true;
  // Whether extents that differ from those of the first call are padded, so that similar shapes
  // share their code. Otherwise each set of shapes is compiled.
  bool pad_shapes = true;
  // How many executables to keep, of the model or of each stage. The least recently used one goes
  // first.
  size_t cache_capacity = 64;
  // Sees the IR of each stage that is about to be compiled, if the model runs in stages.
  std::function<void(const Module&)> observe_stage;
};

// Any number of threads may use a program at once.
class Program {
 public:
  static absl::StatusOr<std::shared_ptr<const Program>> Create(Model model,
                                                               ProgramOptions options = {});
  ~Program();

  const Model& model() const { return model_; }
  const ProgramOptions& options() const { return options_; }
  // The model's parameters that are not frozen. Shapes and arguments below are for these.
  const std::vector<ModelParameter>& inputs() const { return inputs_; }

  // The IR before any pass, with the frozen parameters as constants.
  absl::StatusOr<Module> Import(absl::Span<const Shape> shapes) const;

  // Compiles for exactly these shapes, unless the cache has that. Callers that ask for the same
  // shapes at once share one compilation, and hold up no one else. The error is FailedPrecondition
  // if shapes inside the model depend on data: then only Run works.
  absl::StatusOr<std::shared_ptr<const Executable>> Specialize(
      absl::Span<const Shape> shapes) const;
  // What a call with these shapes runs: the exact executable if the cache has one, and else perhaps
  // a padded one. Shapes keep their choice, and so equal inputs give equal bits.
  absl::StatusOr<std::shared_ptr<const Executable>> Prepare(absl::Span<const Shape> shapes) const;
  absl::StatusOr<std::shared_ptr<const Executable>> Prepare(
      absl::Span<const Tensor> arguments) const;

  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> arguments,
                                          const RunOptions& options = {}) const;

  // Why the machine code in a saved model's file is not used. Empty if it is, or if there is no
  // file.
  const std::string& recompile_reason() const { return recompile_reason_; }
  // The least recently used first.
  std::vector<std::vector<Shape>> CachedShapes() const;
  std::vector<std::pair<GraphPtr, std::shared_ptr<const Executable>>> CompiledStages() const;

 private:
  // What shapes are compiled for.
  enum class Purpose : uint8_t {
    kExact,
    kCall,
    // A call that is foreseen. It only takes a padded executable that is there already.
    kLaterCall,
  };

  Program(Model model, ProgramOptions options, std::string recompile_reason);

  bool has_saved_code() const { return model_.file() != nullptr && recompile_reason_.empty(); }
  // Null unless the model is ONNX.
  const onnx::StagedRunner* Stages() const;
  absl::Status Check(absl::Span<const Shape> shapes) const;
  // For each parameter of the model.
  std::vector<Shape> WithFrozen(absl::Span<const Shape> shapes) const;
  absl::StatusOr<std::shared_ptr<const Executable>> CompileModule(const Module& module,
                                                                  const CompileOptions& options,
                                                                  Use use) const;
  absl::StatusOr<std::shared_ptr<const Executable>> CompileStage(const Module& stage,
                                                                 uint64_t family) const;
  // Nothing where the module is better compiled as it is. `find` gives null for the same.
  std::optional<ShapeCache::Made> Pad(
      const Module& module, uint64_t family,
      absl::FunctionRef<std::shared_ptr<const Executable>(const Module&)> find) const;
  // Nothing unless there is saved code for these shapes.
  std::optional<ShapeCache::Made> Load(absl::Span<const Shape> shapes, Purpose purpose) const;
  ShapeCache::Made LoadOrCompile(absl::Span<const Shape> shapes, Purpose purpose) const;
  void LookAhead(absl::Span<const Shape> shapes) const;

  Model model_;
  ProgramOptions options_;
  std::string recompile_reason_;
  std::vector<ModelParameter> inputs_;
  // Of each input among the model's parameters.
  std::vector<int> positions_;

  mutable std::once_flag stages_made_;
  mutable std::unique_ptr<const onnx::StagedRunner> stages_;
  mutable std::atomic<int> compiled_stages_ = 0;
  mutable DerivedConstants derived_;
  mutable Sightings sightings_;
  mutable PaddingLoader saved_padding_;
  mutable GraphCache graphs_;
  mutable ShapeCache cache_;
  mutable ShapeTrend trend_;
  // Once one call has needed stages, the others do not try without.
  mutable std::atomic<bool> needs_stages_ = false;
};

}  // namespace braze
