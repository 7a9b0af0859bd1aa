// The passes, in order.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"

namespace braze {

struct Pass {
  using Function = absl::StatusOr<Module> (*)(const Module& module, const CompileOptions& options);

  std::string_view name;
  Function run;
  // Whether every program runs without it, with results that docs/numerics.md allows.
  bool optional;
  // What runs in its place when it is disabled. With nothing here, an optional pass is skipped, and
  // any other refuses the programs in which it has work.
  Function instead = nullptr;
};

// What an optional pass comes to when it is disabled.
Pass SwitchedOff(const Pass& pass);

absl::Span<const Pass> Pipeline();

// Runs `passes` but for the disabled ones, verifying and dumping as the options say.
absl::StatusOr<Module> RunPasses(Module module, absl::Span<const Pass> passes,
                                 const CompileOptions& options);

// The first pass of that name; the error lists the names.
absl::StatusOr<Pass> FindPass(std::string_view name);

}  // namespace braze
