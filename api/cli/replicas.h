// Models for several devices, in one process or under mpirun.
#pragma once

#include "absl/status/statusor.h"
#include "api/model.h"
#include "compiler/options.h"
#include "runtime/tensor.h"

namespace braze::cli {

// If a launcher has started several processes and the model is for several devices, joins the
// others and says so in `options`. A model that leaves the number open gets a replica for each.
absl::StatusOr<Model> JoinProcesses(Model model, CompileOptions& options);

// If `input` is one replica's input for the parameter, a copy for each replica; else itself.
absl::StatusOr<Tensor> ForEachReplica(const Model& model, int position, Tensor input);

// Gives every process the first one's `decision`.
absl::StatusOr<bool> AgreeOn(bool decision, const CompileOptions& options);

}  // namespace braze::cli
