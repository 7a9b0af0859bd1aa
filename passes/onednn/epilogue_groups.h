// Decides which elementwise ops each oneDNN node takes in.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/report/remarks.h"

namespace braze {

struct EpilogueGroup {
  // The oneDNN node, and then maps and reshapes that depend on it, in the graph's order.
  std::vector<const Node*> members;
  // The members that the fused node gives, in the same order. Any other that is needed outside is
  // cheap to compute from these.
  Values exports;
};

class EpilogueGroups {
 public:
  // `remarks` may be null.
  EpilogueGroups(const Graph& graph, Remarks* remarks);

  // Null for a node that is in no group.
  const EpilogueGroup* GroupOf(const Node& node) const;
  bool IsExported(Value value) const;
  // Whether some user needs the value in memory, rather than computing it as it goes.
  bool IsStored(Value value) const { return stored_[value.id()]; }
  int uses(Value value) const { return uses_[value.id()]; }

  // All nodes, in an order in which whatever a group reads comes before its oneDNN node.
  std::vector<const Node*> Schedule() const;

 private:
  void Grow(const Node& product);
  int64_t Latest(Value value, int depth, std::vector<const Node*>& movable) const;
  void ChooseExports(EpilogueGroup& group) const;
  bool InNewestGroup(const Node& node) const;
  void Refuse(const Node& user, std::string_view reason) const;

  const Graph& graph_;
  Remarks* remarks_;
  std::vector<EpilogueGroup> groups_;
  // By value.
  std::vector<int> uses_;
  std::vector<bool> stored_;
  // By node. Operands never have a later position than their users, which is what keeps groups
  // from depending on one another in a cycle.
  std::vector<std::vector<const Node*>> users_;
  std::vector<int64_t> positions_;
  std::vector<int> group_of_;
};

}  // namespace braze
