#include "api/save.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "api/file.h"
#include "api/saved/saved_code.h"
#include "api/saved_padding.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/value_map.h"
#include "runtime/status.h"

namespace braze {
namespace {

// A model that was built in memory has no source, so it is printed. Its weights become further
// parameters, which are frozen, so that they are stored once and as they are.
absl::StatusOr<Model> Print(const Model& model, std::map<int, Tensor>& frozen) {
  constexpr int64_t kSmallestWeight = 64;
  std::vector<Shape> shapes;
  for (const ModelParameter& each : model.parameters()) shapes.push_back({each.type, each.dims});
  BRAZE_ASSIGN_OR_RETURN(Module module, model.Import(shapes));
  const Graph& graph = *module.entry;
  Builder b(graph.name());
  Values parameters;
  for (const Shape& shape : shapes) parameters.push_back(b.Parameter(shape));
  ValueMap values(graph, parameters);
  for (const Node& node : graph.nodes()) {
    const auto* constant = std::get_if<ConstantAttrs>(&node.attributes);
    if (constant != nullptr && constant->literal.shape().size() >= kSmallestWeight) {
      frozen[static_cast<int>(b.graph().parameters().size())] = constant->literal;
      values[node.result()] = b.Parameter(node.shape(), "weight");
    } else if (node.op != Op::kParameter) {
      values.Set(node, b.Clone(node, values[node.operands]));
    }
  }
  BRAZE_ASSIGN_OR_RETURN(module.entry, std::move(b).Build(values[graph.results()]));
  BRAZE_ASSIGN_OR_RETURN(SharedBytes text, SharedBytes::CopyOf(ToString(module)));
  saved::Source source{std::move(text), "<model>"};
  for (const ModelParameter& each : model.parameters()) source.parameter_names.push_back(each.name);
  return Model::FromSource(std::move(source));
}

// The oldest first.
std::vector<std::vector<Shape>> ShapesToSave(const Program& program) {
  std::vector<std::vector<Shape>> all;
  if (program.model().file() != nullptr) all = program.model().file()->portable().shapes;
  std::erase_if(all, [&](const auto& shapes) { return shapes.size() != program.inputs().size(); });
  for (std::vector<Shape>& shapes : program.CachedShapes()) {
    if (std::ranges::count(all, shapes) == 0) all.push_back(std::move(shapes));
  }
  return all;
}

// Whether to donate is up to each caller, so a model that can gets code for both ways.
absl::Status RecordExecutables(const Program& program, absl::Span<const std::vector<Shape>> all,
                               saved::Records& records) {
  ProgramOptions options = program.options();
  options.donate = !options.donate;
  options.compile.dump_directory.clear();
  BRAZE_ASSIGN_OR_RETURN(const auto twin, Program::Create(program.model(), options));
  const Program& donating = options.donate ? *twin : program;
  const std::vector<std::vector<Shape>> called = program.CachedShapes();
  PaddingRecorder paddings;
  std::optional<bool> can_donate;
  for (const std::vector<Shape>& shapes : all) {
    // What has run or been saved keeps its code, and so its bits.
    const bool is_decided =
        program.recompile_reason().empty() || std::ranges::count(called, shapes) != 0;
    const auto executable = is_decided ? program.Prepare(shapes) : program.Specialize(shapes);
    if (absl::IsFailedPrecondition(executable.status())) continue;
    BRAZE_RETURN_IF_ERROR(executable.status());
    if (!can_donate) {
      BRAZE_ASSIGN_OR_RETURN(const Module module, donating.Import(shapes));
      can_donate = !module.donations.empty();
    }
    if (const Padding* padding = PaddingOf(**executable)) {
      paddings.Record(*padding, records);
    } else {
      records[saved::KeyOfInputs(shapes, *can_donate && !options.donate)] =
          saved::RecordOf(**executable);
    }
    if (!*can_donate) continue;
    BRAZE_ASSIGN_OR_RETURN(const auto other, twin->Specialize(shapes));
    records[saved::KeyOfInputs(shapes, options.donate)] = saved::RecordOf(*other);
  }
  for (const auto& [stage, executable] : program.CompiledStages()) {
    records[saved::KeyOfStage(*stage)] = saved::RecordOf(*executable);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Save(const Program& program, const std::string& path) {
  const CompileOptions& options = program.options().compile;
  saved::Portable portable{.frozen = program.options().frozen,
                           .precision = options.precision,
                           .seed = options.seed,
                           .disabled_passes = options.disabled_passes,
                           .shapes = ShapesToSave(program)};
  Model model = program.model();
  if (model.source() == nullptr) {
    BRAZE_ASSIGN_OR_RETURN(model, Print(program.model(), portable.frozen));
  }
  portable.source = *model.source();
  portable.source.name = std::filesystem::path(portable.source.name).filename();

  // Damage must not be saved under a new checksum.
  BRAZE_RETURN_IF_ERROR(model.CheckFile());
  saved::Records records;
  model.RecordSignature(records);
  saved::RecordOptions(options, records);
  BRAZE_RETURN_IF_ERROR(RecordExecutables(program, portable.shapes, records));
  return WriteAtomically(path, [&](ByteSink sink) {
    BRAZE_RETURN_IF_ERROR(saved::Write(portable, records, sink));
    return model.CheckFile();
  });
}

}  // namespace braze
