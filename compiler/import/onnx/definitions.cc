#include "compiler/import/onnx/definitions.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "compiler/import/onnx/refusal.h"
#include "compiler/import/onnx/shape_memo.h"

namespace braze::onnx {

const Attribute* NodeDef::Find(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

int64_t NodeDef::Int(std::string_view name, std::optional<int64_t> fallback) const {
  const Attribute* attribute = Find(name);
  if (attribute == nullptr && fallback) return *fallback;
  Require(attribute != nullptr && attribute->ints.size() == 1, "needs an integer as its '", name,
          "'");
  return attribute->ints[0];
}

double NodeDef::Float(std::string_view name, double fallback) const {
  const Attribute* attribute = Find(name);
  if (attribute == nullptr) return fallback;
  Require(attribute->floats.size() == 1, "needs a float as its '", name, "'");
  return attribute->floats[0];
}

Dims NodeDef::Ints(std::string_view name, const Dims& fallback) const {
  const Attribute* attribute = Find(name);
  return attribute == nullptr ? fallback : attribute->ints;
}

std::string_view NodeDef::String(std::string_view name, std::string_view fallback) const {
  const Attribute* attribute = Find(name);
  if (attribute == nullptr) return fallback;
  Require(attribute->strings.size() == 1, "needs a string as its '", name, "'");
  return attribute->strings[0];
}

std::string_view NodeDef::Choice(std::string_view name,
                                 std::initializer_list<std::string_view> choices) const {
  const std::string_view choice = String(name, *choices.begin());
  if (std::ranges::count(choices, choice) == 0) {
    Refuse(Unimplemented("its '", name, "' is '", choice, "', which is not one of ",
                         absl::StrJoin(choices, ", ")));
  }
  return choice;
}

const GraphDef& NodeDef::Subgraph(std::string_view name) const {
  const Attribute* attribute = Find(name);
  Require(attribute != nullptr && attribute->graph != nullptr, "needs a graph as its '", name, "'");
  return *attribute->graph;
}

ModelDef::ModelDef() : memos(std::make_shared<ShapeMemos>()) {}

void ModelDef::FindReads(NodeDef& node) const {
  node.reads.clear();
  for (const int slot : node.inputs) {
    if (slot != kAbsent && !slots[slot].is_constant()) node.reads.push_back(slot);
  }
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph == nullptr) continue;
    const Slots& captures = attribute.graph->captures;
    node.reads.insert(node.reads.end(), captures.begin(), captures.end());
  }
}

void ModelDef::FindCaptures(GraphDef& subgraph) const {
  subgraph.captures.clear();
  absl::flat_hash_set<int> seen(subgraph.inputs.begin(), subgraph.inputs.end());
  const auto read = [&](const Slots& read_slots) {
    for (const int slot : read_slots) {
      if (!slots[slot].is_constant() && seen.insert(slot).second) subgraph.captures.push_back(slot);
    }
  };
  for (const NodeDef& node : subgraph.nodes) {
    read(node.reads);
    seen.insert(node.outputs.begin(), node.outputs.end());
  }
  read(subgraph.outputs);
}

int ModelDef::AddSlot() {
  slots.emplace_back();
  return static_cast<int>(slots.size()) - 1;
}

}  // namespace braze::onnx
