// What a rule sees of the node that it imports. Every accessor refuses what is missing or
// malformed, so rules read as the specification does.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/import/onnx/arrays.h"
#include "compiler/import/onnx/definitions.h"
#include "compiler/import/onnx/scope.h"

namespace braze::onnx {

class OpImporter {
 public:
  OpImporter(const NodeDef& node, Scope& scope, std::vector<Symbol> inputs)
      : node_(node), scope_(scope), inputs_(std::move(inputs)) {}

  // Gives a symbol for each output of the node.
  std::vector<Symbol> Import() &&;

  const NodeDef& node() const { return node_; }
  std::string_view name() const { return node_.rule->name; }
  int64_t opset() const { return node_.opset; }
  Scope& scope() const { return scope_; }
  Builder& b() const { return scope_.b(); }

  // Inputs.
  size_t size() const { return inputs_.size(); }
  bool Has(size_t input) const { return input < size() && inputs_[input].form != Form::kNothing; }
  Expr operator[](size_t input) const;
  Expr OfRank(size_t input, int64_t rank) const;
  // One that has a single element, as a scalar.
  Expr ScalarAt(size_t input) const { return Reshape((*this)[input], {}); }
  OptionalExpr Optional(size_t input) const;
  Exprs All() const;
  Exprs Sequence(size_t input) const;
  const Symbol& Any(size_t input) const;

  // The elements of an input on which shapes depend: see Scope::Demand.
  Dims KnownInts(size_t input) const;
  int64_t KnownInt(size_t input) const;
  std::vector<double> KnownFloats(size_t input) const;
  double KnownFloat(size_t input) const;
  // What older opsets have as an attribute and newer ones as an input.
  std::optional<Dims> AttributeOrInput(std::string_view name, size_t input) const;

  // Attributes.
  bool Has(std::string_view name) const { return node_.Has(name); }
  int64_t Int(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const {
    return node_.Int(name, fallback);
  }
  bool Flag(std::string_view name, bool fallback = false) const {
    return node_.Flag(name, fallback);
  }
  double Float(std::string_view name, double fallback) const { return node_.Float(name, fallback); }
  Dims Ints(std::string_view name, const Dims& fallback = {}) const {
    return node_.Ints(name, fallback);
  }
  std::string_view Choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const {
    return node_.Choice(name, choices);
  }
  ElementType Type(std::string_view name, std::optional<ElementType> fallback = std::nullopt) const;
  // For ops that gain options without a new version: refuses later inputs and other attributes.
  void SupportOnly(size_t inputs, std::initializer_list<std::string_view> attributes) const;

  // Outputs.
  size_t output_count() const { return node_.outputs.size(); }
  bool Wants(size_t output) const {
    return output < output_count() && node_.outputs[output] != kAbsent;
  }
  // For outputs that may be other than tensors. The rule returns what this does.
  Exprs Give(std::vector<Symbol> outputs);

  Expr Constant(Tensor literal) const { return Wrap(b(), b().Constant(std::move(literal))); }
  Expr Scalar(ElementType type, const Term& number) const {
    return Wrap(b(), number.Build(b(), type));
  }
  // `wide` as `type`. Products of f16 are taken in f32, so one that follows takes `wide` instead.
  Expr Rounded(Expr wide, ElementType type) const;
  OptionalExpr Unrounded(Expr x) const;
  // Makes an index outside [least, extent) an error, now or when the model runs. Gives the indices
  // counted from 0.
  Expr CheckIndices(Expr indices, int64_t least, int64_t extent) const;

 private:
  void RunOnHost();

  const NodeDef& node_;
  Scope& scope_;
  std::vector<Symbol> inputs_;
  std::vector<Symbol> outputs_;
};

}  // namespace braze::onnx
