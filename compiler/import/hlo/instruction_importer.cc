// What all instructions share, and the ops that are written as the op table has them.
#include "compiler/import/hlo/instruction_importer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "compiler/ir/shape_rules.h"
#include "runtime/status.h"

namespace braze::hlo {
namespace {

// They ask for no more than we do anyway, or do not bear on the values.
constexpr std::string_view kIgnoredAttributes[] = {"api_version",
                                                   "backend_config",
                                                   "control-predecessors",
                                                   "frontend_attributes",
                                                   "indices_are_sorted",
                                                   "inferred_dimension",
                                                   "is_composite",
                                                   "is_stable",
                                                   "operand_precision",
                                                   "origin",
                                                   "parameter_replication",
                                                   "result_accuracy",
                                                   "schedule",
                                                   "sharding",
                                                   "statistics",
                                                   "unique_indices"};

absl::Status UnknownOpcode(std::string_view opcode) {
  for (std::string_view stem : {"all-", "collective-", "ragged-all-", "send", "recv"}) {
    if (opcode.starts_with(stem)) return Unimplemented(opcode, " is not supported");
  }
  if (absl::EndsWith(opcode, "feed")) return Unimplemented(opcode, " is not supported");
  return InvalidArgument("unknown or unsupported opcode '", opcode.substr(0, 40), "'");
}

}  // namespace

std::optional<Operand> Operand::Find(DimSpan path) const {
  const Nesting* part = nesting->Find(path);
  if (part == nullptr) return std::nullopt;
  const size_t offset = part->first - nesting->first;
  return Operand{part, layouts.subspan(offset, part->count), values.subspan(offset, part->count)};
}

InstructionImporter::InstructionImporter(Builder& b, Scope& scope, Instruction& instruction,
                                         absl::Span<const Operand> operands)
    : b_(b), scope_(scope), in_(instruction), operands_(operands) {
  // A loop's body takes each element of a wide tuple, and must not pay for the others each time.
  if (in_.opcode == "get-tuple-element") return;
  for (const Operand& operand : operands) {
    flat_operands_.insert(flat_operands_.end(), operand.values.begin(), operand.values.end());
  }
}

Values InstructionImporter::Import() {
  Values values = Dispatch();
  CheckAttributesUsed();
  Fail(b_.status());
  if (ok() && !std::ranges::equal(values, in_.shape.arrays, {}, &Value::shape)) {
    Fail(InvalidArgument(in_.opcode, " gives ", ShapesToString(ShapesOf(values)),
                         ", but is declared as ", ShapesToString(in_.shape.arrays)));
  }
  return values;
}

Values InstructionImporter::Dispatch() {
  using Self = InstructionImporter;
  static const auto* const kSpecial = new absl::flat_hash_map<std::string_view, Values (Self::*)()>{
      {"add-dependency", &Self::AddDependency},
      {"after-all", &Self::AfterAll},
      {"bitcast", &Self::Bitcast},
      {"bitcast-convert", &Self::BitcastConvert},
      {"call", &Self::Call},
      {"conditional", &Self::Conditional},
      {"constant", &Self::Constant},
      {"copy", &Self::Copy},
      {"custom-call", &Self::CustomCall},
      {"fusion", &Self::Fusion},
      {"gather", &Self::Gather},
      {"get-dimension-size", &Self::DimensionSize},
      {"get-tuple-element", &Self::TupleElement},
      {"map", &Self::Map},
      {"mulhi", &Self::MultiplyHigh},
      {"rng-get-and-update-state", &Self::RngState},
      {"tuple", &Self::Tuple},
      {"while", &Self::While}};
  if (const auto special = kSpecial->find(in_.opcode); special != kSpecial->end()) {
    return (this->*special->second)();
  }
  if (const std::optional<Op> op = ParseOp(in_.opcode)) {
    return IsCollective(*op) ? Collective(*op) : ImportOp(*op);
  }
  Fail(UnknownOpcode(in_.opcode));
  return {};
}

Values InstructionImporter::ImportOp(Op op) {
  Attributes attributes = DefaultAttributes(op);
  DescribeAttributes(op, attributes, *this);
  std::vector<GraphPtr> regions;
  for (std::string_view field : RegionFields(op)) {
    if (!in_.Find(field)) continue;
    if (op == Op::kConditional) {
      regions = RegionList(field);
    } else {
      regions.push_back(Region(field));
    }
  }
  if (op == Op::kDynamicSlice && in_.Find("dynamic_slice_sizes") && in_.shape.arrays.size() == 1) {
    const Dims sizes = ValueOf("dynamic_slice_sizes").Integers();
    if (sizes != shape().dims) {
      Fail(InvalidArgument("dynamic-slice has sizes ", ToText(sizes), ", but is declared as ",
                           shape()));
    }
  }
  if (!ok()) return {};
  return b_.Add(op, flat_operands_, std::move(attributes), in_.shape.arrays, std::move(regions));
}

void InstructionImporter::Field(std::string_view name, bool required, Print print, Parse parse) {
  const std::optional<std::string_view> text = in_.Find(name);
  if (!text && required) Fail(InvalidArgument(in_.opcode, " needs the attribute ", name));
  if (text && !parse(*text)) {
    scope_.diagnosis.Report(*text,
                            InvalidArgument("this is not a valid ", name, " of ", in_.opcode));
  }
}

Scanner InstructionImporter::ValueOf(std::string_view attribute) {
  const std::optional<std::string_view> text = in_.Find(attribute);
  if (!text) Fail(InvalidArgument(in_.opcode, " needs the attribute ", attribute));
  return {text.value_or(in_.opcode), scope_.diagnosis};
}

GraphPtr InstructionImporter::Region(Scanner& name) {
  const std::string_view wanted = name.Name("the name of a computation");
  const auto found = scope_.computations.find(wanted);
  if (found == scope_.computations.end()) {
    name.Fail(wanted, InvalidArgument("no computation named ", wanted, " is defined above"));
    return nullptr;
  }
  return found->second;
}

GraphPtr InstructionImporter::Region(std::string_view attribute) {
  Scanner name = ValueOf(attribute);
  return Region(name);
}

std::vector<GraphPtr> InstructionImporter::RegionList(std::string_view attribute) {
  std::vector<GraphPtr> regions;
  Scanner names = ValueOf(attribute);
  names.List('{', '}', [&] { regions.push_back(Region(names)); });
  return regions;
}

bool InstructionImporter::OnArrays(size_t count) {
  const auto is_tuple = [](const Operand& operand) { return operand.nesting->is_tuple; };
  if (operands_.size() != count) {
    Fail(InvalidArgument(in_.opcode, " takes ", count, count == 1 ? " operand" : " operands",
                         ", not ", operands_.size()));
  } else if (in_.shape.nesting.is_tuple || std::ranges::any_of(operands_, is_tuple)) {
    Fail(InvalidArgument(in_.opcode, " works on arrays, not on tuples"));
  }
  return ok();
}

void InstructionImporter::CheckAttributesUsed() {
  for (const Attribute& attribute : in_.attributes) {
    if (attribute.used || std::ranges::count(kIgnoredAttributes, attribute.name) != 0) continue;
    const bool repeated = in_.Find(attribute.name)->data() != attribute.value.data();
    scope_.diagnosis.Report(attribute.name,
                            InvalidArgument(in_.opcode, repeated ? " already has the" : " has no",
                                            " attribute ", attribute.name));
    return;
  }
}

}  // namespace braze::hlo
