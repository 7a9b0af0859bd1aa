#include "compiler/plan/kernels.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/plan/kernel_draft.h"
#include "compiler/plan/row_loops.h"
#include "runtime/cpu.h"

namespace braze {
namespace {

// Bounds on the search for each candidate, which keep the whole linear.
constexpr size_t kMostHoistedTasks = 256;
constexpr int kMostOpenKernels = 8;
// Only a reader this close behind a kernel brings its suppliers along.
constexpr int kNearbyTasks = 12;
// Tasks that only read the same buffer are merged if reading it twice would cost something.
constexpr int64_t kLeastSharedInputBytes = 16 << 10;

// Sets Task::shares_nest throughout. Within a nest, a buffer that is written may only be read
// element by element.
void ShareNests(Sequence& sequence) {
  std::optional<Dims> domain;
  bool was_replicated = false;
  absl::flat_hash_set<BufferId> written;
  absl::flat_hash_set<BufferId> read_freely;
  for (Task& task : sequence.tasks) {
    for (Sequence& region : task.regions) ShareNests(region);
    const FusionProfile profile = task.kind == Task::Kind::kFusion
                                      ? ProfileFusion(*task.node)
                                      : FusionProfile{.is_simple = false};
    BufferIds own_free_reads;
    for (size_t i = 0; i < profile.operands.size(); ++i) {
      if (!profile.operands[i].is_elementwise) own_free_reads.push_back(task.operands[i]);
    }
    task.shares_nest =
        profile.is_simple && domain == profile.domain && task.is_replicated == was_replicated &&
        std::ranges::none_of(own_free_reads, [&](BufferId b) { return written.contains(b); }) &&
        std::ranges::none_of(task.results, [&](BufferId b) { return read_freely.contains(b); });
    if (!task.shares_nest) {
      written.clear();
      read_freely.clear();
    }
    written.insert(task.results.begin(), task.results.end());
    read_freely.insert(own_free_reads.begin(), own_free_reads.end());
    was_replicated = task.is_replicated;
    domain = profile.is_simple ? std::optional(profile.domain) : std::nullopt;
  }
}

class KernelFormer {
 public:
  KernelFormer(std::vector<Task> tasks, Plan& plan) : plan_(plan) {
    for (Task& task : tasks) {
      std::optional<std::vector<Task>> tiled =
          task.kind == Task::Kind::kLoop ? TileLoop(task, plan) : std::nullopt;
      if (!tiled) {
        Enter(std::move(task));
        continue;
      }
      ShareNests(tiled->back().regions[0]);
      for (Task& part : *tiled) Enter(std::move(part));
    }
    FindDependences();
  }

  std::vector<Task> Run() && {
    for (int id = 0; id < std::ssize(entries_); ++id) Emit(id, 0);
    return std::move(emitted_);
  }

 private:
  enum class State : uint8_t { kWaiting, kInOpenKernel, kEmitted };

  struct Entry {
    Task task;
    std::optional<FusionProfile> profile;
    std::vector<int> predecessors;
    // Successors, and the next reader of a large input.
    std::vector<int> relatives;
    // The predecessors that it would rather have in its own kernel.
    std::vector<int> suppliers;
    State state = State::kWaiting;
  };

  void Enter(Task task) {
    std::optional<FusionProfile> profile = ProfileTask(task);
    entries_.push_back({std::move(task), std::move(profile)});
  }

  bool Expands(const Task& task) const {
    if (task.kind != Task::Kind::kFusion) return false;
    int64_t read = 0;
    for (BufferId operand : task.operands) read += plan_.buffers[operand].bytes;
    const int64_t written = plan_.buffers[task.results[0]].bytes;
    return written >= L2CacheBytes() && written > 2 * read;
  }

  bool IsBulkSupply(const Entry& writer, const Entry& reader, size_t operand) const {
    return writer.profile && reader.profile &&
           plan_.buffers[reader.task.operands[operand]].bytes >= L2CacheBytes() &&
           (Expands(writer.task) || reader.profile->operands[operand].is_elementwise);
  }

  void FindDependences() {
    struct History {
      int writer = -1;
      std::vector<int> readers;
    };
    absl::flat_hash_map<BufferId, History> histories;
    int last_effect = -1;
    for (int id = 0; id < std::ssize(entries_); ++id) {
      const Task& task = entries_[id].task;
      // A task that makes much of little is not drawn ahead of its readers, or all of it is stored.
      const auto relate = [&, expands = Expands(task)](int earlier) {
        if (!expands) entries_[earlier].relatives.push_back(id);
      };
      const auto follow = [&](int earlier) {
        if (earlier < 0 || earlier == id) return;
        entries_[id].predecessors.push_back(earlier);
        relate(earlier);
      };
      for (size_t i = 0; i < task.operands.size(); ++i) {
        const BufferId operand = task.operands[i];
        History& history = histories[operand];
        if (!history.readers.empty() && history.readers.back() == id) continue;
        follow(history.writer);
        // Beside a task that expands, one read less is nothing. And the readers of both, such as
        // the product of scores and values that were cut from the queries' array, could not join
        // them.
        if (!history.readers.empty() && plan_.buffers[operand].bytes >= kLeastSharedInputBytes &&
            !Expands(entries_[history.readers.back()].task))
          relate(history.readers.back());
        if (history.writer >= 0 && IsBulkSupply(entries_[history.writer], entries_[id], i))
          entries_[id].suppliers.push_back(history.writer);
        history.readers.push_back(id);
      }
      // A branch may also use up operands that are not among its results.
      BufferIds written = task.results;
      if (task.kind == Task::Kind::kBranch)
        written.insert(written.end(), task.operands.begin(), task.operands.end());
      for (BufferId buffer : written) {
        History& history = histories[buffer];
        follow(std::exchange(history.writer, id));
        for (int reader : std::exchange(history.readers, {})) follow(reader);
      }
      if (task.node != nullptr && task.node->HasSideEffect())
        follow(std::exchange(last_effect, id));
    }
  }

  // The task's predecessors have been emitted.
  void Emit(int id, int depth) {
    Entry& entry = entries_[id];
    if (entry.state != State::kWaiting) return;
    if (!entry.profile) {
      if (entry.task.kind != Task::Kind::kKernel) {
        for (Sequence& region : entry.task.regions) FormKernels(region, plan_);
      }
      entry.state = State::kEmitted;
      emitted_.push_back(std::move(entry.task));
      return;
    }
    KernelDraft draft(plan_);
    std::vector<int> members;
    absl::flat_hash_set<int> deferred;
    absl::flat_hash_set<int> invited;
    for (std::set<int> candidates = {id}; !candidates.empty();) {
      const int next = candidates.extract(candidates.begin()).value();
      Entry& candidate = entries_[next];
      if (candidate.state != State::kWaiting || !candidate.profile) continue;
      const auto is_member = [&](int task) { return std::ranges::count(members, task) != 0; };
      if (next != id && !candidate.suppliers.empty() && next <= members.back() + kNearbyTasks &&
          (invited.contains(next) || std::ranges::any_of(candidate.predecessors, is_member)) &&
          HasRoomForSuppliers(draft, candidate) && deferred.insert(next).second) {
        invited.insert(candidate.suppliers.begin(), candidate.suppliers.end());
        candidates.insert(candidate.suppliers.begin(), candidate.suppliers.end());
        candidates.insert(next);
        continue;
      }
      const std::optional<FusionProfile> profile =
          next == id ? candidate.profile : AcceptedProfile(draft, candidate);
      if (!profile || (next != id && !EmitAncestors(next, members, depth))) continue;
      candidate.task.accumulates = profile->accumulates;
      draft.Add(candidate.task, *profile);
      candidate.state = State::kInOpenKernel;
      members.push_back(next);
      candidates.insert(candidate.relatives.begin(), candidate.relatives.end());
    }
    Close(members, draft);
  }

  static std::optional<FusionProfile> AcceptedProfile(const KernelDraft& draft,
                                                      const Entry& entry) {
    if (draft.Accepts(entry.task, *entry.profile)) return entry.profile;
    if (entry.task.kind != Task::Kind::kFusion) return std::nullopt;
    std::optional<FusionProfile> in_parts = ProfileAccumulation(*entry.task.node);
    return in_parts && draft.Accepts(entry.task, *in_parts) ? in_parts : std::nullopt;
  }

  // Suppliers that came along in vain would be parted from their reader, and stored whole.
  bool HasRoomForSuppliers(const KernelDraft& draft, const Entry& reader) const {
    const int64_t rows =
        draft.RowsWith(reader.task, AcceptedProfile(draft, reader).value_or(*reader.profile));
    return rows == draft.rows() || std::ranges::all_of(reader.suppliers, [&](int supplier) {
             return plan_.buffers[entries_[supplier].task.results[0]].bytes / rows <
                    L2CacheBytes() / 2;
           });
  }

  // Emits, ahead of the open kernel, whatever else task `id` waits for. Fails if any of that waits
  // for an open kernel itself, or expands.
  bool EmitAncestors(int id, const std::vector<int>& members, int depth) {
    std::vector<int> waiting = {id};
    absl::flat_hash_set<int> seen;
    for (size_t next = 0; next < waiting.size(); ++next) {
      if (next > kMostHoistedTasks ||
          (next > 0 && (depth >= kMostOpenKernels || Expands(entries_[waiting[next]].task))))
        return false;
      for (int earlier : entries_[waiting[next]].predecessors) {
        const State state = entries_[earlier].state;
        if (state == State::kWaiting && seen.insert(earlier).second) waiting.push_back(earlier);
        if (state == State::kInOpenKernel &&
            (next > 0 || std::ranges::count(members, earlier) == 0))
          return false;
      }
    }
    // While they form kernels of their own, task `id` is not for them to take.
    entries_[id].state = State::kInOpenKernel;
    std::ranges::sort(waiting);
    for (int ancestor : waiting) Emit(ancestor, depth + 1);
    return true;
  }

  void Close(const std::vector<int>& members, const KernelDraft& draft) {
    Task kernel{
        .kind = Task::Kind::kKernel, .regions = {Sequence{}}, .tiling = draft.ChooseTiling()};
    std::vector<Task>& tasks = kernel.regions[0].tasks;
    for (int member : members) {
      entries_[member].state = State::kEmitted;
      tasks.push_back(std::move(entries_[member].task));
      tasks.back().accumulates &= draft.CutsSums(kernel.tiling);
    }
    if (std::ranges::all_of(tasks,
                            [](const Task& task) { return task.kind == Task::Kind::kCopy; })) {
      std::ranges::move(tasks, std::back_inserter(emitted_));
      return;
    }
    ShareNests(kernel.regions[0]);
    emitted_.push_back(std::move(kernel));
  }

  Plan& plan_;
  std::vector<Entry> entries_;
  std::vector<Task> emitted_;
};

}  // namespace

void FormKernels(Sequence& sequence, Plan& plan) {
  sequence.tasks = KernelFormer(std::move(sequence.tasks), plan).Run();
}

}  // namespace braze
