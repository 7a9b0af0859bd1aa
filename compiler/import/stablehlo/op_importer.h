// What the rule of an op works with.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "compiler/import/stablehlo/converter.h"
#include "compiler/import/stablehlo/op_rules.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/expr.h"
#include "runtime/status.h"

namespace braze::mlir {

// Errors stick to the builder, and the call that failed gives a default. So a rule checks ok() only
// before it relies on a count or an index.
class OpImporter {
 public:
  OpImporter(Converter& converter, Frame& frame, Scope& scope, const Operation& op,
             const OpRule& rule, Values operands)
      : converter_(converter),
        frame_(frame),
        scope_(scope),
        op_(op),
        rule_(rule),
        operands_(std::move(operands)) {}

  Builder& b() const { return scope_.builder(); }
  Converter& converter() const { return converter_; }
  Scope& scope() const { return scope_; }
  const Operation& operation() const { return op_; }
  const OpRule& rule() const { return rule_; }

  bool ok() const { return b().status().ok(); }
  // Unless the condition holds, fails with a message that continues the op's name. Gives ok().
  template <typename... Pieces>
  bool Require(bool condition, const Pieces&... pieces) const {
    if (!condition && ok()) b().Fail(InvalidArgument(op_.name, " ", pieces...));
    return ok();
  }
  bool RequireAxes(DimSpan axes, Value operand) const;

  // Tuples are flattened.
  ValueSpan operands() const { return operands_; }
  Value operator[](size_t index) const { return operands_[index]; }
  Expr expr(size_t index) const { return {&b(), operands_[index]}; }

  const Type& TypeOf(ValueId value) const { return *converter_.program().type_of_value[value]; }
  const Type& ResultType(int index = 0) const;
  ElementType ResultElement(int index = 0) const { return ResultType(index).shape.type; }
  // For an op that has no other way to know it, so it must be static.
  Shape ResultShape(int index = 0) const;

  const Attribute* Attr(std::string_view name) const { return Find(op_.attributes, name); }
  // An attribute without a fallback is required.
  int64_t Int(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  bool Flag(std::string_view name) const { return Int(name, 0) != 0; }
  double Real(std::string_view name) const;
  // Empty if it is missing.
  std::string_view Text(std::string_view name) const;
  // Flattened, and empty if it is missing.
  Dims Ints(std::string_view name) const { return IntsOf(Attr(name), name); }
  Dims IntsOf(const Attribute* attribute, std::string_view name) const;
  // `cases` name the enum's values in their order.
  template <typename Enum>
  Enum Case(std::string_view name, std::initializer_list<std::string_view> cases) const {
    return static_cast<Enum>(CaseIndex(name, cases));
  }

  // The elements of a value that gives sizes. They must not depend on the arguments' contents.
  Dims KnownInts(Value value) const;
  std::optional<Dims> IntsIfKnown(Value value) const;

  // Adds the ops of one of the op's regions to `scope`.
  Values RunRegion(size_t index, ValueSpan arguments, Scope& scope) const;
  // A region with the parameters that it declares. Without `captures`, it can use only known
  // values.
  GraphPtr RegionGraph(size_t index, Captures* captures = nullptr) const;
  // Null after an error.
  GraphPtr Finish(Scope scope, ValueSpan results) const;
  // Inlines the function that `symbol` names.
  Values Call(const Attribute* symbol, ValueSpan arguments) const;
  GraphPtr FunctionGraph(const Attribute* symbol) const;

 private:
  size_t CaseIndex(std::string_view name, std::initializer_list<std::string_view> cases) const;
  const Region* BodyOf(const Attribute* symbol) const;
  Values Run(const Region& region, ValueSpan arguments, Frame& frame, Scope& scope) const;
  GraphPtr GraphOf(const Region& region, Frame& frame, Captures* captures) const;

  Converter& converter_;
  Frame& frame_;
  Scope& scope_;
  const Operation& op_;
  const OpRule& rule_;
  Values operands_;
};

// The rule of an op that gives its operands back.
Values ImportIdentity(OpImporter& op);
// Also that of the custom call which takes the shape of the bits as a second operand.
Values ImportRngBitGenerator(OpImporter& op);

// The window over `sizes`. An empty list stands for its default; `padding` is low, high, low, ...
struct WindowLists {
  Dims sizes, strides, padding, base_dilations, window_dilations, reversals;
};
Window MakeWindow(const OpImporter& op, const WindowLists& lists);

}  // namespace braze::mlir
