#include "api/cli/job.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "api/cli/parameter_names.h"
#include "api/cli/random_tensor.h"
#include "api/cli/replicas.h"
#include "api/inspect/environment.h"
#include "api/npy/npy.h"
#include "api/saved_options.h"
#include "runtime/status.h"

namespace braze::cli {
namespace {

// Of random inputs. ONNX, whose models alone declare results, refuses an index that is out of
// range, and a transformer has just two types of token.
int IntegerBits(const Model& model) { return model.Describe().results.empty() ? 3 : 1; }

// Collects what the flags say of each parameter of a model.
class Binder {
 public:
  explicit Binder(const Model& model)
      : model_(model), names_(model), tensors_(model.parameters().size()) {
    for (const ModelParameter& parameter : model.parameters()) {
      shapes_.push_back(
          {parameter.type, parameter.any_rank ? Dims{ModelParameter::kAnyExtent} : parameter.dims});
    }
    if (model.file() != nullptr) AddSaved(model.file()->portable());
  }

  absl::StatusOr<Job> Bind(const JobFlags& flags) {
    for (const std::string& path : flags.input_files) BRAZE_RETURN_IF_ERROR(AddFile(path));
    for (const std::string& flag : flags.inputs) BRAZE_RETURN_IF_ERROR(AddInput(flag));
    for (const std::string& flag : flags.shapes) {
      BRAZE_RETURN_IF_ERROR(At("--shape " + flag, AddShape(flag)));
    }
    const bool random = flags.input_files.empty() && flags.inputs.empty();

    ProgramOptions options{.compile = flags.compile,
                           .precision_is_chosen = flags.precision_is_chosen};
    options.compile.name = std::filesystem::path(flags.model).filename();
    std::ranges::copy(flags.disabled, std::back_inserter(options.compile.disabled_passes));
    for (const std::string& list : flags.freeze) {
      const absl::StatusOr<std::vector<int>> positions = names_.Select(list);
      if (!positions.ok()) return At("--freeze", positions.status());
      for (const int position : *positions) options.frozen.try_emplace(position);
    }
    Job job;
    for (int position = 0; position < shapes_.size(); ++position) {
      const bool frozen = options.frozen.contains(position);
      if (saved_weights_.contains(position) && !(frozen && tensors_[position].has_storage())) {
        BRAZE_RETURN_IF_ERROR(CheckIsAsSaved(position));
        options.frozen.erase(position);
        continue;
      }
      const bool needs_data = !random && (frozen || !flags.needs_only_shapes);
      BRAZE_RETURN_IF_ERROR(needs_data ? CheckIsGiven(position) : CheckShapeIsKnown(position));
      if (!frozen) {
        job.shapes.push_back(shapes_[position]);
        job.given.push_back(tensors_[position]);
      } else {
        BRAZE_ASSIGN_OR_RETURN(options.frozen[position],
                               random ? RandomTensor(shapes_[position], flags.compile.seed,
                                                     position, IntegerBits(model_))
                                      : tensors_[position]);
      }
    }
    BRAZE_ASSIGN_OR_RETURN(job.program, Program::Create(model_, std::move(options)));
    job.random = random;
    return job;
  }

 private:
  // Open extents are those that it was first compiled for, until a flag gives others.
  void AddSaved(const saved::Portable& saved) {
    saved_weights_ = saved.frozen;
    for (int position = 0; position < shapes_.size(); ++position) {
      if (saved_weights_.contains(position)) continue;
      if (!saved.shapes.empty()) shapes_[position] = saved.shapes[0][saved_inputs_.size()];
      saved_inputs_.push_back(position);
    }
  }

  absl::Status CheckIsAsSaved(int position) const {
    if (!tensors_[position].has_storage()) return absl::OkStatus();
    BRAZE_ASSIGN_OR_RETURN(const bool same,
                           IsFrozenAs(*model_.file(), position, tensors_[position]));
    if (same) return absl::OkStatus();
    return InvalidArgument(names_.Describe(position), " is frozen in ", model_.file()->name(),
                           " with other values; to replace them, add --freeze ", position);
  }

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
    absl::StatusOr<Tensor> tensor = array.As(shapes_[position].type);
    if (tensor.ok()) tensor = ForEachReplica(model_, position, *tensor);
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
      absl::StatusOr<int> position = names_.Find(array.name);
      // Just as many arrays as a saved model has inputs are those, whatever else it has frozen.
      if (position.ok() && array.name.starts_with("arr_") &&
          arrays.size() == saved_inputs_.size() && *position < arrays.size()) {
        position = saved_inputs_[*position];
      }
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
    if (tensors_[position].has_storage())
      return InvalidArgument(names_.Describe(position), " is given as an array too");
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
  // Of a saved model: what it has frozen, and the positions of its other parameters.
  std::map<int, Tensor> saved_weights_;
  std::vector<int> saved_inputs_;
};

}  // namespace

absl::StatusOr<Job> Job::Load(JobFlags flags) {
  const auto start = std::chrono::steady_clock::now();
  BRAZE_ASSIGN_OR_RETURN(const Model loaded, Model::Load(flags.model));
  const std::chrono::duration<double, std::milli> reading =
      std::chrono::steady_clock::now() - start;
  std::vector<std::string> overridden;
  for (const ModelParameter& input : loaded.Describe().overridable) {
    const auto names_it = [&](const std::string& flag) {
      return flag.starts_with(input.name + "=");
    };
    if (std::ranges::any_of(flags.inputs, names_it)) overridden.push_back(input.name);
  }
  BRAZE_ASSIGN_OR_RETURN(Model model, loaded.Override(std::move(overridden)));
  if (flags.joins_processes) {
    BRAZE_ASSIGN_OR_RETURN(model, JoinProcesses(std::move(model), flags.compile));
  }
  BRAZE_ASSIGN_OR_RETURN(Job job, Binder(model).Bind(flags));
  job.read_milliseconds = reading.count();
  return job;
}

bool Job::HasSavedCode() const {
  const auto& file = program->model().file();
  return file != nullptr && program->recompile_reason().empty() &&
         std::ranges::count(file->portable().shapes, shapes) != 0;
}

absl::StatusOr<std::shared_ptr<const Executable>> Job::Compile() const {
  const auto& file = program->model().file();
  if (file != nullptr && !IsInspected(program->options().compile) && !HasSavedCode()) {
    const std::string& reason = program->recompile_reason();
    absl::FPrintF(stderr, "%s: compiling again, since %s\n", file->name(),
                  reason.empty() ? "it has no code for these shapes" : reason);
  }
  auto executable = HasSavedCode() ? program->Prepare(shapes) : program->Specialize(shapes);
  if (absl::IsFailedPrecondition(executable.status())) return nullptr;
  return executable;
}

absl::StatusOr<std::vector<Tensor>> Job::Arguments() const {
  if (std::ranges::all_of(given, &Tensor::has_storage)) return given;
  const ProgramOptions& options = program->options();
  absl::FPrintF(stderr, "%s: using random ones with seed %d\n",
                random ? "no inputs given" : "not all inputs given", options.compile.seed);
  std::vector<Tensor> arguments;
  // Seeding by position in the model gives the same values whichever parameters are frozen.
  for (int position = 0; arguments.size() < shapes.size(); ++position) {
    if (options.frozen.contains(position)) continue;
    Tensor& argument = arguments.emplace_back(given[arguments.size()]);
    if (argument.has_storage()) continue;
    BRAZE_ASSIGN_OR_RETURN(
        argument, RandomTensor(shapes[arguments.size() - 1], options.compile.seed, position,
                               IntegerBits(program->model())));
  }
  return arguments;
}

}  // namespace braze::cli
