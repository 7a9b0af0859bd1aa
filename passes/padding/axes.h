// The axes of all arrays of a graph, in classes that are padded alike.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/ir/graph.h"
#include "passes/padding/sightings.h"

namespace braze::padding {

struct AxisClass {
  // An extent of 0 or 1 changes what ops mean, so it is never padded.
  bool padded() const { return varies && !pinned && extent > 1; }

  int64_t extent = 0;
  // The extent after padding, or 0 until it is chosen.
  int64_t capacity = 0;
  // Whether it differs from the first sighting.
  bool varies = false;
  // Whether some op cannot take padding along it.
  bool pinned = false;
  // Whether some op needs its true elements to come first.
  bool positional = false;
  // Whether it is several padded axes that were merged as they are, so that padding lies between
  // its true elements.
  bool interleaved = false;
};

using AxisIds = absl::InlinedVector<int, 4>;

// Disjoint sets. An id stands for one axis of one value.
class AxisClasses {
 public:
  // Gives the id of the first axis; the others follow it.
  int Add(DimSpan dims);
  // The two have the same extent.
  void Unite(int a, int b);
  int Root(int id);
  AxisClass& operator[](int id) { return classes_[Root(id)]; }

 private:
  std::vector<int> parents_;
  std::vector<AxisClass> classes_;
};

// A graph in one place where it runs: the entry, or a region of a loop or a conditional.
struct Frame {
  Frame(const Graph& graph, std::vector<const Sighting*> sightings, AxisClasses& classes);

  int Id(Value value, int64_t axis) const { return first_ids[value.id()] + static_cast<int>(axis); }
  AxisIds Ids(Value value, DimSpan axes) const;

  const Graph* graph;
  // By node id, and by value id.
  std::vector<const Sighting*> sightings;
  std::vector<int> first_ids;
  // By node id.
  std::map<int, std::vector<Frame>> regions;
};

// The fewest axes on both sides of a reshape that hold the same elements. Extents of 1 are left
// out.
struct ReshapeGroup {
  AxisIds from, to;
};
absl::InlinedVector<ReshapeGroup, 4> GroupsOf(const Frame& frame, const Node& reshape);

// For a gather's result or a scatter's updates: the axis of the indices that each of its other axes
// follows, and the axis of the operand that each window axis lies along.
Dims IndexAxes(const GatherAttrs& attrs, int64_t indices_rank);
Dims WindowedAxes(const GatherAttrs& attrs, int64_t operand_rank);

// The padded axis with which the rows of a dot's lhs begin, if the dot can stop after any row.
std::optional<int64_t> CountedAxis(const Frame& frame, AxisClasses& classes, const Node& dot);

bool IsIndexCheck(const Node& node);

}  // namespace braze::padding
