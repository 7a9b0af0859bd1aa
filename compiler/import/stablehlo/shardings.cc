#include "compiler/import/stablehlo/shardings.h"

#include <algorithm>
#include <string>
#include <utility>

#include "runtime/status.h"

namespace braze::mlir {
namespace {

const Attribute* Field(const Attribute* record, std::string_view name) {
  const auto* fields = As<Dictionary>(record);
  return fields == nullptr ? nullptr : Find(*fields, name);
}

absl::Span<const Attribute* const> Items(const Attribute* list) {
  const auto* items = As<AttributeList>(list);
  return items == nullptr ? absl::Span<const Attribute* const>() : *items;
}

int64_t IntegerOr(const Attribute* attribute, int64_t fallback) {
  const auto* number = As<Number>(attribute);
  return number == nullptr ? fallback : static_cast<int64_t>(number->bits);
}

std::string_view TextOf(const Attribute* attribute) {
  const auto* text = As<std::string_view>(attribute);
  return text == nullptr ? "" : *text;
}

absl::StatusOr<const Attribute*> FindMesh(const Program& program, const Attribute* mesh) {
  if (As<Dictionary>(mesh) != nullptr) return mesh;
  const auto found = program.meshes.find(TextOf(mesh));
  if (found == program.meshes.end()) return InvalidArgument("there is no mesh @", TextOf(mesh));
  return found->second;
}

absl::StatusOr<Mesh> ReadMesh(const Program& program, const Attribute* mesh) {
  std::vector<std::string> names;
  Dims sizes;
  Dims devices;
  for (const Attribute* axis : Items(Field(mesh, "axes"))) {
    names.emplace_back(TextOf(Field(axis, "name")));
    sizes.push_back(IntegerOr(Field(axis, "size"), 0));
  }
  for (const Attribute* id : Items(Field(mesh, "device_ids"))) devices.push_back(IntegerOr(id, -1));
  BRAZE_ASSIGN_OR_RETURN(Mesh read, Mesh::Create(std::move(names), sizes, devices));
  const int64_t declared = program.replicas * program.partitions;
  if (read.size() == declared) return read;
  return InvalidArgument("a mesh has ", read.size(), " devices, but the module's ",
                         "mhlo.num_partitions and mhlo.num_replicas make ", declared);
}

absl::StatusOr<std::vector<Mesh::Axis>> ReadAxes(const Mesh& mesh, const Attribute* list) {
  std::vector<Mesh::Axis> axes;
  for (const Attribute* axis : Items(list)) {
    const Attribute* part = Field(axis, "sub_axis");
    BRAZE_ASSIGN_OR_RETURN(axes.emplace_back(), mesh.Find(TextOf(Field(axis, "name")),
                                                          IntegerOr(Field(part, "pre_size"), 1),
                                                          IntegerOr(Field(part, "size"), 0)));
  }
  return axes;
}

}  // namespace

MeshSharding MeshSharding::Along(absl::Span<const Mesh::Axis> axes) const {
  MeshSharding part = *this;
  for (std::vector<Mesh::Axis>& cut : part.cuts) {
    std::erase_if(cut, [&](Mesh::Axis axis) { return std::ranges::count(axes, axis) == 0; });
  }
  return part;
}

std::vector<Mesh::Axis> MeshSharding::AllCuts() const {
  std::vector<Mesh::Axis> all;
  for (const std::vector<Mesh::Axis>& cut : cuts) all.insert(all.end(), cut.begin(), cut.end());
  return all;
}

absl::StatusOr<Sharding> MeshSharding::Resolve() const {
  Sharding sharding = {.open_axes = open_axes};
  BRAZE_ASSIGN_OR_RETURN(sharding.tiles, mesh.IndicesAlong(AllCuts()));
  for (const std::vector<Mesh::Axis>& cut : cuts) {
    int64_t& count = sharding.counts.emplace_back(1);
    for (Mesh::Axis axis : cut) count *= axis.size;
  }
  return sharding;
}

absl::StatusOr<MeshSharding> ReadSharding(const Program& program, const Attribute* sharding,
                                          int64_t rank) {
  MeshSharding read = {.cuts = std::vector<std::vector<Mesh::Axis>>(rank)};
  const Attribute* mesh = nullptr;
  if (sharding != nullptr) {
    if (As<Dictionary>(sharding) == nullptr) return Unimplemented("a sharding has an unknown form");
    BRAZE_ASSIGN_OR_RETURN(mesh, FindMesh(program, Field(sharding, "mesh")));
  }
  if (Items(Field(mesh, "axes")).empty()) {
    BRAZE_ASSIGN_OR_RETURN(read.mesh, Mesh::Create({""}, {program.replicas * program.partitions}));
  } else {
    BRAZE_ASSIGN_OR_RETURN(read.mesh, ReadMesh(program, mesh));
  }
  if (!Items(Field(sharding, "unreduced")).empty()) {
    return Unimplemented("shardings with unreduced axes are not supported");
  }
  const auto dimensions = Items(Field(sharding, "dimensions"));
  if (dimensions.empty()) {
    read.open_axes = AllAxes(rank);
    return read;
  }
  if (std::ssize(dimensions) != rank) {
    return InvalidArgument("a sharding of ", dimensions.size(),
                           " dimensions is given for an array of ", rank);
  }
  for (int64_t axis = 0; axis < rank; ++axis) {
    BRAZE_ASSIGN_OR_RETURN(read.cuts[axis], ReadAxes(read.mesh, Field(dimensions[axis], "axes")));
    if (IntegerOr(Field(dimensions[axis], "is_closed"), 1) == 0) read.open_axes.push_back(axis);
  }
  return read;
}

std::vector<Sharding> ListMeshAxes(const Program& program) {
  std::vector<Sharding> axes;
  for (const Operation& op : program.operations) {
    if (op.name != "sdy.mesh") continue;
    // One for fewer devices cuts nothing.
    const absl::StatusOr<Mesh> mesh = ReadMesh(program, Find(op.attributes, "mesh"));
    if (!mesh.ok()) continue;
    for (const std::string& name : mesh->names()) {
      const Mesh::Axis axis = *mesh->Find(name);
      axes.push_back({{axis.size}, *mesh->IndicesAlong({axis})});
    }
  }
  return axes;
}

absl::StatusOr<std::vector<Dims>> ReadMeshGroups(const Program& program, const Dictionary& groups) {
  BRAZE_ASSIGN_OR_RETURN(const Attribute* named, FindMesh(program, Find(groups, "mesh")));
  BRAZE_ASSIGN_OR_RETURN(const Mesh mesh, ReadMesh(program, named));
  BRAZE_ASSIGN_OR_RETURN(const auto axes, ReadAxes(mesh, Find(groups, "axes")));
  return mesh.GroupsAlong(axes);
}

}  // namespace braze::mlir
