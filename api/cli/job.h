// What every command starts from: a model, bound to its inputs as the flags say.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/program.h"
#include "compiler/options.h"
#include "runtime/tensor.h"

namespace braze::cli {

struct JobFlags {
  std::string model;
  std::vector<std::string> input_files;
  // Each is NAME=FILE.
  std::vector<std::string> inputs;
  // Each is NAME=1x128.
  std::vector<std::string> shapes;
  // Each is a list of names, patterns and ranges.
  std::vector<std::string> freeze;
  // Passes, besides those that `compile` leaves out.
  std::vector<std::string> disabled;
  CompileOptions compile;
  bool precision_is_chosen = false;
  // Whether the shapes of the inputs that are not frozen will do.
  bool needs_only_shapes = false;
  // Whether the processes of an MPI launcher share the model's devices.
  bool joins_processes = false;
};

struct Job {
  static absl::StatusOr<Job> Load(JobFlags flags);

  // The given inputs, and seeded random ones for the rest, which it announces.
  absl::StatusOr<std::vector<Tensor>> Arguments() const;

  // Whether the model is a saved one with machine code for this job.
  bool HasSavedCode() const;
  // Null if the model runs in stages.
  absl::StatusOr<std::shared_ptr<const Executable>> Compile() const;

  std::shared_ptr<const Program> program;
  // For each input of the program.
  std::vector<Shape> shapes;
  // Whether the flags give no inputs.
  bool random = false;
  // For each shape; without storage where none was given.
  std::vector<Tensor> given;
  // What reading the model took.
  double read_milliseconds = 0;
};

}  // namespace braze::cli
