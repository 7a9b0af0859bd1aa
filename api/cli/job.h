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
};

struct Job {
  static absl::StatusOr<Job> Load(const JobFlags& flags);

  // The given inputs, or else seeded random ones, which it announces.
  absl::StatusOr<std::vector<Tensor>> Arguments() const;

  // Null if the model runs in stages.
  absl::StatusOr<std::shared_ptr<const Executable>> Compile() const;

  std::shared_ptr<const Program> program;
  // For each input of the program.
  std::vector<Shape> shapes;
  // Whether the flags give no inputs. Otherwise `given` has a tensor for each shape.
  bool random = false;
  std::vector<Tensor> given;
};

}  // namespace braze::cli
