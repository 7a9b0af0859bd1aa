// What a compilation did, as plain data. Its text is valid UTF-8 without control characters.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/graph.h"
#include "runtime/timeline.h"

namespace braze {

// An op of the program as it was imported. Constants are left out, and so are the parameters of
// loops and branches. Ops refer to each other by position, and inputs come before their users.
struct SourceOp {
  Op op = Op::kParameter;
  std::string shape;
  Origin origin;
  std::vector<int> inputs;
  // The loop or conditional that it is in.
  std::optional<int> parent;
  // Those that do its work; none if the passes found it needless.
  std::vector<int> steps;

  // The user's own line if the model knows it, or else the place in the model.
  const std::string& Line() const { return origin.source.empty() ? origin.Where() : origin.source; }
};

// Of one call of a step.
struct Work {
  // A multiply-add is two, and any other op on an element is one.
  double flops = 0;
  // The f32 flops of multiply-adds that would keep the processor as busy: more for f64 and math
  // functions, and fewer for narrow types and Winograd's method.
  double weighted_flops = 0;
  // The least that it must read and write, apart from its scratch memory.
  double bytes = 0;
  // Whether data decides on more work, as in a loop of unknown length.
  bool is_lower_bound = false;
};

// Steps are numbered as in a Timeline.
struct StepReport {
  // "matmul", "convolution", "kernel", "native loop", "copy", "loop", "branch", "devices" or a
  // library's op.
  std::string kind;
  std::string shape;
  // As the routine describes itself.
  std::string routine;
  // The loop or branch that it is in, and which part of that: "condition", "body" or "branch 0".
  std::optional<int> parent;
  std::string region;
  // For a loop or a branch, the number after its last step. Otherwise 0.
  int end = 0;
  std::optional<int64_t> trips;
  // The steps whose results it reads.
  std::vector<int> inputs;
  // Source ops, ascending, and the one of them that says most about it.
  std::vector<int> ops;
  std::optional<int> main_op;
  // The dots and convolutions among them that it multiplies out, rather than only lays out.
  std::vector<int> products;

  Work work;
  // The part of work.bytes that is in arguments, constants and results, and how many bytes pass
  // through the caches before these are used again.
  double lasting_bytes = 0;
  double reuse_distance = 0;

  // For oneDNN's steps. The epilogue and the prologue are generated code.
  std::string implementation;
  std::vector<std::string> post_ops, epilogue, prologue;
  int64_t packed_bytes = 0;
  enum class Packing : uint8_t { kNone, kOnce, kOnceIfUnchanging, kEachCall } packing = {};

  // Why its products are not oneDNN's.
  std::vector<std::string> notes;

  bool has_steps() const { return end != 0; }
};

// A dot or convolution, and an add of its result that runs in another step.
struct UnfusedAdd {
  int product = 0;
  int add = 0;
  std::string reason;
};

struct Report {
  std::string name;
  int threads = 1;
  int64_t arena_bytes = 0;
  int64_t constant_bytes = 0;
  // Of the steps that pack once.
  int64_t packed_bytes = 0;
  // Of one run.
  Work work;
  std::vector<SourceOp> ops;
  std::vector<StepReport> steps;
  int fused_adds = 0;
  std::vector<UnfusedAdd> unfused_adds;
};

// What CompileOptions::inspect is given.
struct Inspection {
  Report report;
  // Before any pass.
  Module module;
  // The executable's runs add to it.
  std::shared_ptr<Timeline> timeline;
};

// `text`, with \xNN for each byte that is a control character or not UTF-8.
std::string Printable(std::string_view text);

}  // namespace braze
