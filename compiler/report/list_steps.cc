#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/onednn_regions.h"
#include "compiler/report/reporter.h"
#include "compiler/report/work.h"

namespace braze {
namespace {

// Visits `task` and all the tasks in it.
void ForEachTask(const Task& task, absl::FunctionRef<void(const Task&)> visit) {
  visit(task);
  for (const Sequence& region : task.regions) {
    for (const Task& inner : region.tasks) ForEachTask(inner, visit);
  }
}

std::vector<std::string> MapsOf(const Graph& region) {
  std::vector<std::string> names;
  for (const Node& node : region.nodes()) {
    if (node.kind() == OpKind::kMap) names.emplace_back(Name(node.op));
  }
  return names;
}

class StepLister {
 public:
  StepLister(const Plan& plan, const Sources& sources, Report& report)
      : plan_(plan), sources_(sources), report_(report) {}

  void Run(const Sequence& main) {
    List(main, plan_.steps, {}, {.count = 1});
    auto footprint = static_cast<double>(plan_.arena_bytes);
    for (const Buffer& buffer : plan_.buffers) {
      if (buffer.kind != Buffer::Kind::kArena) footprint += static_cast<double>(buffer.bytes);
    }
    for (StepReport& step : report_.steps) {
      const StepReport* parent = step.parent ? &report_.steps[*step.parent] : nullptr;
      const double outer = parent != nullptr ? parent->reuse_distance : footprint;
      step.reuse_distance = step.kind == "loop" ? std::min(step.reuse_distance, outer) : outer;
    }
  }

 private:
  // How often something runs in one run of the program.
  struct Times {
    double count = 0;
    bool is_lower_bound = false;
  };

  void List(const Sequence& sequence, const Steps& steps, const StepReport& context, Times times) {
    for (size_t i = 0; i < steps.size(); ++i) {
      const Task& task = sequence.tasks[i];
      const int id = static_cast<int>(report_.steps.size());
      report_.steps.push_back(context);
      if (const auto* call = std::get_if<CallStep>(&steps[i])) {
        ListCall(task, *call, id);
        AddToTotals(report_.steps[id], times);
      } else {
        ListControl(task, steps[i], id, times);
      }
    }
  }

  void ListControl(const Task& task, const Step& step, int id, Times times) {
    StepReport& own = report_.steps[id];
    own.shape = absl::StrJoin(task.node->shapes, ", ");
    if (const auto op = sources_.Find(task.node->origin)) own.ops = {*op};
    Link(task.operands, task.results, id);
    if (const auto* loop = std::get_if<LoopStep>(&step)) {
      own.kind = "loop";
      own.trips = loop->trip_count;
      times.count *= static_cast<double>(loop->trip_count.value_or(1));
      times.is_lower_bound |= !loop->trip_count;
      List(task.regions[0], loop->condition, {.parent = id, .region = "condition"}, times);
      List(task.regions[1], loop->body, {.parent = id, .region = "body"}, times);
      for (const auto& [carry, next] : loop->swaps) {
        writers_.insert_or_assign(carry, std::vector(writers_[next]));
      }
    } else {
      own.kind = "branch";
      const std::vector<Steps>& branches = std::get<BranchStep>(step).branches;
      absl::flat_hash_map<BufferId, std::vector<int>> of_any_branch;
      for (size_t k = 0; k < branches.size(); ++k) {
        List(task.regions[k], branches[k], {.parent = id, .region = absl::StrCat("branch ", k)},
             {.is_lower_bound = true});
        for (const BufferId result : task.results) {
          const std::vector<int> writers = std::exchange(writers_[result], {id});
          std::ranges::copy(writers, std::back_inserter(of_any_branch[result]));
        }
      }
      for (auto& [result, writers] : of_any_branch) writers_[result] = std::move(writers);
    }
    report_.steps[id].end = static_cast<int>(report_.steps.size());
    for (size_t inner = id + 1; inner < report_.steps.size(); ++inner)
      report_.steps[id].reuse_distance += report_.steps[inner].work.bytes;
  }

  void ListCall(const Task& task, const CallStep& call, int id) {
    StepReport& step = report_.steps[id];
    step.routine = Printable(call.routine->Describe());
    step.kind = task.kind == Task::Kind::kCall   ? Name(task.node->op)
                : task.kind == Task::Kind::kCopy ? "copy"
                                                 : "kernel";
    std::set<int> ops, products;
    BufferIds operands, results;
    ForEachTask(task, [&](const Task& inner) {
      operands.insert(operands.end(), inner.operands.begin(), inner.operands.end());
      results.insert(results.end(), inner.results.begin(), inner.results.end());
      if (inner.kind == Task::Kind::kCopy && step.shape.empty())
        step.shape = inner.shape.ToString();
      if (inner.node == nullptr) return;
      // What is in a loop or a branch has tasks of its own.
      if (inner.regions.empty()) CollectOps(*inner.node, ops, products);
      if (const auto op = sources_.Find(inner.node->origin)) ops.insert(*op);
      if (step.kind == "native loop") return;
      step.shape = absl::StrJoin(inner.node->shapes, ", ");
      if (inner.kind != Task::Kind::kLoop) return;
      step.kind = "native loop";
      step.trips = inner.node->attrs<WhileAttrs>().trip_count;
    });
    step.ops.assign(ops.begin(), ops.end());
    step.products.assign(products.begin(), products.end());
    Link(operands, results, id);
    Count(task, call, step);
    // Its own plan is not followed.
    if (task.node != nullptr && task.node->op == Op::kManual) {
      step.kind = "devices";
      step.products.clear();
      step.work.is_lower_bound = true;
    }
    if (task.node != nullptr && std::holds_alternative<OneDnnAttrs>(task.node->attributes))
      DescribeOneDnn(task, *call.routine, step);
  }

  void CollectOps(const Node& node, std::set<int>& ops, std::set<int>& products) const {
    if (const auto op = sources_.Find(node.origin)) {
      ops.insert(*op);
      const bool multiplies =
          node.kind() == OpKind::kContract || node.op == Op::kMultiply || node.op == Op::kReduce;
      if (multiplies && Info(report_.ops[*op].op).kind == OpKind::kContract) products.insert(*op);
    }
    for (const GraphPtr& region : node.regions) {
      for (const Node& inner : region->nodes()) {
        if (inner.op != Op::kParameter && inner.op != Op::kConstant)
          CollectOps(inner, ops, products);
      }
    }
  }

  void Link(const BufferIds& operands, const BufferIds& results, int id) {
    std::set<int> inputs;
    for (const BufferId operand : operands) {
      const std::vector<int>& writers = writers_[operand];
      inputs.insert(writers.begin(), writers.end());
    }
    // The first steps of a loop or a branch follow it.
    const std::optional<int> parent = report_.steps[id].parent;
    if (parent && (inputs.empty() || *inputs.rbegin() < *parent)) inputs.insert(*parent);
    report_.steps[id].inputs.assign(inputs.begin(), inputs.end());
    for (const BufferId result : results) writers_[result] = {id};
  }

  // A buffer in scratch memory has no slot.
  void Count(const Task& task, const CallStep& call, StepReport& step) const {
    const TaskWork counted = CountWork(task);
    const absl::flat_hash_set<Slot> slots(call.slots.begin(), call.slots.end());
    step.work = counted.work;
    for (const auto* traffic : {&counted.reads, &counted.writes}) {
      for (const auto& [slot, touched] : *traffic) {
        if (!slots.contains(slot)) continue;
        const double bytes = std::min(touched, static_cast<double>(plan_.buffers[slot].bytes));
        step.work.bytes += bytes;
        if (plan_.buffers[slot].kind != Buffer::Kind::kArena) step.lasting_bytes += bytes;
      }
    }
  }

  void DescribeOneDnn(const Task& task, const Routine& routine, StepReport& step) const {
    using enum StepReport::Packing;
    constexpr const char* kPostOps[] = {"bias", "scale", "sum", "binary_add"};
    const Node& node = *task.node;
    const auto& attrs = node.attrs<OneDnnAttrs>();
    const LibraryUse use = routine.library_use();
    step.kind = node.op == Op::kOneDnnMatMul ? "matmul" : "convolution";
    step.implementation = use.implementation;
    for (const PostOp& post_op : attrs.post_ops)
      step.post_ops.emplace_back(kPostOps[static_cast<int>(post_op.kind)]);
    if (!node.regions.empty()) step.epilogue = MapsOf(*node.regions[0]);
    if (const Graph* prologue = PrologueOf(node)) step.prologue = MapsOf(*prologue);

    const Buffer& weights = plan_.buffers[task.operands[1]];
    const bool is_argument =
        weights.kind == Buffer::Kind::kParameter && !plan_.parameters[weights.position].donated;
    step.packing = use.packed_bytes == 0                     ? kNone
                   : !use.keeps_packed                       ? kEachCall
                   : weights.kind == Buffer::Kind::kConstant ? kOnce
                   : is_argument                             ? kOnceIfUnchanging
                                                             : kEachCall;
    step.packed_bytes = use.packed_bytes;
    // Each slice that a loop takes of stacked weights has a packed copy of its own.
    for (const int64_t limit : attrs.rhs.index_limits) {
      if (step.packing != kEachCall) step.packed_bytes *= limit + 1;
    }
  }

  void AddToTotals(const StepReport& step, Times times) {
    report_.work.flops += times.count * step.work.flops;
    report_.work.weighted_flops += times.count * step.work.weighted_flops;
    report_.work.bytes += times.count * step.work.bytes;
    report_.work.is_lower_bound |= times.is_lower_bound || step.work.is_lower_bound;
    if (step.packing == StepReport::Packing::kOnce) report_.packed_bytes += step.packed_bytes;
  }

  const Plan& plan_;
  const Sources& sources_;
  Report& report_;
  // The latest step to write each buffer, or one for each branch.
  absl::flat_hash_map<BufferId, std::vector<int>> writers_;
};

}  // namespace

void ListSteps(const Sequence& main, const Plan& plan, const Sources& sources, Report& report) {
  StepLister(plan, sources, report).Run(main);
}

}  // namespace braze
