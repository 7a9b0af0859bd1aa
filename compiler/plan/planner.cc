#include "compiler/plan/planner.h"

#include <algorithm>
#include <fstream>
#include <functional>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "compiler/codegen/kernel.h"
#include "compiler/codegen/llvm/jit.h"
#include "compiler/devices/body.h"
#include "compiler/ir/queries.h"
#include "compiler/plan/buffers.h"
#include "compiler/plan/checker.h"
#include "compiler/plan/fusion_profile.h"
#include "compiler/plan/kernel_signature.h"
#include "compiler/plan/kernels.h"
#include "compiler/plan/lower_devices.h"
#include "compiler/plan/lowering.h"
#include "compiler/plan/placement.h"
#include "runtime/copy.h"
#include "runtime/progress.h"
#include "runtime/status.h"
#include "runtime/tiled_kernel.h"

namespace braze {
namespace {

using Job = std::function<absl::Status()>;

absl::Status RunJobs(std::string_view activity, const std::vector<Job>& jobs, int threads) {
  Progress progress(activity, std::ssize(jobs));
  std::vector<absl::Status> statuses(jobs.size());
  ParallelFor(threads, std::ssize(jobs), [&](int64_t job, int) {
    statuses[job] = jobs[job]();
    progress.Advance();
  });
  for (const absl::Status& status : statuses) BRAZE_RETURN_IF_ERROR(status);
  return absl::OkStatus();
}

std::string Where(const Task& task) {
  if (task.kind == Task::Kind::kKernel) return Where(task.regions[0].tasks.back());
  return task.node != nullptr && task.node->origin != nullptr ? task.node->origin->Where() : "";
}

// The byte that a kernel writes throughout its one result, if it does no more than that.
std::optional<uint8_t> FillByte(const Task& kernel) {
  const std::vector<Task>& tasks = kernel.regions[0].tasks;
  if (tasks.size() != 1 || tasks[0].kind != Task::Kind::kFusion) return std::nullopt;
  const std::optional<Tensor> splat = SplatOf(tasks[0].node->regions[0]->results()[0]);
  if (!splat) return std::nullopt;
  const absl::Span<uint8_t> bytes = splat->elements<uint8_t>();
  return std::ranges::count(bytes, bytes[0]) == std::ssize(bytes) ? std::optional(bytes[0])
                                                                  : std::nullopt;
}

// `threads` do the compiling.
absl::StatusOr<Plan> MakePlanOn(int threads, const Module& module, const CompileOptions& options,
                                const PlanObserver& observe, Use use);

// Turns tasks into steps. Making their routines is slow, and is left to jobs that run in parallel.
class StepMaker {
 public:
  StepMaker(const Plan& plan, const ScratchPlacement& scratch, const CompileOptions& options,
            int threads)
      : plan_(plan),
        scratch_(scratch),
        options_(options),
        threads_(threads),
        jit_(options.isa, options.dump_directory) {}

  absl::Status Run(const Sequence& main, Use use, Steps& steps) {
    BRAZE_RETURN_IF_ERROR(Lower(main, use == Use::kTensOfRuns ? 0.01 : 1, steps));
    BRAZE_RETURN_IF_ERROR(RunJobs("kernels", emissions_, threads_));
    std::vector<Job> jobs = std::move(preparations_);
    const int64_t batches = jit_.FormBatches(threads_);
    for (int64_t batch = 0; batch < batches; ++batch) {
      jobs.insert(jobs.begin() + std::ssize(jobs) * batch / batches,
                  [this, batch] { return jit_.CompileBatch(batch); });
    }
    return RunJobs("machine code", jobs, threads_);
  }

 private:
  // Jobs point into `steps`, so it is sized first.
  absl::Status Lower(const Sequence& sequence, double runs, Steps& steps) {
    steps.resize(sequence.tasks.size());
    for (size_t i = 0; i < steps.size(); ++i) {
      const Task& task = sequence.tasks[i];
      if (task.kind == Task::Kind::kLoop) {
        BRAZE_RETURN_IF_ERROR(LowerLoop(task, runs, steps[i].emplace<LoopStep>()));
      } else if (task.kind == Task::Kind::kBranch) {
        auto& step =
            steps[i].emplace<BranchStep>(task.operands[0], std::vector<Steps>(task.regions.size()));
        for (size_t k = 0; k < task.regions.size(); ++k)
          BRAZE_RETURN_IF_ERROR(Lower(task.regions[k], runs, step.branches[k]));
      } else {
        BRAZE_RETURN_IF_ERROR(LowerCall(task, runs, steps[i].emplace<CallStep>()));
      }
    }
    return absl::OkStatus();
  }

  absl::Status LowerLoop(const Task& loop, double runs, LoopStep& step) {
    const Sequence& body = loop.regions[1];
    runs *= EstimatedTrips(*loop.node);
    if (!loop.node->regions[0]->has_side_effect())
      step.trip_count = loop.node->attrs<WhileAttrs>().trip_count;
    step.predicate = loop.regions[0].results[0];
    step.weights = InvariantWeights(loop);
    for (size_t i : MovedCarries(loop)) step.swaps.emplace_back(loop.results[i], body.results[i]);
    if (!step.trip_count) BRAZE_RETURN_IF_ERROR(Lower(loop.regions[0], runs, step.condition));
    return Lower(body, runs, step.body);
  }

  absl::Status LowerCall(const Task& task, double runs, CallStep& step) {
    step.origin = Where(task);
    step.slots.assign(task.operands.begin(), task.operands.end());
    step.slots.insert(step.slots.end(), task.results.begin(), task.results.end());
    if (task.kind == Task::Kind::kCopy) {
      return Build(Blueprint::Of<MakeCopy>(task.shape.bytes()), step);
    }
    if (task.kind == Task::Kind::kKernel) return LowerKernel(task, runs, step);
    const Node& node = *task.node;
    BRAZE_ASSIGN_OR_RETURN(Blueprint blueprint, LowerNode(node));
    if (const absl::Status built = Build(std::move(blueprint), step); !built.ok())
      return AtOrigin(node, built);
    preparations_.emplace_back([&step] { return At(step.origin, step.routine->Prepare()); });
    return absl::OkStatus();
  }

  absl::StatusOr<Blueprint> LowerNode(const Node& node) {
    if (std::holds_alternative<OneDnnAttrs>(node.attributes))
      return LowerToOneDnn(node, options_, std::bind_front(&StepMaker::CompileEpilogue, this));
    if (IsCollective(node.op) || IsDeviceId(node.op)) return LowerCollective(node);
    if (node.op != Op::kManual) return LowerToLibrary(node, options_);
    BRAZE_ASSIGN_OR_RETURN(Plan body,
                           MakePlanOn(threads_, BodyOf(node), BodyOptions(node, options_), nullptr,
                                      Use::kThousandsOfRuns));
    return LowerManual(node, std::move(body), options_);
  }

  absl::Status Build(Blueprint blueprint, CallStep& step) const {
    BRAZE_ASSIGN_OR_RETURN(step.routine, blueprint.Build(options_.resolve_custom_call));
    step.blueprint = std::move(blueprint);
    return absl::OkStatus();
  }

  absl::StatusOr<EpilogueKernel> CompileEpilogue(const GraphPtr& epilogue, int64_t columns,
                                                 int64_t tile_stride, int64_t column_multiple) {
    return EpilogueKernel{jit_.Add(
        codegen::EmitEpilogue(*epilogue, columns, tile_stride, column_multiple, options_.isa))};
  }

  absl::Status LowerKernel(const Task& kernel, double runs, CallStep& step) {
    if (const std::optional<uint8_t> byte = FillByte(kernel)) {
      const BufferId result = kernel.regions[0].tasks[0].results[0];
      step.slots = {result};
      return Build(Blueprint::Of<MakeFill>(plan_.buffers[result].bytes, *byte), step);
    }
    KernelSignature signature = signer_.Sign(kernel);
    step.slots = signature.table;
    signature.key.push_back(kernel.tiling.parallel ? 1 : 0);
    const auto [entry, is_new] = steps_by_signature_.try_emplace(std::move(signature.key));
    entry->second.push_back(&step);
    if (!is_new) return absl::OkStatus();
    emissions_.emplace_back(
        [this, &kernel, runs, places = std::move(signature.places), &steps = entry->second] {
          const auto locate = [&](BufferId buffer) { return places.at(buffer); };
          const auto scratch = scratch_.bytes_by_kernel.find(&kernel);
          const double all_runs = runs * static_cast<double>(steps.size());
          const auto blueprint = Blueprint::Of<MakeTiledKernel>(TiledKernel::Description{
              .code = jit_.Add(codegen::EmitKernel(kernel, locate, all_runs, options_.isa)),
              .tiles = kernel.tiling.tiles(),
              .chain = kernel.tiling.chain,
              .parallel = kernel.tiling.parallel,
              .scratch_bytes = scratch == scratch_.bytes_by_kernel.end() ? 0 : scratch->second});
          for (CallStep* twin : steps) BRAZE_RETURN_IF_ERROR(Build(blueprint, *twin));
          return absl::OkStatus();
        });
    return absl::OkStatus();
  }

  const Plan& plan_;
  const ScratchPlacement& scratch_;
  const CompileOptions& options_;
  int threads_;
  codegen::Jit jit_;
  KernelSigner signer_{scratch_};
  absl::node_hash_map<std::vector<int64_t>, std::vector<CallStep*>> steps_by_signature_;
  std::vector<Job> emissions_;
  std::vector<Job> preparations_;
};

absl::StatusOr<Plan> MakePlanOn(int threads, const Module& module, const CompileOptions& options,
                                const PlanObserver& observe, Use use) {
  auto [plan, main] = AssignBuffers(module);
  plan.threads = options.threads;
  plan.guard_pages = options.guard_pages;
  for (const Tensor& constant : plan.constants)
    constant.storage()->set_stability(Storage::Stability::kConstant);
  FormKernels(main, plan);
  const ScratchPlacement scratch = PlaceBuffers(module, main, plan);
  if (!options.dump_directory.empty())
    std::ofstream(options.dump_directory + "/tasks.txt") << ToString(main);
  if (options.verify) BRAZE_RETURN_IF_ERROR(CheckSchedule(*module.entry, main, plan, scratch));
  BRAZE_RETURN_IF_ERROR(StepMaker(plan, scratch, options, threads).Run(main, use, plan.steps));
  if (observe) observe(main, plan);
  return std::move(plan);
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const Module& module, const CompileOptions& options,
                              const PlanObserver& observe, Use use) {
  return MakePlanOn(std::min(options.threads, DefaultThreadCount()), module, options, observe, use);
}

}  // namespace braze
