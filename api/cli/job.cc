#include "api/cli/job.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "api/cli/parameter_names.h"
#include "api/cli/random_tensor.h"
#include "api/npy/npy.h"
#include "runtime/status.h"

namespace braze::cli {
namespace {

// Collects what the flags say of each parameter of a model.
class Binder {
 public:
  explicit Binder(const Model& model)
      : model_(model), names_(model), tensors_(model.parameters().size()) {
    for (const ModelParameter& parameter : model.parameters()) {
      shapes_.push_back(
          {parameter.type, parameter.any_rank ? Dims{ModelParameter::kAnyExtent} : parameter.dims});
    }
  }

  absl::StatusOr<Job> Bind(const JobFlags& flags) {
    for (const std::string& path : flags.input_files) BRAZE_RETURN_IF_ERROR(AddFile(path));
    for (const std::string& flag : flags.inputs) BRAZE_RETURN_IF_ERROR(AddInput(flag));
    for (const std::string& flag : flags.shapes) {
      BRAZE_RETURN_IF_ERROR(At("--shape " + flag, AddShape(flag)));
    }
    const bool random = flags.input_files.empty() && flags.inputs.empty();
    for (int position = 0; position < shapes_.size(); ++position) {
      BRAZE_RETURN_IF_ERROR(random ? CheckShapeIsKnown(position) : CheckIsGiven(position));
    }

    ProgramOptions options{.compile = flags.compile};
    options.compile.name = std::filesystem::path(flags.model).filename();
    std::ranges::copy(flags.disabled, std::back_inserter(options.compile.disabled_passes));
    for (const std::string& list : flags.freeze) {
      const absl::StatusOr<std::vector<int>> positions = names_.Select(list);
      if (!positions.ok()) return At("--freeze", positions.status());
      for (const int position : *positions) options.frozen[position] = tensors_[position];
    }
    Job job;
    for (int position = 0; position < shapes_.size(); ++position) {
      if (!options.frozen.contains(position)) {
        job.shapes.push_back(shapes_[position]);
        if (!random) job.given.push_back(tensors_[position]);
      } else if (random) {
        BRAZE_ASSIGN_OR_RETURN(options.frozen[position],
                               RandomTensor(shapes_[position], flags.compile.seed, position));
      }
    }
    BRAZE_ASSIGN_OR_RETURN(job.program, Program::Create(model_, std::move(options)));
    job.random = random;
    return job;
  }

 private:
  // Splits NAME=VALUE, and finds the parameter.
  absl::StatusOr<std::pair<int, std::string>> Split(std::string_view flag) const {
    const size_t equals = flag.find('=');
    if (equals == flag.npos) return InvalidArgument("expected a parameter's name, then '='");
    BRAZE_ASSIGN_OR_RETURN(const int position, names_.Find(flag.substr(0, equals)));
    return std::pair(position, std::string(flag.substr(equals + 1)));
  }

  absl::Status Set(int position, const NpyArray& array) {
    // Files hold an empty array in a token's place.
    if (shapes_[position].type == ElementType::kToken && array.tensor.shape().empty()) {
      return absl::OkStatus();
    }
    const absl::StatusOr<Tensor> tensor = array.As(shapes_[position].type);
    if (!tensor.ok()) return At(names_.Describe(position), tensor.status());
    BRAZE_RETURN_IF_ERROR(model_.Check(position, tensor->shape()));
    shapes_[position] = tensor->shape();
    tensors_[position] = *tensor;
    return absl::OkStatus();
  }

  absl::Status AddFile(const std::string& path) {
    // A checkpoint may hold more than a model takes. One array too many by position is an error,
    // since the others may then be out of step.
    const auto is_wanted = [&](std::string_view name) {
      const absl::Status found = names_.Find(name).status();
      if (!absl::IsNotFound(found)) return true;
      absl::FPrintF(stderr, "%s: ignoring an array: %s\n", path, found.message());
      return false;
    };
    BRAZE_ASSIGN_OR_RETURN(const std::vector<NpyArray> arrays, ReadArrays(path, is_wanted));
    for (const NpyArray& array : arrays) {
      const absl::StatusOr<int> position = names_.Find(array.name);
      absl::Status status = position.status();
      if (status.ok() && tensors_[*position].has_storage()) {
        status = InvalidArgument(names_.Describe(*position), " is given twice");
      }
      if (status.ok()) status = Set(*position, array);
      BRAZE_RETURN_IF_ERROR(At(absl::StrCat(path, ": ", array.name), status));
    }
    return absl::OkStatus();
  }

  absl::Status AddInput(const std::string& flag) {
    const auto parts = Split(flag);
    if (!parts.ok()) return At("--input " + flag, parts.status());
    const auto& [position, path] = *parts;
    BRAZE_ASSIGN_OR_RETURN(const std::vector<NpyArray> arrays, ReadArrays(path));
    if (arrays.size() == 1) return At(path, Set(position, arrays[0]));
    return InvalidArgument(path, " holds ", arrays.size(), " arrays; pass it with --inputs");
  }

  absl::Status AddShape(const std::string& flag) {
    BRAZE_ASSIGN_OR_RETURN(const auto parts, Split(flag));
    const auto& [position, extents] = parts;
    Dims& dims = shapes_[position].dims;
    dims.clear();
    for (const auto extent : absl::StrSplit(extents, absl::ByAnyChar("x,"), absl::SkipEmpty())) {
      if (!absl::SimpleAtoi(extent, &dims.emplace_back())) {
        return InvalidArgument("expected extents such as 1x128");
      }
    }
    return model_.Check(position, shapes_[position]);
  }

  absl::Status CheckShapeIsKnown(int position) const {
    if (!Contains(shapes_[position].dims, ModelParameter::kAnyExtent)) return absl::OkStatus();
    const ModelParameter& parameter = model_.parameters()[position];
    return InvalidArgument(names_.Describe(position), " is ", parameter.ToString(),
                           "; give inputs, or its extents with --shape ", parameter.name,
                           "=AxB...");
  }

  absl::Status CheckIsGiven(int position) {
    if (shapes_[position].type == ElementType::kToken) {
      BRAZE_ASSIGN_OR_RETURN(tensors_[position], Tensor::Allocate(shapes_[position]));
    }
    if (tensors_[position].has_storage()) return absl::OkStatus();
    return InvalidArgument(names_.Describe(position), " expects ",
                           model_.parameters()[position].ToString(), " but was given nothing");
  }

  const Model& model_;
  const ParameterNames names_;
  std::vector<Shape> shapes_;
  std::vector<Tensor> tensors_;
};

}  // namespace

absl::StatusOr<Job> Job::Load(const JobFlags& flags) {
  BRAZE_ASSIGN_OR_RETURN(const Model loaded, Model::Load(flags.model));
  std::vector<std::string> overridden;
  for (const ModelParameter& input : loaded.Describe().overridable) {
    const auto names_it = [&](const std::string& flag) {
      return flag.starts_with(input.name + "=");
    };
    if (std::ranges::any_of(flags.inputs, names_it)) overridden.push_back(input.name);
  }
  BRAZE_ASSIGN_OR_RETURN(const Model model, loaded.Override(std::move(overridden)));
  return Binder(model).Bind(flags);
}

absl::StatusOr<std::shared_ptr<const Executable>> Job::Compile() const {
  auto executable = program->Specialize(shapes);
  if (absl::IsFailedPrecondition(executable.status())) return nullptr;
  return executable;
}

absl::StatusOr<std::vector<Tensor>> Job::Arguments() const {
  if (!random || program->model().parameters().empty()) return given;
  const ProgramOptions& options = program->options();
  absl::FPrintF(stderr, "no inputs given: using random ones with seed %d\n", options.compile.seed);
  std::vector<Tensor> arguments;
  // Seeding by position in the model gives the same values whichever parameters are frozen.
  for (int position = 0; arguments.size() < shapes.size(); ++position) {
    if (options.frozen.contains(position)) continue;
    BRAZE_ASSIGN_OR_RETURN(Tensor argument,
                           RandomTensor(shapes[arguments.size()], options.compile.seed, position));
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

}  // namespace braze::cli
