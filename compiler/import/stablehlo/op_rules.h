// The table of the ops that can be imported, in a part for each family.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"

namespace braze::mlir {

class OpImporter;

struct OpRule {
  std::string_view name;
  // Gives the op's results, with tuples flattened. It may rely on the counts below.
  Values (*import)(OpImporter& op);
  int operands = 0;
  // Whether more operands may follow.
  bool variadic = false;
  int regions = 0;
  // Ours, where several ops share `import`.
  Op op = Op::kParameter;
};

inline constexpr bool kOrMore = true;

const OpRule* FindOpRule(std::string_view name);
std::vector<std::string_view> SupportedOps();

// Says why an op has no rule.
absl::Status RefuseOp(std::string_view name);

absl::Span<const OpRule> ElementwiseRules();
absl::Span<const OpRule> ShapeRules();
absl::Span<const OpRule> ReductionRules();
absl::Span<const OpRule> ContractionRules();
absl::Span<const OpRule> LibraryRules();
absl::Span<const OpRule> ControlRules();
absl::Span<const OpRule> CollectiveRules();
absl::Span<const OpRule> ShardingRules();
absl::Span<const OpRule> CustomCallRules();

}  // namespace braze::mlir
