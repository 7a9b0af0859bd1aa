// Rectangular parts of arrays, and what is known of a mask within one.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "compiler/ir/builder.h"

namespace braze {

struct Box {
  Dims starts, limits;

  static Box Whole(DimSpan dims) { return {Dims(dims.size(), 0), Dims(dims.begin(), dims.end())}; }
  Box With(int64_t axis, int64_t start, int64_t limit) const;
  Dims dims() const;
  Value CutFrom(Builder& b, Value value) const;

  bool operator==(const Box&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Box& box) {
    return H::combine(std::move(state), box.starts, box.limits);
  }
};

// For a broadcast, a transpose or a reshape: the axis of its operand that runs as `axis` does. None
// if there is none, which for a broadcast means that the result is the same all along it.
std::optional<int64_t> OperandAxis(const Node& view, int64_t axis);

// The part of its first operand that `box` of a map or of such a view reads, if that is a box.
std::optional<Box> OperandBox(const Node& node, const Box& box);

// The value that a mask made of iotas and constants has throughout `box`, if it has only one.
std::optional<bool> MaskWithin(Value mask, const Box& box);

}  // namespace braze
