// An ONNX model as it was loaded: functions are inlined, nodes sorted, and every name is a number,
// its slot, that is unique in the model.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/ir/graph.h"
#include "runtime/tensor.h"

namespace braze::onnx {

struct GraphDef;
struct OpRule;
class ShapeMemos;

using Slots = absl::InlinedVector<int, 4>;
// An optional input or output that is left out.
inline constexpr int kAbsent = -1;

// A single number or string is a list of one.
struct Attribute {
  std::string name;
  Dims ints;
  std::vector<double> floats;
  std::vector<std::string> strings;
  Tensor tensor;
  std::shared_ptr<const GraphDef> graph;
};

struct NodeDef {
  const Attribute* Find(std::string_view name) const;
  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  // Without a fallback, the attribute is required.
  int64_t Int(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  bool Flag(std::string_view name, bool fallback = false) const { return Int(name, fallback) != 0; }
  double Float(std::string_view name, double fallback) const;
  Dims Ints(std::string_view name, const Dims& fallback = {}) const;
  std::string_view String(std::string_view name, std::string_view fallback = "") const;
  // One of `choices`, of which the first is the default.
  std::string_view Choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  const GraphDef& Subgraph(std::string_view name) const;

  const OpRule* rule = nullptr;
  // Of the node's domain.
  int64_t opset = 0;
  Slots inputs, outputs;
  std::vector<Attribute> attributes;
  OriginPtr origin;
  // The slots that are not constant and that it or its subgraphs read.
  Slots reads;
};

// What a graph declares of an input or an output.
struct Declaration {
  std::string name;
  // Both are missing where the file does not say. An open extent is -1, and may have a name.
  std::optional<ElementType> type;
  std::optional<Dims> dims;
  std::vector<std::string> dim_names;
};

struct GraphDef {
  std::string name;
  Slots inputs, outputs;
  std::vector<Declaration> declared_outputs;
  // Operands come before their users. Nodes that no output needs are gone.
  std::vector<NodeDef> nodes;
  // The slots of outer graphs that are not constant and that it reads.
  Slots captures;
};

struct SlotDef {
  bool is_constant() const { return literal.has_storage() || recipe != nullptr; }

  Tensor literal;
  // A node that reads only constants is in no graph. It is imported wherever its result is read, so
  // every stage and every loop body sees weights as constants.
  std::shared_ptr<const NodeDef> recipe;
  // How many recipes lie behind it.
  int depth = 0;
};

struct ModelDef {
  ModelDef();

  // Fill in `reads` and `captures`.
  void FindReads(NodeDef& node) const;
  void FindCaptures(GraphDef& graph) const;

  int AddSlot();

  GraphDef graph;
  std::vector<SlotDef> slots;
  std::shared_ptr<ShapeMemos> memos;
  std::vector<Declaration> inputs;
  // The inputs that have an initializer, and are therefore constants.
  std::vector<Declaration> overridable;
  // The header's fields by their names in onnx.proto, and the model's own metadata_props.
  std::map<std::string, std::string> header, properties;
};

// What a name stands for: a tensor, a sequence of them, or an optional that holds nothing.
enum class Form : uint8_t { kNothing, kTensor, kSequence };

template <typename T>
struct Holder {
  Form form = Form::kNothing;
  absl::InlinedVector<T, 1> items;
};

}  // namespace braze::onnx
