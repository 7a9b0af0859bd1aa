// How one axis of an array is spread over the devices. This needs no mesh: a cut says for each
// device which part it holds.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "compiler/ir/device_attributes.h"

namespace braze::devices {

struct Cut {
  int64_t count = 1;
  // By device; empty if `count` is 1.
  Dims parts;

  // Into `fewer` parts, a divisor of `count`, each of which joins neighbouring ones.
  Cut Coarser(int64_t fewer) const;
  // What is left once that coarser cut is made.
  Cut Within(int64_t fewer) const;
  bool Refines(const Cut& other) const;
  bool operator==(const Cut&) const = default;
};

// Each part of `major`, cut again by `minor`.
Cut Nested(const Cut& major, const Cut& minor);
// The finer of the two if one refines the other, and else the finest cut that both refine.
Cut Reconciled(const Cut& a, const Cut& b);
// As much of `cut` as an array can take whose other axes together are cut by `others`.
Cut Beside(const Cut& cut, const Cut& others);

std::vector<Cut> CutsOf(const Sharding& sharding);
Sharding ShardingOf(absl::Span<const Cut> cuts, int64_t devices);

}  // namespace braze::devices
