#include "api/program.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "api/padded_call.h"
#include "api/saved/saved_code.h"
#include "api/saved_options.h"
#include "compiler/import/onnx/staged_runner.h"
#include "compiler/ir/builder.h"
#include "passes/padding/padding.h"
#include "runtime/status.h"

namespace braze {
namespace {

// Importing several shapes at once keeps all threads busy and the model in their caches, which
// makes each several times cheaper than between two runs.
constexpr int kShapesAhead = 8;
// A stream spreads its calls over many padded executables, and waits for each to be compiled.
constexpr Use kPaddedUse = Use::kTensOfRuns;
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
      graphs_(options_.cache_capacity),
      cache_(options_.cache_capacity) {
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
    const Module& module, const CompileOptions& options, Use use) const {
  BRAZE_ASSIGN_OR_RETURN(const Module folded, derived_.Fold(module, options));
  BRAZE_ASSIGN_OR_RETURN(auto executable, Compile(folded, options, use));
  return model_.file() != nullptr ? saved::Guarded(*executable, model_.file()) : executable;
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::CompileStage(const Module& stage,
                                                                        uint64_t family) const {
  // Null if the file does not have it.
  const auto load = [this](const Module& module) -> ShapeCache::Outcome {
    if (!has_saved_code() || options_.observe_stage) return nullptr;
    return saved::LoadStage(model_.file(), *module.entry, options_.compile.resolve_custom_call);
  };
  const auto compile = [this](Use use, const Module& module) {
    if (options_.observe_stage) options_.observe_stage(module);
    CompileOptions own = options_.compile;
    const int number = compiled_stages_++;
    absl::StrAppend(&own.name, own.name.empty() ? "" : " ", "stage ", number);
    if (!own.dump_directory.empty())
      absl::StrAppendFormat(&own.dump_directory, "/stage-%02d", number);
    return CompileModule(module, own, use);
  };
  const auto load_or_compile = [&](const Module& padded) {
    ShapeCache::Outcome loaded = load(padded);
    return !loaded.ok() || *loaded != nullptr ? loaded : compile(kPaddedUse, padded);
  };
  const auto find = [&](const Module& padded) {
    return graphs_.Get(padded, family, load_or_compile).value_or(nullptr);
  };
  BRAZE_ASSIGN_OR_RETURN(auto exact, load(stage));
  if (exact != nullptr) {
    // Later versions are then padded as they were before saving.
    sightings_.OfEntry(*stage.entry, family);
    return graphs_.Get(stage, family, [&](const Module&) { return exact; });
  }
  if (const auto padded = Pad(stage, family, find)) return padded->executable;
  return graphs_.Get(stage, family, std::bind_front(compile, Use::kThousandsOfRuns));
}

std::optional<ShapeCache::Made> Program::Pad(
    const Module& module, uint64_t family,
    absl::FunctionRef<std::shared_ptr<const Executable>(const Module&)> find) const {
  // A padded call copies its arguments, which would undo the point of donating them.
  if (!options_.pad_shapes || !module.donations.empty()) return std::nullopt;
  const bool counts_rows = options_.compile.precision == Precision::kExact;
  std::optional<PaddedGraph> padded = PadGraph(*module.entry, sightings_, {family, counts_rows});
  if (!padded) return std::nullopt;
  const std::shared_ptr<const Executable> executable = find(padded->module);
  if (executable == nullptr) return std::nullopt;
  Padding padding{.numbers = std::move(padded->numbers), .padded = executable};
  for (const Value each : module.entry->parameters()) padding.parameters.push_back(each.shape());
  for (const Value each : module.entry->results()) padding.results.push_back(each.shape());
  return {{MakePaddedCall(std::move(padding)), executable.get()}};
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

std::optional<ShapeCache::Made> Program::Load(absl::Span<const Shape> shapes,
                                              Purpose purpose) const {
  if (!has_saved_code()) return std::nullopt;
  const CustomCallResolver& resolve = options_.compile.resolve_custom_call;
  const auto exact = saved::LoadForInputs(model_.file(), shapes, options_.donate, resolve);
  if (!exact.ok() || *exact != nullptr) return {{exact}};
  if (purpose == Purpose::kExact || !options_.pad_shapes) return std::nullopt;
  const auto call = saved_padding_.Load(model_.file(), shapes, resolve);
  if (!call.ok()) return {{call}};
  if (*call == nullptr) return std::nullopt;
  return {{call, PaddingOf(**call)->padded.get()}};
}

ShapeCache::Made Program::LoadOrCompile(absl::Span<const Shape> shapes, Purpose purpose) const {
  if (auto loaded = Load(shapes, purpose)) return *std::move(loaded);
  const absl::StatusOr<Module> module = Import(shapes);
  if (!module.ok()) return {module.status()};
  const auto compile = [&](const Module& any) {
    return CompileModule(any, options_.compile, kPaddedUse);
  };
  // Any error is for the exact shapes to report.
  const auto find = [&](const Module& padded) {
    return purpose == Purpose::kLaterCall
               ? graphs_.Find(padded, kWholeModel)
               : graphs_.Get(padded, kWholeModel, compile).value_or(nullptr);
  };
  if (!std::ranges::all_of(inputs_, &ModelParameter::is_static)) {
    if (purpose == Purpose::kExact) {
      sightings_.OfEntry(*module->entry, kWholeModel);
    } else if (auto padded = Pad(*module, kWholeModel, find)) {
      return *std::move(padded);
    }
  }
  if (purpose == Purpose::kLaterCall) return {absl::NotFoundError("nothing is compiled ahead")};
  return {CompileModule(*module, options_.compile, Use::kThousandsOfRuns)};
}

void Program::LookAhead(absl::Span<const Shape> shapes) const {
  if (options_.cache_capacity < kShapesAhead) return;
  const std::vector<std::vector<Shape>> next = trend_.Follow(shapes, kShapesAhead);
  ParallelFor(options_.compile.threads, std::ssize(next), [&](int64_t i, int) {
    ShapeCache::Made made = LoadOrCompile(next[i], Purpose::kLaterCall);
    if (made.executable.ok()) cache_.Add(next[i], std::move(made));
  });
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::Specialize(
    absl::Span<const Shape> shapes) const {
  return cache_.Get(shapes, true, [&] { return LoadOrCompile(shapes, Purpose::kExact); });
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::Prepare(
    absl::Span<const Shape> shapes) const {
  bool newly_padded = false;
  auto executable = cache_.Get(shapes, false, [&]() -> ShapeCache::Made {
    if (needs_stages_ && Check(shapes).ok())
      return {absl::FailedPreconditionError("the model runs in stages")};
    // Looking ahead from saved code would parse the model.
    if (auto loaded = Load(shapes, Purpose::kCall)) return *std::move(loaded);
    ShapeCache::Made made = LoadOrCompile(shapes, Purpose::kCall);
    newly_padded = made.padded != nullptr;
    return made;
  });
  if (newly_padded) LookAhead(shapes);
  return executable;
}

absl::StatusOr<std::shared_ptr<const Executable>> Program::Prepare(
    absl::Span<const Tensor> arguments) const {
  if (auto found = cache_.Find(arguments)) return *std::move(found);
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
    if (results.ok()) {
      needs_stages_ = true;
      return results;
    }
    std::vector<Shape> shapes;
    for (const Tensor& argument : arguments) shapes.push_back(argument.shape());
    return model_.Explain(results.status(), WithFrozen(shapes));
  }
  BRAZE_RETURN_IF_ERROR(executable.status());
  std::vector<Tensor> results((*executable)->results().size());
  BRAZE_RETURN_IF_ERROR((*executable)->Run(arguments, absl::MakeSpan(results), options));
  return results;
}

std::vector<std::vector<Shape>> Program::CachedShapes() const { return cache_.List(); }

std::vector<std::pair<GraphPtr, std::shared_ptr<const Executable>>> Program::CompiledStages()
    const {
  return graphs_.List(kWholeModel);
}

}  // namespace braze
