#include "compiler/import/hlo/parser.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "compiler/devices/replicas.h"
#include "compiler/import/hlo/instruction_importer.h"
#include "compiler/import/hlo/nesting_limits.h"
#include "compiler/import/hlo/stack_frames.h"
#include "compiler/import/source_text.h"
#include "compiler/ir/verifier.h"
#include "runtime/status.h"

namespace braze {
namespace hlo {
namespace {

// How the entry's arrays are grouped, which is what aliases refer to.
struct Signature {
  std::vector<Nesting> parameters;
  // The number of each parameter's first array.
  std::vector<size_t> firsts;
  Nesting result;
};

class Parser {
 public:
  Parser(std::string_view text, std::string_view file_name)
      : source_(text, file_name), s_(source_.text(), scope_.diagnosis) {}

  absl::StatusOr<Module> Parse() {
    std::vector<Attribute> header;
    if (s_.AcceptWord("HloModule")) {
      s_.Name("the module's name");
      header = ReadAttributes(s_);
    }
    ReadDevices(header);
    frames_.Read(s_);
    std::vector<Computation> computations;
    do {
      computations.push_back(ReadComputation(s_));
    } while (!s_.AtEnd());
    CheckLimits(computations, scope_.diagnosis);
    for (Computation& computation : computations) Define(std::move(computation));
    for (const Attribute& attribute : header) {
      if (attribute.name == "input_output_alias") ReadDonations(attribute.value, true);
      if (attribute.name == "buffer_donor") ReadDonations(attribute.value, false);
    }
    if (s_.ok()) return ReplicateIfPerDevice(std::move(module_), scope_.devices);
    return source_.Error(scope_.diagnosis.where - source_.text().data(), scope_.diagnosis.cause);
  }

 private:
  void ReadDevices(const std::vector<Attribute>& header) {
    for (const auto& [name, value, used] : header) {
      if (name != "replica_count" && name != "num_partitions") continue;
      (name == "replica_count" ? scope_.devices.replicas : scope_.devices.partitions) =
          Scanner(value, scope_.diagnosis).Integer();
      s_.Fail(value, scope_.devices.Validate());
    }
  }

  // Without an ENTRY, the last computation is the entry.
  void Define(Computation computation) {
    auto& [name, place, is_entry, instructions] = computation;
    if (is_entry && has_entry_) s_.Fail(place, InvalidArgument("this is a second entry"));
    if (!s_.ok()) return;
    Signature signature;
    const GraphPtr graph = Build(name, instructions, signature);
    if (!scope_.computations.emplace(name, graph).second) {
      s_.Fail(place, InvalidArgument("a computation named ", name, " is already defined"));
    }
    if (has_entry_) return;
    has_entry_ = is_entry;
    module_.entry = graph;
    signature_ = std::move(signature);
  }

  GraphPtr Build(std::string_view name, std::vector<Instruction>& instructions,
                 Signature& signature) {
    Builder b{std::string(name)};
    std::vector<OriginPtr> origins;
    for (Instruction& instruction : instructions) origins.push_back(OriginOf(instruction));
    std::vector<Values> values(instructions.size());
    for (size_t index : ParametersInOrder(instructions)) {
      signature.parameters.push_back(instructions[index].shape.nesting);
      signature.firsts.push_back(b.graph().parameters().size());
      b.set_origin(origins[index]);
      values[index] = AddParameters(b, instructions[index]);
    }

    absl::flat_hash_map<std::string_view, Operand> by_name;
    std::optional<size_t> root;
    for (size_t index = 0; index < instructions.size() && s_.ok(); ++index) {
      Instruction& instruction = instructions[index];
      b.set_origin(origins[index]);
      if (instruction.opcode != "parameter") values[index] = Import(b, instruction, by_name);
      const Operand result{&instruction.shape.nesting, instruction.shape.layouts, values[index]};
      if (!by_name.emplace(instruction.name, result).second) {
        s_.Fail(instruction.name, InvalidArgument(instruction.name, " is already defined"));
      }
      if (instruction.is_root && std::exchange(root, index).has_value()) {
        s_.Fail(instruction.name, InvalidArgument(name, " already has a ROOT"));
      }
    }
    if (!s_.ok()) return nullptr;
    const size_t last = root.value_or(instructions.size() - 1);
    signature.result = instructions[last].shape.nesting;
    absl::StatusOr<GraphPtr> graph = std::move(b).Build(values[last]);
    s_.Fail(instructions[0].name, graph.status());
    return graph.value_or(nullptr);
  }

  Values Import(Builder& b, Instruction& instruction,
                const absl::flat_hash_map<std::string_view, Operand>& by_name) {
    absl::InlinedVector<Operand, 4> operands;
    for (const auto& [name, path] : instruction.operands) {
      const auto found = by_name.find(name);
      if (found == by_name.end()) {
        s_.Fail(name, InvalidArgument("no instruction named ", name, " is defined above"));
        return {};
      }
      const std::optional<Operand> part = found->second.Find(path);
      if (!part) {
        s_.Fail(name, InvalidArgument(name, " has no tuple element at ", ToText(path)));
        return {};
      }
      operands.push_back(*part);
    }
    return InstructionImporter(b, scope_, instruction, operands).Import();
  }

  // Positions in `instructions`.
  std::vector<size_t> ParametersInOrder(const std::vector<Instruction>& instructions) {
    const size_t unset = instructions.size();
    std::vector<size_t> order(std::ranges::count(instructions, "parameter", &Instruction::opcode),
                              unset);
    for (size_t index = 0; index < instructions.size(); ++index) {
      if (instructions[index].opcode != "parameter") continue;
      const int64_t number = instructions[index].parameter_number;
      if (number < 0 || number >= std::ssize(order) || order[number] != unset) {
        s_.Fail(instructions[index].opcode,
                InvalidArgument("parameters must be numbered from 0 to ", order.size() - 1,
                                ", each once, so this one cannot be ", number));
        return {};
      }
      order[number] = index;
    }
    return order;
  }

  Values AddParameters(Builder& b, const Instruction& parameter) {
    Values values;
    for (const Shape& shape : parameter.shape.arrays) {
      const bool is_part = parameter.shape.nesting.is_tuple;
      values.push_back(
          b.Parameter(shape, is_part ? absl::StrCat(parameter.name, ".", values.size()) : ""));
    }
    s_.Fail(parameter.opcode, b.status());
    return values;
  }

  OriginPtr OriginOf(Instruction& instruction) {
    Origin origin{std::string(instruction.name),
                  source_.Place(instruction.opcode.data() - source_.text().data())};
    if (const std::optional<std::string_view> metadata = instruction.Find("metadata")) {
      origin.source = frames_.Source({*metadata, scope_.diagnosis});
    }
    return std::make_shared<const Origin>(std::move(origin));
  }

  void ReadDonations(std::string_view list, bool with_outputs) {
    for (const Alias& alias : ReadAliases({list, scope_.diagnosis}, with_outputs)) {
      const Nesting* result = signature_.result.Find(alias.output_path);
      const Nesting* parameter =
          alias.operand >= 0 && alias.operand < std::ssize(signature_.parameters)
              ? signature_.parameters[alias.operand].Find(alias.operand_path)
              : nullptr;
      if (parameter == nullptr || parameter->is_tuple || result == nullptr ||
          (with_outputs && result->is_tuple)) {
        s_.Fail(alias.text, InvalidArgument("this does not name arrays of the entry computation"));
        return;
      }
      module_.donations.emplace_back(signature_.firsts[alias.operand] + parameter->first,
                                     with_outputs ? static_cast<int>(result->first) : -1);
    }
    if (s_.ok()) s_.Fail(list, Verify(module_));
  }

  SourceText source_;
  Scope scope_;
  Scanner s_;
  StackFrames frames_;
  Module module_;
  Signature signature_;
  bool has_entry_ = false;
};

}  // namespace
}  // namespace hlo

absl::StatusOr<Module> ParseHlo(std::string_view text, std::string_view file_name) {
  return hlo::Parser(text, file_name).Parse();
}

}  // namespace braze
