#include "passes/pipeline.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/devices/body.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/transform.h"
#include "compiler/ir/verifier.h"
#include "compiler/report/remarks.h"
#include "passes/devices/devices.h"
#include "passes/expand/expand.h"
#include "passes/fusion/fusion.h"
#include "passes/onednn/passes.h"
#include "passes/simplify/simplify.h"
#include "runtime/progress.h"
#include "runtime/status.h"

namespace braze {
namespace {

// Makes a pass of a function from a graph, and perhaps the options, to a graph.
template <auto Function>
absl::StatusOr<Module> OnEntry(const Module& module, const CompileOptions& options) {
  Module result = module;
  if constexpr (std::is_invocable_v<decltype(Function), GraphPtr, CompileOptions>) {
    BRAZE_ASSIGN_OR_RETURN(result.entry, Function(module.entry, options));
  } else {
    BRAZE_ASSIGN_OR_RETURN(result.entry, Function(module.entry));
  }
  return result;
}

absl::StatusOr<Module> Skip(const Module& module, const CompileOptions&) { return module; }

absl::StatusOr<GraphPtr> WithoutOneDnnDots(const GraphPtr& graph, const CompileOptions& options) {
  if (options.remarks != nullptr) options.remarks->NothingTakesEpilogues("onednn-dots is disabled");
  return graph;
}

absl::StatusOr<GraphPtr> WithoutEpilogues(const GraphPtr& graph, const CompileOptions& options) {
  if (options.remarks != nullptr)
    options.remarks->NothingTakesEpilogues("onednn-epilogues is disabled");
  return graph;
}

// The first node of `before` that `after` does not have in its place.
const Node* FirstChange(const Graph& before, const Graph& after) {
  for (const Node& node : before.nodes()) {
    if (node.id >= after.nodes().size()) return &node;
    const Node& other = after.nodes()[node.id];
    if (node.op != other.op || node.shapes != other.shapes ||
        node.regions.size() != other.regions.size())
      return &node;
    for (size_t i = 0; i < node.regions.size(); ++i) {
      if (node.regions[i] == other.regions[i]) continue;
      if (const Node* inner = FirstChange(*node.regions[i], *other.regions[i])) return inner;
    }
  }
  return nullptr;
}

// Gives `module` itself, if `run` finds nothing to do in it.
absl::StatusOr<Module> ExpectNoWork(std::string_view name, Pass::Function run, const Module& module,
                                    const CompileOptions& options) {
  BRAZE_ASSIGN_OR_RETURN(const Module result, run(module, options));
  if (result.entry == module.entry || SameStructure(*result.entry, *module.entry)) return module;
  const Node* node = FirstChange(*module.entry, *result.entry);
  const std::string what =
      node == nullptr ? "it" : absl::StrCat(absl::StrJoin(node->shapes, ", "), " ", node->op);
  return At(node != nullptr && node->origin != nullptr ? node->origin->Where() : "",
            InvalidArgument("the pass ", name, " cannot be disabled for this program: ", what,
                            " would not run without it"));
}

absl::StatusOr<Module> AllDotsToOneDnn(const Module& module, const CompileOptions& options) {
  CompileOptions forced = options;
  forced.force_onednn = true;
  const Pass::Function run =
      std::ranges::count(options.disabled_passes, "onednn-dots") == 0 ? OnEntry<RewriteDots> : Skip;
  BRAZE_ASSIGN_OR_RETURN(const Module rest, run(module, forced));
  return ExpectNoWork("dots-to-loops", OnEntry<DotsToLoops>, rest, options);
}

// The passes up to this one see all devices. The rest see one program: the whole, or a device's.
constexpr size_t kPassesForAllDevices = 3;

absl::StatusOr<GraphPtr> OptimizeShards(const GraphPtr& graph, const CompileOptions& options) {
  return TransformWhere(
      graph, [](const Node& node) { return node.op == Op::kManual; },
      [&](Builder& b, const Node& node, ValueSpan operands) {
        const absl::StatusOr<Module> body = RunPasses(
            BodyOf(node), Pipeline().subspan(kPassesForAllDevices), BodyOptions(node, options));
        b.Fail(body.status());
        return b.Clone(node, operands, {body.ok() ? body->entry : nullptr});
      });
}

constexpr bool kOptional = true;
constexpr bool kRequired = false;

constexpr Pass kPipeline[] = {
    {"share-uniform-work", OnEntry<ShareUniformWork>, kOptional},
    {"place-shards", PlaceShards, kRequired},
    {"optimize-shards", OnEntry<OptimizeShards>, kRequired},

    // Before anything that may be disabled, so that the numbers drawn depend on the model alone.
    {"expand-random", OnEntry<ExpandRandom>, kRequired},

    // Simplification comes early, so that expansion finds less to do and constants in place.
    {"remove-empty-arrays", OnEntry<RemoveEmptyArrays>, kRequired},
    {"simplify", OnEntry<Simplify>, kOptional},
    {kFoldConstants, OnEntry<FoldConstants>, kOptional},

    // Expansion: rare ops and types become common ones.
    {"expand-special-functions", OnEntry<ExpandSpecialFunctions>, kRequired},
    {"expand-batch-norm", OnEntry<ExpandBatchNorm>, kRequired},
    {"expand-select-and-scatter", OnEntry<ExpandSelectAndScatter>, kRequired},
    {"expand-bitcasts", OnEntry<ExpandBitcasts>, kRequired},
    {"expand-linear-algebra", OnEntry<ExpandLinearAlgebra>, kOptional,
     OnEntry<LinearAlgebraToLibrary>},
    {"expand-complex", OnEntry<ExpandComplex>, kRequired},
    {"expand-sorts", OnEntry<ExpandSorts>, kRequired, OnEntry<SortsToNetworks>},

    // Simplification of what that left, and of loops.
    {"remove-empty-arrays", OnEntry<RemoveEmptyArrays>, kRequired},
    {"simplify", OnEntry<Simplify>, kOptional},
    {"simplify-loops", OnEntry<SimplifyLoops>, kOptional},

    // Contractions go to oneDNN. Convolutions leave transposes to merge, and dots of any type.
    {"onednn-convolutions", OnEntry<RewriteConvolutions>, kOptional, OnEntry<ConvolutionsToLoops>},
    {"simplify", OnEntry<Simplify>, kOptional},
    // Only now, or simplify would merge what a barrier keeps apart to save memory.
    {"remove-barriers", OnEntry<RemoveBarriers>, kOptional, OnEntry<BarriersToCopies>},
    {"expand-linear-algebra", OnEntry<ExpandLinearAlgebra>, kOptional,
     OnEntry<LinearAlgebraToLibrary>},
    {"onednn-dots", OnEntry<RewriteDots>, kOptional, OnEntry<WithoutOneDnnDots>},
    {"onednn-epilogues", OnEntry<FuseEpilogues>, kOptional, OnEntry<WithoutEpilogues>},
    {"skip-unused-rows", OnEntry<SkipUnusedRows>, kRequired},

    // Fusion of everything else.
    {"expand-complex-splats", OnEntry<ExpandComplexSplats>, kRequired},
    {"skip-masked-keys", OnEntry<SkipMaskedKeys>, kOptional},
    {"align-attention", OnEntry<AlignAttention>, kOptional},
    {"dots-to-loops", OnEntry<DotsToLoops>, kRequired, AllDotsToOneDnn},
    {"widen-sums", OnEntry<WidenSums>, kRequired, Skip},
    {"split-reductions", OnEntry<SplitReductions>, kOptional, OnEntry<WidenLongSums>},
    {"place-pieces", OnEntry<PlacePieces>, kOptional},
    {"fuse-loops", OnEntry<FuseLoops>, kOptional, OnEntry<SeparateOps>},
};

absl::StatusOr<Module> RunPass(const Pass& pass, const Module& module,
                               const CompileOptions& options) {
  if (std::ranges::count(options.disabled_passes, pass.name) == 0) return pass.run(module, options);
  if (pass.optional || pass.instead != nullptr) return SwitchedOff(pass).run(module, options);
  return ExpectNoWork(pass.name, pass.run, module, options);
}

// Verifies and dumps the IR as the options say. `step` counts the passes that have run.
absl::Status Inspect(const Module& module, int step, std::string_view name,
                     const CompileOptions& options) {
  if (!options.dump_directory.empty()) {
    const std::filesystem::path directory = options.dump_directory;
    const std::filesystem::path path = directory / absl::StrFormat("%02d-%s.hlo", step, name);
    std::error_code reported_below;
    std::filesystem::create_directories(directory, reported_below);
    std::ofstream file(path);
    file << ToString(module, {.max_constant_elements = 4096}) << std::flush;
    if (!file) return InvalidArgument("cannot write ", path.string());
  }
  return options.verify ? At(absl::StrCat("after ", name), Verify(module)) : absl::OkStatus();
}

}  // namespace

Pass SwitchedOff(const Pass& pass) {
  return {pass.name, pass.instead != nullptr ? pass.instead : Skip, pass.optional, pass.instead};
}

absl::Span<const Pass> Pipeline() { return kPipeline; }

absl::StatusOr<Module> RunPasses(Module module, absl::Span<const Pass> passes,
                                 const CompileOptions& options) {
  for (const std::string& name : options.disabled_passes)
    BRAZE_RETURN_IF_ERROR(FindPass(name).status());
  Progress progress("pass", std::ssize(passes));
  int step = 0;
  BRAZE_RETURN_IF_ERROR(Inspect(module, step, "import", options));
  for (const Pass& pass : passes) {
    progress.Advance(pass.name);
    const GraphPtr before = module.entry;
    BRAZE_ASSIGN_OR_RETURN(module, RunPass(pass, module, options));
    if (module.entry == before && std::ranges::count(options.disabled_passes, pass.name) != 0)
      continue;
    BRAZE_RETURN_IF_ERROR(Inspect(module, ++step, pass.name, options));
  }
  return module;
}

absl::StatusOr<Pass> FindPass(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Pass& pass : kPipeline) {
    if (pass.name == name) return pass;
    if (std::ranges::count(names, pass.name) == 0) names.push_back(pass.name);
  }
  return InvalidArgument("there is no pass named '", name, "'; the passes are ",
                         absl::StrJoin(names, ", "));
}

}  // namespace braze
