// The graph IR. A graph is immutable once built: a pass makes a new one, and shares the regions
// and constants that it leaves alone.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "compiler/ir/attributes.h"
#include "compiler/ir/ops.h"
#include "runtime/shape.h"

namespace braze {

class Graph;
struct Node;
using GraphPtr = std::shared_ptr<const Graph>;

// One result of a node.
struct Value {
  const Node* node = nullptr;
  int index = 0;

  const Shape& shape() const;
  ElementType type() const { return shape().type; }
  const Dims& dims() const { return shape().dims; }
  int64_t rank() const { return shape().rank(); }
  Op op() const;
  Value operand(size_t position) const;
  // Dense within its graph: see Graph::value_count.
  int id() const;

  explicit operator bool() const { return node != nullptr; }
  bool operator==(const Value&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, Value value) {
    return H::combine(std::move(state), value.node, value.index);
  }
};

using Values = absl::InlinedVector<Value, 3>;
using ValueSpan = absl::Span<const Value>;

// Where a node came from. It survives every rewrite.
struct Origin {
  std::string name;
  // "model.hlo:14:3", in the text that was imported.
  std::string place;
  // "train.py:80", from the model's own metadata.
  std::string source;

  // The best of the above, for an error message.
  const std::string& Where() const {
    return !place.empty() ? place : !source.empty() ? source : name;
  }
};
using OriginPtr = std::shared_ptr<const Origin>;

struct Node {
  Op op = Op::kParameter;
  Values operands;
  Shapes shapes;
  Attributes attributes;
  // Regions capture nothing.
  std::vector<GraphPtr> regions;
  // May be null.
  OriginPtr origin;
  // The node's position in its graph, and the id of its first result.
  int id = 0;
  int first_value_id = 0;

  OpKind kind() const { return Info(op).kind; }
  const Shape& shape() const { return shapes[0]; }
  int result_count() const { return static_cast<int>(shapes.size()); }
  Value result(int index = 0) const { return {this, index}; }
  Values results() const;

  template <typename Attrs>
  const Attrs& attrs() const {
    return std::get<Attrs>(attributes);
  }

  // Such a node is never dropped, merged, hoisted or reordered with another of its kind. It holds
  // for rng, collectives, custom calls that say so, and nodes whose regions contain any of them.
  bool HasSideEffect() const;
};

class Graph {
 public:
  // Operands come before their users.
  const std::deque<Node>& nodes() const { return nodes_; }
  const std::vector<Value>& parameters() const { return parameters_; }
  const std::vector<Value>& results() const { return results_; }
  const std::string& name() const { return name_; }
  int value_count() const { return value_count_; }
  bool has_side_effect() const { return has_side_effect_; }

  // The position of a parameter node among the parameters.
  int ParameterNumber(const Node& parameter) const { return parameter_numbers_[parameter.id]; }

 private:
  friend class Builder;

  std::string name_;
  std::deque<Node> nodes_;
  std::vector<Value> parameters_;
  std::vector<int> parameter_numbers_;
  std::vector<Value> results_;
  int value_count_ = 0;
  bool has_side_effect_ = false;
};

// A whole program.
struct Module {
  GraphPtr entry;
  // Parameters that the model lets a run overwrite, each with the result that should take its
  // memory, or -1 for any.
  std::vector<std::pair<int, int>> donations;
  // If these are not empty, the executable takes and gives each array as a stack of the tiles that
  // its process holds.
  std::vector<Sharding> parameter_shardings, result_shardings;
  // Above 1, the model was written for one device of so many, and each parameter and result has
  // gained a first axis with an entry for each.
  int64_t replicas = 1;
};

inline const Shape& Value::shape() const { return node->shapes[index]; }
inline Op Value::op() const { return node->op; }
inline Value Value::operand(size_t position) const { return node->operands[position]; }
inline int Value::id() const { return node->first_value_id + index; }

}  // namespace braze
