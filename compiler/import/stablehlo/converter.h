// Converts a program's functions to our IR.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/import/stablehlo/program.h"
#include "compiler/import/stablehlo/scope.h"

namespace braze::mlir {

// An array that a function takes.
struct Input {
  std::string name;
  Shape shape;
};

// `function` must have passed CheckInliningLimits.
absl::StatusOr<GraphPtr> ConvertFunction(const Program& program, const Operation& function,
                                         absl::Span<const Input> inputs);

// One call of a function: what its values have become.
struct Frame {
  // A tuple is the arrays that it flattens to.
  struct Binding {
    Values arrays;
    Scope* owner = nullptr;
  };

  Frame(const Region& body, OriginPtr caller)
      : first_value(body.first_value),
        bindings(body.end_value - body.first_value),
        caller(std::move(caller)) {}

  ValueId first_value;
  std::vector<Binding> bindings;
  // Stands in for the origins of ops that have no source of their own.
  OriginPtr caller;
};

class Converter {
 public:
  struct ManualState {
    // How many manual computations are around the current op.
    int depth = 0;
    // Whether the outermost has had another inside it.
    bool has_nested = false;
  };

  explicit Converter(const Program& program) : program_(program) {}

  const Program& program() const { return program_; }
  ManualState& manual() { return manual_; }
  // The first error of an op, with its place.
  const absl::Status& error() const { return error_; }

  // Adds the ops of `region` to `scope`, and gives what it returns.
  absl::StatusOr<Values> Run(const Region& region, ValueSpan arguments, Frame& frame, Scope& scope);

 private:
  absl::Status Bind(ValueId first, int64_t count, ValueSpan arrays, std::string_view verb,
                    Frame& frame, Scope& scope) const;
  absl::StatusOr<Values> Operands(const Operation& op, Frame& frame, Scope& scope) const;
  absl::Status Import(const Operation& op, Values operands, Frame& frame, Scope& scope);

  const Program& program_;
  ManualState manual_;
  absl::Status error_;
};

}  // namespace braze::mlir
