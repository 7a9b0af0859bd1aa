#include "api/program.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "api/compile.h"
#include "api/padded_call.h"
#include "api/saved/saved_code.h"
#include "api/saved_options.h"
#include "compiler/import/onnx/staged_runner.h"
#include "compiler/ir/builder.h"
#include "passes/padding/padding.h"
#include "runtime/status.h"

namespace braze {
namespace {

// Shapes that share a padded executable cost a few kilobytes each, so more of them are kept.
constexpr size_t kShapesPerExecutable = 4;
// The whole model, as opposed to one of its stages.
constexpr uint64_t kWholeModel = 0;

// The same program, with constants in place of the `frozen` parameters.
absl::StatusOr<Module> Freeze(const Module& module, const std::map<int, Tensor>& frozen) {
  Builder b(module.entry->name());
  Values arguments;
  std::vector<int> new_positions;
  for (const Value parameter : module.entry->parameters()) {
    const auto weight = frozen.find(static_cast<int>(arguments.size()));
    new_positions.push_back(static_cast<int>(b.graph().parameters().size()));
    b.set_origin(parameter.node->origin);
    arguments.push_back(weight != frozen.end() ? b.Constant(weight->second)
                                               : b.Parameter(parameter.shape()));
  }
  const Values results = b.Inline(*module.entry, arguments);
  Module result;
  BRAZE_ASSIGN_OR_RETURN(result.entry, std::move(b).Build(results));
  for (const auto& [parameter, target] : module.donations) {
    if (!frozen.contains(parameter))
      result.donations.emplace_back(new_positions[parameter], target);
  }
  return result;
}

}  // namespace

struct Program::Specialization {
  std::vector<Shape> shapes;
  bool may_pad = false;
  std::once_flag compiled;
  absl::StatusOr<std::shared_ptr<const Executable>> executable;
  // The executable that `executable` calls on padded arrays, if it does. Written under `mutex_`.
  const Executable* shared = nullptr;
};

absl::StatusOr<std::shared_ptr<const Program>> Program::Create(Model model,
                                                               ProgramOptions options) {
  for (const auto& [position, weight] : options.frozen) {
    if (position < 0 || position >= model.parameters().size()) {
      return InvalidArgument("cannot freeze parameter ", position, ": the model has ",
                             model.parameters().size());
    }
    if (!weight.has_storage())
      return InvalidArgument("frozen parameter ", position, " has no data");
    BRAZE_RETURN_IF_ERROR(model.Check(position, weight.shape()));
  }
  std::string recompile_reason;
  if (model.file() != nullptr) {
    BRAZE_ASSIGN_OR_RETURN(recompile_reason, AdoptOptions(*model.file(), options));
  }
  return std::shared_ptr<const Program>(
      new Program(std::move(model), std::move(options), std::move(recompile_reason)));
}

Program::Program(Model model, ProgramOptions options, std::string recompile_reason)
    : model_(std::move(model)),
      options_(std::move(options)),
      recompile_reason_(std::move(recompile_reason)),
      graphs_(options_.cache_capacity) {
  for (const auto& [position, weight] : options_.frozen) {
    weight.storage()->set_stability(Storage::Stability::kConstant);
  }
  for (int position = 0; position < model_.parameters().size(); ++position) {
    if (options_.frozen.contains(position)) continue;
    inputs_.push_back(model_.parameters()[position]);
    positions_.push_back(position);
  }
}

Program::~Program() = default;

const onnx::StagedRunner* Program::Stages() const {
  std::call_once(stages_made_, [&] {
    if (model_.onnx() == nullptr) return;
    stages_ = std::make_unique<onnx::StagedRunner>(model_.onnx(), options_.frozen,
                                                   std::bind_front(&Program::CompileStage, this),
                                                   options_.cache_capacity);
  });
  return stages_.get();
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::CompileModule(
    const Module& module, const CompileOptions& options) const {
  BRAZE_ASSIGN_OR_RETURN(const Module folded, derived_.Fold(module, options));
  BRAZE_ASSIGN_OR_RETURN(auto executable, Compile(folded, options));
  return model_.file() != nullptr ? saved::Guarded(*executable, model_.file()) : executable;
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::CompileStage(const Module& stage,
                                                                        uint64_t family) const {
  const auto compile = [this](const Module& module) {
    if (options_.observe_stage) options_.observe_stage(module);
    if (has_saved_code()) {
      auto loaded =
          saved::LoadStage(model_.file(), *module.entry, options_.compile.resolve_custom_call);
      if (!loaded.ok() || *loaded != nullptr) return loaded;
    }
    CompileOptions own = options_.compile;
    const int number = compiled_stages_++;
    absl::StrAppend(&own.name, own.name.empty() ? "" : " ", "stage ", number);
    if (!own.dump_directory.empty())
      absl::StrAppendFormat(&own.dump_directory, "/stage-%02d", number);
    return CompileModule(module, own);
  };
  if (options_.pad_shapes) {
    if (auto padded = CompilePadded(stage, family, compile)) return padded;
  }
  return graphs_.Get(stage, family, compile);
}

std::shared_ptr<const Executable> Program::CompilePadded(const Module& module, uint64_t family,
                                                         GraphCache::Compiler compile,
                                                         const Executable** shared) const {
  // A padded call copies its arguments, which would undo the point of donating them.
  if (!module.donations.empty()) return nullptr;
  std::optional<PaddedGraph> padded = PadGraph(*module.entry, sightings_, family);
  if (!padded) return nullptr;
  // Any error is for the exact shapes to report.
  auto executable = graphs_.Get(padded->module, family, compile).value_or(nullptr);
  if (executable == nullptr) return nullptr;
  if (shared != nullptr) *shared = executable.get();
  return MakePaddedCall(*module.entry, std::move(executable), std::move(padded->numbers));
}

std::vector<Shape> Program::WithFrozen(absl::Span<const Shape> shapes) const {
  std::vector<Shape> all(model_.parameters().size());
  for (size_t i = 0; i < shapes.size(); ++i) all[positions_[i]] = shapes[i];
  for (const auto& [position, weight] : options_.frozen) all[position] = weight.shape();
  return all;
}

absl::Status Program::Check(absl::Span<const Shape> shapes) const {
  if (shapes.size() != inputs_.size()) {
    return InvalidArgument("the program takes ", inputs_.size(), " inputs",
                           options_.frozen.empty() ? "" : " besides the frozen ones",
                           " but was given ", shapes.size());
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    BRAZE_RETURN_IF_ERROR(model_.Check(positions_[i], shapes[i]));
  }
  return absl::OkStatus();
}

absl::StatusOr<Module> Program::Import(absl::Span<const Shape> shapes) const {
  BRAZE_RETURN_IF_ERROR(Check(shapes));
  BRAZE_ASSIGN_OR_RETURN(Module module, model_.Import(WithFrozen(shapes)));
  if (!options_.donate) module.donations.clear();
  if (options_.frozen.empty()) return module;
  return Freeze(module, options_.frozen);
}

std::shared_ptr<Program::Specialization> Program::Touch(
    absl::FunctionRef<bool(const std::vector<Shape>&)> matches) const {
  const auto found =
      std::ranges::find_if(cache_, [&](auto& entry) { return matches(entry->shapes); });
  if (found == cache_.end()) return nullptr;
  cache_.splice(cache_.begin(), cache_, found);
  return cache_.front();
}

std::shared_ptr<Program::Specialization> Program::FindOrAdd(absl::Span<const Shape> shapes,
                                                            bool may_pad) const {
  const std::scoped_lock lock(mutex_);
  auto entry = Touch([&](const auto& cached) { return std::ranges::equal(cached, shapes); });
  if (entry != nullptr && (may_pad || entry->shared == nullptr)) return entry;
  // An exact executable hides the padded one from now on.
  entry = cache_.emplace_front(std::make_shared<Specialization>());
  entry->shapes.assign(shapes.begin(), shapes.end());
  entry->may_pad = may_pad;
  return entry;
}

Program::Entries Program::Evict() const {
  absl::flat_hash_set<const void*> executables;
  auto first = cache_.begin();
  for (size_t kept = 0; first != cache_.end(); ++first, ++kept) {
    const void* shared = (*first)->shared;
    executables.insert(shared != nullptr ? shared : first->get());
    if (executables.size() > options_.cache_capacity ||
        kept / kShapesPerExecutable >= options_.cache_capacity) {
      break;
    }
  }
  Entries evicted;
  evicted.splice(evicted.end(), cache_, first, cache_.end());
  return evicted;
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::LoadOrCompile(
    const Specialization& entry, const Executable** shared) const {
  if (has_saved_code()) {
    auto loaded = saved::LoadForInputs(model_.file(), entry.shapes, options_.donate,
                                       options_.compile.resolve_custom_call);
    if (!loaded.ok() || *loaded != nullptr) return loaded;
  }
  const auto compile = [&](const Module& any) { return CompileModule(any, options_.compile); };
  BRAZE_ASSIGN_OR_RETURN(const Module module, Import(entry.shapes));
  if (options_.pad_shapes && !std::ranges::all_of(inputs_, &ModelParameter::is_static)) {
    if (!entry.may_pad) {
      sightings_.OfEntry(*module.entry, kWholeModel);
    } else if (auto padded = CompilePadded(module, kWholeModel, compile, shared)) {
      return padded;
    }
  }
  return compile(module);
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::CompileOnce(
    const std::shared_ptr<Specialization>& entry) const {
  std::call_once(entry->compiled, [&] {
    const Executable* shared = nullptr;
    entry->executable = LoadOrCompile(*entry, &shared);
    // Evicting only now lets the new executable take over the packed weights of the old one, and
    // a failure, which may not recur, displaces nothing. Entries are freed outside the lock.
    Entries evicted;
    const std::lock_guard lock(mutex_);
    entry->shared = shared;
    const bool needs_stages = absl::IsFailedPrecondition(entry->executable.status());
    if (!entry->executable.ok() && !needs_stages) cache_.remove(entry);
    evicted = Evict();
  });
  return entry->executable;
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::Specialize(
    absl::Span<const Shape> shapes) const {
  // The entry may be that of a call, which turns out to be padded.
  for (;;) {
    const std::shared_ptr<Specialization> entry = FindOrAdd(shapes, false);
    auto executable = CompileOnce(entry);
    if (entry->shared == nullptr) return executable;
  }
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::Prepare(
    absl::Span<const Shape> shapes) const {
  return CompileOnce(FindOrAdd(shapes, true));
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::Prepare(
    absl::Span<const Tensor> arguments) const {
  std::unique_lock lock(mutex_);
  const auto entry = Touch([&](const auto& cached) {
    return std::ranges::equal(cached, arguments, {}, {}, &Tensor::shape);
  });
  lock.unlock();
  if (entry != nullptr) return CompileOnce(entry);
  std::vector<Shape> shapes;
  for (const Tensor& argument : arguments) shapes.push_back(argument.shape());
  return Prepare(shapes);
}

absl::StatusOr<std::vector<Tensor>> Program::Run(absl::Span<const Tensor> arguments,
                                                 const RunOptions& options) const {
  const auto executable = Prepare(arguments);
  if (absl::IsFailedPrecondition(executable.status()) && Stages() != nullptr) {
    // Stages also read weights outside their executables.
    BRAZE_RETURN_IF_ERROR(model_.CheckFile());
    absl::StatusOr<std::vector<Tensor>> results = stages_->Run(arguments, options);
    BRAZE_RETURN_IF_ERROR(model_.CheckFile());
    if (results.ok()) return results;
    std::vector<Shape> shapes;
    for (const Tensor& argument : arguments) shapes.push_back(argument.shape());
    return model_.Explain(results.status(), WithFrozen(shapes));
  }
  BRAZE_RETURN_IF_ERROR(executable.status());
  std::vector<Tensor> results((*executable)->results().size());
  BRAZE_RETURN_IF_ERROR((*executable)->Run(arguments, absl::MakeSpan(results), options));
  return results;
}

std::vector<std::vector<Shape>> Program::CachedShapes() const {
  std::vector<std::vector<Shape>> all;
  const std::scoped_lock lock(mutex_);
  for (auto entry = cache_.rbegin(); entry != cache_.rend(); ++entry)
    all.push_back((*entry)->shapes);
  return all;
}

std::vector<std::pair<GraphPtr, std::shared_ptr<const Executable>>> Program::CompiledStages()
    const {
  return graphs_.List(kWholeModel);
}

}  // namespace braze
