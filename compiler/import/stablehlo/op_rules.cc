#include "compiler/import/stablehlo/op_rules.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "runtime/status.h"

namespace braze::mlir {
namespace {

using RuleMap = absl::flat_hash_map<std::string_view, const OpRule*>;

const RuleMap& Rules() {
  static const RuleMap* rules = [] {
    auto* map = new RuleMap;
    for (absl::Span<const OpRule> family :
         {ElementwiseRules(), ShapeRules(), ReductionRules(), ContractionRules(), LibraryRules(),
          ControlRules(), CollectiveRules(), ShardingRules(), CustomCallRules()}) {
      for (const OpRule& rule : family) map->emplace(rule.name, &rule);
    }
    return map;
  }();
  return *rules;
}

}  // namespace

const OpRule* FindOpRule(std::string_view name) {
  const auto found = Rules().find(name);
  return found == Rules().end() ? nullptr : found->second;
}

std::vector<std::string_view> SupportedOps() {
  std::vector<std::string_view> names;
  for (const auto& [name, rule] : Rules()) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

absl::Status RefuseOp(std::string_view name) {
  std::string_view reason;
  if (name == "stablehlo.infeed" || name == "stablehlo.outfeed" || name == "stablehlo.send" ||
      name == "stablehlo.recv") {
    reason = "; pass the data as arguments and results";
  } else if (name == "stablehlo.uniform_quantize" || name == "stablehlo.uniform_dequantize") {
    reason = ", and neither are quantized tensor types";
  } else if (name.ends_with(".return")) {
    reason = " before the end of its region";
  }
  return Unimplemented(name, " is not supported", reason);
}

}  // namespace braze::mlir
