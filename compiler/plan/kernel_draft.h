// A kernel in the making: decides which tasks may join it, and how to tile them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/plan/fusion_profile.h"
#include "compiler/plan/task.h"
#include "runtime/plan.h"

namespace braze {

// For a task that can be generated code. A loop or a branch can if all its tasks can, and none of
// them is worth several threads.
std::optional<FusionProfile> ProfileTask(const Task& task);

class KernelDraft {
 public:
  explicit KernelDraft(const Plan& plan) : plan_(plan) {}

  // Whether the task would be right and profitable after those added so far.
  bool Accepts(const Task& task, const FusionProfile& profile) const;
  void Add(const Task& task, const FusionProfile& profile);

  // For a loop's carries, which are read before the task that writes them is added.
  void ExpectWritten(BufferId buffer) {
    uses_[buffer].is_written = true;
    repeats_ = true;
  }

  int64_t rows() const { return rows_; }
  // The most rows into which the kernel could be cut with the task in it.
  int64_t RowsWith(const Task& task, const FusionProfile& profile) const;
  Tiling ChooseTiling() const;
  // Whether under that tiling the members that accumulate have their sums cut.
  bool CutsSums(const Tiling& tiling) const { return sums_ % tiling.total_rows() != 0; }

 private:
  struct Use {
    int64_t alignment = 0;
    bool is_written = false;
  };

  struct Bytes {
    // In the buffers that are cut into rows, and in what each row reads of the others.
    int64_t own = 0;
    int64_t shared = 0;
  };

  bool HasEnoughRows(int64_t rows) const;
  bool FitsCache(const Task& task, const FusionProfile& profile, int64_t rows) const;
  Bytes Traffic() const;
  double DesiredTiles() const;

  const Plan& plan_;
  absl::flat_hash_map<BufferId, Use> uses_;
  int members_ = 0;
  // Whether the members run again on what they wrote.
  bool repeats_ = false;
  int64_t rows_ = 0;
  // The members' distinct ones, in order.
  std::vector<Dims> domains_;
  bool is_scatter_ = false;
  bool multiplies_matrices_ = false;
  // If members accumulate: the domain of the first, and how many separate sums each has.
  Dims term_domain_;
  int64_t sums_ = 0;
  int64_t smallest_domain_ = 0;

  int64_t code_size_ = 0;
  double nanoseconds_ = 0;
  // Of the members that could use several threads, the longest.
  double longest_divisible_ = 0;
};

}  // namespace braze
