// What an executable consists of: buffers and the steps that fill them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/blueprint.h"
#include "runtime/routine.h"
#include "runtime/shape.h"
#include "runtime/tensor.h"

namespace braze {

// An index into the table of buffer addresses that each run keeps.
using Slot = int;

struct Parameter {
  std::string name;
  Shape shape;
  bool donated = false;
};

struct Result {
  Shape shape;
  // The donated parameter whose memory holds this result.
  std::optional<int> donor;
};

struct Buffer {
  enum class Kind : uint8_t { kArena, kParameter, kResult, kConstant };
  Kind kind = Kind::kArena;
  // The offset in the arena, or the position among the parameters, results or constants.
  int64_t position = 0;
  int64_t bytes = 0;
};

struct Step;
using Steps = std::vector<Step>;

struct CallStep {
  std::shared_ptr<Routine> routine;
  std::vector<Slot> slots;
  // The place in the source, for errors.
  std::string origin;
  // What the routine was built from.
  Blueprint blueprint;
};

struct LoopStep {
  // When it is known, there is no condition to run.
  std::optional<int64_t> trip_count;
  Steps condition;
  Slot predicate = 0;
  Steps body;
  // A carry, and the slot in which the body leaves its next value. After each trip the two trade
  // addresses, pair by pair in this order.
  std::vector<std::pair<Slot, Slot>> swaps;
  // Invariant buffers that every trip multiplies by. Whatever they are, they stay packed until the
  // loop ends.
  std::vector<Slot> weights;
};

struct BranchStep {
  // Holds an s32. Out of range means the last branch.
  Slot index = 0;
  std::vector<Steps> branches;
};

struct Step : std::variant<CallStep, LoopStep, BranchStep> {
  using variant::variant;
};

class Timeline;

// It is saved field by field (see archive.h), so it holds plain data and what a process can remake.
struct Plan {
  std::vector<Parameter> parameters;
  std::vector<Result> results;
  std::vector<Tensor> constants;
  // By slot.
  std::vector<Buffer> buffers;
  int64_t arena_bytes = 0;
  int threads = 1;
  // Gives every arena buffer pages of its own that end at an inaccessible one. For tests:
  // sanitizers do not see generated code.
  bool guard_pages = false;
  Steps steps;
  // If not null, each run is timed into it. It is no part of a saved plan.
  std::shared_ptr<Timeline> timeline;
  // If set, it is called before and after each run, which fails if it does.
  std::function<absl::Status()> guard;
};

using Routines = std::vector<std::shared_ptr<Routine>>;

// For steps that were saved: gives each call its routine again, and appends that to `routines`.
absl::Status BuildRoutines(Steps& steps, const CustomCallResolver& resolve, Routines& routines);
absl::Status PrepareRoutines(const Routines& routines, int threads);

}  // namespace braze
