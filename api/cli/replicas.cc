#include "api/cli/replicas.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/devices/replicas.h"
#include "runtime/devices/network.h"
#include "runtime/status.h"

namespace braze::cli {
namespace {

// Nothing if the model has open shapes, or an error that compiling it will report.
std::optional<Module> ImportStatic(const Model& model) {
  std::vector<Shape> shapes;
  for (const ModelParameter& parameter : model.parameters()) {
    if (!parameter.is_static()) return std::nullopt;
    shapes.push_back({parameter.type, parameter.dims});
  }
  absl::StatusOr<Module> module = model.Import(shapes);
  return module.ok() ? std::optional(*std::move(module)) : std::nullopt;
}

}  // namespace

absl::StatusOr<Model> JoinProcesses(Model model, CompileOptions& options) {
  const int launched = network::LaunchedProcesses();
  const std::optional<Module> module = launched > 1 ? ImportStatic(model) : std::nullopt;
  if (!module || !(IsPerDevice(*module->entry) || HasManualNode(*module->entry))) return model;
  BRAZE_ASSIGN_OR_RETURN(const network::Place place, network::Join());
  options.process = place.rank;
  options.processes = place.size;
  if (!IsPerDevice(*module->entry)) return model;
  BRAZE_ASSIGN_OR_RETURN(Module replicated, Replicate(*module, {.replicas = place.size}));
  return Model(std::move(replicated));
}

absl::StatusOr<Tensor> ForEachReplica(const Model& model, int position, Tensor input) {
  const Dims& dims = model.parameters()[position].dims;
  if (dims.empty() || DimSpan(dims).subspan(1) != DimSpan(input.shape().dims)) return input;
  const std::optional<Module> module = ImportStatic(model);
  if (!module || module->replicas == 1) return input;
  BRAZE_ASSIGN_OR_RETURN(Tensor all, Tensor::Allocate(input.shape().WithDims(dims)));
  const int64_t bytes = input.shape().bytes();
  for (int64_t replica = 0; replica < dims[0]; ++replica) {
    std::copy_n(input.data(), bytes, all.data() + replica * bytes);
  }
  return all;
}

absl::StatusOr<bool> AgreeOn(bool decision, const CompileOptions& options) {
  if (options.processes == 1) return decision;
  BRAZE_ASSIGN_OR_RETURN(const std::vector<int64_t> decisions,
                         network::ShareNumber(decision ? 1 : 0));
  return decisions[0] != 0;
}

}  // namespace braze::cli
