// Turns one instruction into nodes.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/devices/mesh.h"
#include "compiler/import/hlo/syntax.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/text_fields.h"

namespace braze::hlo {

// An instruction's result or a part of it, with a layout and a value for each of its arrays.
struct Operand {
  const Nesting* nesting = nullptr;
  absl::Span<const Dims> layouts;
  ValueSpan values;

  // The part at a path of tuple indices.
  std::optional<Operand> Find(DimSpan path) const;
};

// What the instructions of a module share.
struct Scope {
  Diagnosis diagnosis;
  absl::flat_hash_map<std::string_view, GraphPtr> computations;
  DeviceGrid devices;
};

class InstructionImporter : private TextFields {
 public:
  InstructionImporter(Builder& b, Scope& scope, Instruction& instruction,
                      absl::Span<const Operand> operands);

  // A value for each array of the instruction's shape, unless the scope has an error afterwards.
  Values Import();

 private:
  // An op of the op table.
  Values ImportOp(Op op);
  Values Dispatch();

  // Opcodes that only XLA has, or that it writes in its own way.
  Values AfterAll();
  Values AddDependency();
  Values Bitcast();
  Values BitcastConvert();
  Values Call();
  Values Collective(Op op);
  Values Conditional();
  Values Constant();
  Values Copy();
  Values CustomCall();
  Values DimensionSize();
  Values Fusion();
  Values Gather();
  Values Map();
  Values MultiplyHigh();
  Values RngState();
  Values Tuple() { return flat_operands_; }
  Values TupleElement();
  Values While();

  void Field(std::string_view name, bool required, Print print, Parse parse) override;
  // A scanner over the value of an attribute that must be there.
  Scanner ValueOf(std::string_view attribute);
  GraphPtr Region(Scanner& name);
  GraphPtr Region(std::string_view attribute);
  std::vector<GraphPtr> RegionList(std::string_view attribute);
  std::vector<Dims> Groups(Op op);
  // Whether the instruction has `count` operands, and they and its result are arrays.
  bool OnArrays(size_t count);
  void CheckAttributesUsed();

  bool ok() const { return scope_.diagnosis.ok(); }
  void Fail(absl::Status error) { scope_.diagnosis.Report(in_.opcode, std::move(error)); }
  const Shape& shape() const { return in_.shape.arrays[0]; }

  Builder& b_;
  Scope& scope_;
  Instruction& in_;
  absl::Span<const Operand> operands_;
  Values flat_operands_;
};

}  // namespace braze::hlo
