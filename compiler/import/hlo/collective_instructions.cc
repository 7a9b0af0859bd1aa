// Collectives, with XLA's ways to write their groups.
#include <string>
#include <utility>
#include <vector>

#include "compiler/import/hlo/instruction_importer.h"
#include "runtime/status.h"

namespace braze::hlo {
namespace {

// "[2,2]" or "[2,2]T(1,0)": 0, 1, ... in that shape, transposed.
absl::StatusOr<Dims> ReadIota(Scanner& s) {
  const Dims sizes = s.Integers('[', ']');
  const Dims order = s.AcceptWord("T") ? s.Integers('(', ')') : AllAxes(std::ssize(sizes));
  std::vector<std::string> names;
  while (names.size() < sizes.size()) names.push_back(absl::StrCat(names.size()));
  BRAZE_ASSIGN_OR_RETURN(const Mesh mesh, Mesh::Create(std::move(names), sizes));
  std::vector<Mesh::Axis> axes;
  for (int64_t axis : order) {
    BRAZE_ASSIGN_OR_RETURN(axes.emplace_back(), mesh.Find(absl::StrCat(axis)));
  }
  BRAZE_ASSIGN_OR_RETURN(const std::vector<Dims> groups, mesh.GroupsAlong(axes));
  return groups[0];
}

// "[2,2]<=[4]".
absl::StatusOr<std::vector<Dims>> ReadIotaGroups(Scanner& s) {
  const Dims shape = s.Integers('[', ']');
  s.Expect('<');
  s.Expect('=');
  BRAZE_ASSIGN_OR_RETURN(const Dims devices, ReadIota(s));
  if (shape.size() != 2) return InvalidArgument("expected a number of groups and their size");
  BRAZE_ASSIGN_OR_RETURN(const Mesh mesh, Mesh::Create({"group", "member"}, shape, devices));
  return mesh.GroupsAlong({{1, shape[1]}});
}

std::string ReadAxisName(Scanner& s) {
  s.Expect('\'');
  std::string name(s.Word());
  s.Expect('\'');
  return name;
}

// "['a'=2,'b'=4], device_ids=([2,4]T(1,0)) {'a','b':(1)2}", after "mesh".
absl::StatusOr<std::vector<Dims>> ReadMeshGroups(Scanner& s) {
  std::vector<std::string> names;
  Dims sizes;
  Dims devices;
  s.List('[', ']', [&] {
    names.push_back(ReadAxisName(s));
    s.Expect('=');
    sizes.push_back(s.Integer());
  });
  if (s.Accept(',') && s.AcceptWord("device_ids")) {
    s.Expect('=');
    if (Scanner iota = s; iota.Accept('(') && iota.Peek() == '[') {
      BRAZE_ASSIGN_OR_RETURN(devices, ReadIota(s = iota));
      s.Expect(')');
    } else {
      devices = s.Integers('(', ')');
    }
  }
  BRAZE_ASSIGN_OR_RETURN(const Mesh mesh, Mesh::Create(std::move(names), sizes, devices));
  std::vector<Mesh::Axis> axes;
  absl::Status status;
  s.List('{', '}', [&] {
    const std::string name = ReadAxisName(s);
    const Dims before = s.Accept(':') ? s.Integers('(', ')') : Dims();
    const auto axis = before.empty() ? mesh.Find(name) : mesh.Find(name, before[0], s.Integer());
    status.Update(axis.status());
    axes.push_back(axis.value_or(Mesh::Axis()));
  });
  BRAZE_RETURN_IF_ERROR(status);
  return mesh.GroupsAlong(axes);
}

absl::StatusOr<std::vector<Dims>> ReadGroups(Scanner s) {
  if (s.Peek() == '[') return ReadIotaGroups(s);
  if (s.AcceptWord("mesh")) return ReadMeshGroups(s);
  std::vector<Dims> groups;
  s.List('{', '}', [&] { groups.push_back(s.Integers()); });
  return groups;
}

}  // namespace

std::vector<Dims> InstructionImporter::Groups(Op op) {
  const bool permutes = op == Op::kCollectivePermute;
  const std::string_view name = permutes ? "source_target_pairs" : "replica_groups";
  const bool has_channel = in_.Find("channel_id").has_value();
  bool uses_global_ids = false;
  Optional("use_global_device_ids", uses_global_ids);
  in_.Find("constrain_layout");
  absl::StatusOr<std::vector<Dims>> groups =
      in_.Find(name) ? ReadGroups(ValueOf(name)) : std::vector<Dims>();
  if (groups.ok() && !(permutes && groups->empty())) {
    const bool may_span_both =
        op == Op::kAllReduce || op == Op::kReduceScatter || op == Op::kAllGather;
    groups =
        ToDeviceGroups(*std::move(groups), GroupModeOf(may_span_both, has_channel, uses_global_ids),
                       scope_.devices);
  }
  if (!groups.ok()) scope_.diagnosis.Report(in_.Find(name).value_or(in_.opcode), groups.status());
  return std::move(groups).value_or(std::vector<Dims>());
}

// Several operands are exchanged each by itself, but for an all-to-all without a dimension: its
// operands are the parts.
Values InstructionImporter::Collective(Op op) {
  CollectiveAttrs attrs = {Groups(op)};
  const bool takes_parts = op == Op::kAllToAll && !in_.Find("dimensions");
  if (!takes_parts && (op == Op::kAllGather || op == Op::kReduceScatter || op == Op::kAllToAll)) {
    const Dims axes = ValueOf("dimensions").Integers();
    if (axes.size() != 1) Fail(InvalidArgument(in_.opcode, " needs one dimension"));
    if (ok()) attrs.axis = axes[0];
  }
  std::vector<GraphPtr> regions;
  if (op == Op::kAllReduce || op == Op::kReduceScatter) regions.push_back(Region("to_apply"));
  if (flat_operands_.empty() || flat_operands_.size() != in_.shape.arrays.size()) {
    Fail(InvalidArgument(in_.opcode, " needs a result for each of its operands"));
  }
  if (!ok()) return {};
  Values results;
  if (!takes_parts) {
    for (Value operand : flat_operands_)
      results.push_back(
          b_.Add(op, {operand}, attrs, {in_.shape.arrays[results.size()]}, regions)[0]);
    return results;
  }
  for (Value part : flat_operands_) results.push_back(b_.Reshape(part, Concat({1}, part.dims())));
  const Value received = b_.Add(op, {b_.Concatenate(results, 0)}, std::move(attrs))[0];
  for (int64_t i = 0; i < std::ssize(results) && b_.status().ok(); ++i)
    results[i] = b_.Reshape(b_.SliceAxis(received, 0, i, i + 1), flat_operands_[i].dims());
  return results;
}

}  // namespace braze::hlo
