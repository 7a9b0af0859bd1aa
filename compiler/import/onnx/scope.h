// One IR graph under construction, and what the model's slots stand for in it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/import/onnx/arrays.h"
#include "compiler/import/onnx/definitions.h"
#include "compiler/import/onnx/shape_memo.h"
#include "compiler/ir/builder.h"

namespace braze::onnx {

using Symbol = Holder<Expr>;

// What a slot holds during a run.
struct Datum : Holder<Tensor> {
  // Whether it is compiled into the stages that read it.
  bool constant = false;
};

using Environment = absl::flat_hash_map<int, Datum>;

// What a stage has relied on in one slot: the form and the shapes, and the elements of those
// tensors that have storage.
struct Assumption {
  bool HoldsFor(const Datum& given) const;

  int slot = 0;
  Datum datum;
};

// Thrown by a node that cannot be part of this stage.
struct Postponed {
  // Whether it runs between the stages. Otherwise it needs a value that this stage computes.
  bool to_host = false;
};

// The inputs of a DequantizeLinear of bytes. `scale` and `zero` broadcast against `values`.
struct Quantized {
  Expr values, scale;
  OptionalExpr zero;
};

class Scope {
 public:
  // A stage, whose parameters come from `inputs`. A tensor there may be a shape without storage.
  Scope(const ModelDef& model, const Environment& inputs, std::string name);
  // A region, whose parameters include what it reads from `parent`.
  Scope(Scope& parent, std::string name);
  Scope(const Scope&) = delete;

  Builder& b() { return builder_; }
  absl::StatusOr<GraphPtr> Finish(ValueSpan results) && {
    return std::move(builder_).Build(results);
  }

  Symbol Get(int slot);
  void Set(int slot, Symbol symbol);

  void Import(const NodeDef& node);
  // Imports all nodes of a subgraph into this scope, and gives its outputs.
  std::vector<Symbol> Inline(const GraphDef& graph, absl::Span<const Symbol> inputs);

  // The elements of a small value that follows from constants and shapes.
  std::optional<Tensor> Known(Value value);
  // The same for any small value. If it follows from inputs, the stage comes to rely on their
  // elements; if it has to be computed first, the node is postponed.
  Tensor Demand(Value value);

  // The elements of a stage's own input, on which the stage then relies.
  std::optional<Tensor> Given(Value value);

  // For a region: a parameter that starts as `initial` and may change.
  Expr Carry(Value initial);
  // For a region: the parameter or the constant that stands for `outer`.
  Expr Capture(Expr outer);
  // For a region: the parent's value for each parameter.
  const Values& arguments() const { return arguments_; }

  // For a stage: what it relies on, and where each parameter comes from.
  struct Binding {
    int assumption = 0;
    int item = 0;
  };
  const std::vector<Assumption>& assumptions() const { return assumptions_; }
  const std::vector<Binding>& bindings() const { return bindings_; }

  absl::flat_hash_map<Value, Quantized>& dequantized() { return dequantized_; }
  absl::flat_hash_map<Value, Expr>& unrounded() { return unrounded_; }

 private:
  // What it takes to know a value. A node has the greatest of its operands.
  enum class Need : uint8_t { kNothing, kSmallInputs, kRunning };

  Symbol Read(int slot);
  void ImportRule(const NodeDef& node);
  Need NeedOf(const Node& node);
  Need NeedOfParameter(const Node& parameter);
  Tensor Evaluate(Value value);
  Tensor EvaluateParameter(const Node& parameter);

  const ModelDef& model_;
  const Environment* inputs_ = nullptr;
  Scope* parent_ = nullptr;
  Scope& root_;
  // A slot that has a value here is in no graph until a node reads it.
  std::shared_ptr<ShapeMemo> memo_;
  Builder builder_;
  absl::flat_hash_map<int, Symbol> symbols_;
  absl::flat_hash_map<Value, Quantized> dequantized_;
  absl::flat_hash_map<Value, Expr> unrounded_;

  std::vector<Assumption> assumptions_;
  std::vector<Binding> bindings_;
  Values arguments_;
  std::vector<bool> carried_;
  absl::flat_hash_map<Value, Expr> captured_;

  // By node id.
  std::vector<Need> needs_;
  absl::flat_hash_map<const Node*, std::vector<Tensor>> evaluated_;
  int64_t inlined_nodes_ = 0;
};

}  // namespace braze::onnx
