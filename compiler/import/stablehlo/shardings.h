// What Shardy's attributes, and StableHLO's that name the axes of a mesh, mean.
//
// Both readers give them in these forms:
//   mesh       {axes = [{name, size}, ...], device_ids}
//   axis       {name}, or for a part of one {name, sub_axis = {pre_size, size}}
//   sharding   {mesh, dimensions = [{axes, is_closed}, ...], unreduced}, with a mesh or its name
//   groups     {mesh, axes}
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/devices/mesh.h"
#include "compiler/import/stablehlo/program.h"

namespace braze::mlir {

struct MeshSharding {
  Mesh mesh;
  // For each axis of the array, those of the mesh that cut it, from major to minor.
  std::vector<std::vector<Mesh::Axis>> cuts;
  Dims open_axes;

  // With only the cuts along `axes`.
  MeshSharding Along(absl::Span<const Mesh::Axis> axes) const;
  std::vector<Mesh::Axis> AllCuts() const;
  absl::StatusOr<Sharding> Resolve() const;
};

// For an array of `rank`. A sharding that leaves out devices, or none at all, is replicated and
// open.
absl::StatusOr<MeshSharding> ReadSharding(const Program& program, const Attribute* sharding,
                                          int64_t rank);

// How each axis of each of the program's meshes would cut a vector.
std::vector<Sharding> ListMeshAxes(const Program& program);

absl::StatusOr<std::vector<Dims>> ReadMeshGroups(const Program& program, const Dictionary& groups);

}  // namespace braze::mlir
