#include "compiler/plan/placement.h"

#include <algorithm>
#include <limits>

#include "compiler/plan/arena.h"
#include "compiler/plan/fusion_profile.h"

namespace braze {
namespace {

struct Span {
  int64_t first = std::numeric_limits<int64_t>::max();
  int64_t last = -1;

  void Include(int64_t time) { *this = {std::min(first, time), std::max(last, time)}; }
};

struct Lifetime {
  // In steps, for which a whole kernel is one, and in the loop nests of kernels.
  Span steps;
  Span nests;
  // The kernel of the first use, if that is in one.
  const Task* kernel = nullptr;
  bool is_replicated = false;
};

// Regions capture nothing, so a loop that holds its operands and next values from its start to its
// end holds all that outlives a trip.
class LifetimeAnalysis {
 public:
  LifetimeAnalysis(const Sequence& main, size_t buffers) : lifetimes_(buffers) {
    Visit(main);
    Touch(main.results);
  }

  const Lifetime& operator[](BufferId buffer) const { return lifetimes_[buffer]; }

 private:
  void Touch(const BufferIds& buffers) {
    for (BufferId buffer : buffers) {
      Lifetime& lifetime = lifetimes_[buffer];
      if (lifetime.steps.last < 0) lifetime.kernel = kernel_;
      lifetime.steps.Include(step_);
      lifetime.nests.Include(nest_);
    }
  }

  void Tick() {
    ++nest_;
    if (kernel_ == nullptr) ++step_;
  }

  void Visit(const Sequence& sequence) {
    for (const Task& task : sequence.tasks) {
      if (!task.shares_nest) Tick();
      if (task.kind == Task::Kind::kKernel) {
        kernel_ = &task;
        Visit(task.regions[0]);
        kernel_ = nullptr;
        continue;
      }
      Hold(task);
      for (BufferId result : task.results) lifetimes_[result].is_replicated |= task.is_replicated;
      for (const Sequence& region : task.regions) {
        Visit(region);
        Touch(region.results);
      }
      if (!task.regions.empty()) Hold(task);
    }
    Tick();
  }

  void Hold(const Task& task) {
    Touch(task.operands);
    Touch(task.results);
    if (task.kind == Task::Kind::kLoop) Touch(task.regions[1].results);
  }

  std::vector<Lifetime> lifetimes_;
  int64_t step_ = 0;
  int64_t nest_ = 0;
  const Task* kernel_ = nullptr;
};

// Whether `kernel` has read each element of `input` for the last time when it first writes the
// same bytes of `output`.
bool ReadsBeforeWriting(const Task& kernel, BufferId input, BufferId output) {
  const int64_t rows = kernel.tiling.total_rows();
  bool is_written = false;
  bool nest_is_elementwise = true;
  for (const Task& task : kernel.regions[0].tasks) {
    const bool reads = std::ranges::count(task.operands, input) > 0;
    const bool writes = std::ranges::count(task.results, output) > 0;
    if (!task.shares_nest) nest_is_elementwise = true;
    if (!reads && !writes) continue;
    if (task.kind != Task::Kind::kFusion || (reads && is_written)) return false;
    const FusionProfile profile =
        task.accumulates ? *ProfileAccumulation(*task.node) : ProfileFusion(*task.node);
    for (size_t i = 0; i < task.operands.size(); ++i) {
      if (task.operands[i] != input) continue;
      if (profile.operands[i].alignment % rows != 0) return false;
      nest_is_elementwise &= profile.operands[i].is_elementwise;
    }
    if (writes && (!nest_is_elementwise || profile.result_alignment % rows != 0)) return false;
    is_written |= writes;
  }
  return true;
}

// Moves results into the donated arguments that are dead by then. The entry's parameters are the
// first buffers.
void ReuseDonations(const Module& module, const Sequence& main, const LifetimeAnalysis& lifetimes,
                    Plan& plan) {
  std::vector<bool> is_spent(plan.parameters.size());
  for (const Result& result : plan.results) {
    if (result.donor) is_spent[*result.donor] = true;
  }
  const auto try_reuse = [&](int parameter, int result) {
    const BufferId output = main.results[result];
    const Lifetime& lifetime = lifetimes[output];
    const Shape& shape = plan.parameters[parameter].shape;
    if (is_spent[parameter] || plan.results[result].donor || shape.empty() ||
        shape.bytes() != plan.buffers[output].bytes ||
        shape.size() != plan.results[result].shape.size()) {
      return;
    }
    const int64_t last_read = lifetimes[parameter].steps.last;
    if (last_read < lifetime.steps.first ||
        (last_read == lifetime.steps.first && lifetime.kernel != nullptr &&
         ReadsBeforeWriting(*lifetime.kernel, parameter, output))) {
      is_spent[parameter] = true;
      plan.results[result].donor = parameter;
    }
  };
  for (const auto& [parameter, result] : module.donations) {
    if (result >= 0) try_reuse(parameter, result);
  }
  for (const auto& [parameter, result] : module.donations) {
    for (int any = 0; result < 0 && !is_spent[parameter] && any < std::ssize(plan.results); ++any)
      try_reuse(parameter, any);
  }
}

// Blocks, and the buffer of each.
struct Pack {
  std::vector<ArenaBlock> blocks;
  BufferIds buffers;
};

}  // namespace

ScratchPlacement PlaceBuffers(const Module& module, const Sequence& main, Plan& plan) {
  const LifetimeAnalysis lifetimes(main, plan.buffers.size());
  ReuseDonations(module, main, lifetimes, plan);

  // By kernel; null stands for the arena.
  absl::flat_hash_map<const Task*, Pack> packs;
  for (BufferId buffer = 0; buffer < std::ssize(plan.buffers); ++buffer) {
    const auto& [steps, nests, first_kernel, is_replicated] = lifetimes[buffer];
    if (plan.buffers[buffer].kind != Buffer::Kind::kArena || steps.last < 0) continue;
    const Task* kernel = steps.first == steps.last ? first_kernel : nullptr;
    const int64_t bytes = plan.buffers[buffer].bytes;
    Pack& pack = packs[kernel];
    pack.buffers.push_back(buffer);
    pack.blocks.push_back(
        kernel == nullptr
            ? ArenaBlock{bytes, steps.first, steps.last}
            : ArenaBlock{
                  is_replicated ? bytes : bytes / kernel->tiling.total_rows() * kernel->tiling.rows,
                  nests.first, nests.last});
  }

  ScratchPlacement scratch{std::vector<std::optional<int64_t>>(plan.buffers.size()),
                           std::vector<int64_t>(plan.buffers.size()),
                           std::vector<bool>(plan.buffers.size())};
  for (auto& [kernel, pack] : packs) {
    (kernel == nullptr ? plan.arena_bytes : scratch.bytes_by_kernel[kernel]) =
        (kernel == nullptr && plan.threads > 1 ? PackSharedArena
                                               : PackArena)(absl::MakeSpan(pack.blocks));
    for (size_t i = 0; i < pack.buffers.size(); ++i) {
      if (kernel == nullptr) {
        plan.buffers[pack.buffers[i]].position = pack.blocks[i].offset;
      } else {
        scratch.offsets[pack.buffers[i]] = pack.blocks[i].offset;
        scratch.bytes[pack.buffers[i]] = pack.blocks[i].bytes;
        scratch.is_replicated[pack.buffers[i]] = lifetimes[pack.buffers[i]].is_replicated;
        plan.buffers[pack.buffers[i]].bytes = 0;
      }
    }
  }
  return scratch;
}

}  // namespace braze
