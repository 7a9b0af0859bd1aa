// Shardy's ops. Outside a manual computation every value is the whole array, so most change
// nothing.
#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/devices/tiles.h"
#include "compiler/import/stablehlo/op_importer.h"
#include "compiler/import/stablehlo/shardings.h"

namespace braze::mlir {
namespace {

bool HasOneDevice(const OpImporter& op) {
  return op.converter().program().replicas * op.converter().program().partitions == 1;
}

Values ImportInlineRegion(OpImporter& op) {
  const bool takes_operands = !op.operation().regions[0].arguments.empty();
  return op.RunRegion(0, takes_operands ? op.operands() : ValueSpan(), op.scope());
}

Values ImportNothing(OpImporter& op) { return {}; }

absl::StatusOr<Value> Hinted(Builder& b, Value value, const MeshSharding& sharding) {
  if (value.rank() == 0) return value;
  BRAZE_ASSIGN_OR_RETURN(Sharding resolved, sharding.Resolve());
  return b.Add(Op::kShardingHint, {value}, ShardingAttrs{std::move(resolved)})[0];
}

Values ImportConstraint(OpImporter& op) {
  if (HasOneDevice(op) || op.converter().manual().depth > 0) return {op[0]};
  const auto sharding = ReadSharding(op.converter().program(), op.Attr("sharding"), op[0].rank());
  const auto hinted = sharding.ok() ? Hinted(op.b(), op[0], *sharding) : sharding.status();
  op.b().Fail(At(op.operation().name, hinted.status()));
  return {hinted.value_or(op[0])};
}

// Partial sums have no whole array to stand for them.
Values ImportUnreduced(OpImporter& op) {
  if (!HasOneDevice(op)) {
    op.b().Fail(Unimplemented(op.operation().name, " among several devices is not supported"));
  }
  return {op[0]};
}

class ManualImporter {
 public:
  explicit ManualImporter(OpImporter& op) : op_(op), state_(op.converter().manual()) {}

  absl::StatusOr<Values> Import() {
    for (Value operand : op_.operands())
      BRAZE_RETURN_IF_ERROR(Read("in_shardings", operand.rank(), in_));
    for (int i = 0; i < op_.operation().result_count; ++i)
      BRAZE_RETURN_IF_ERROR(Read("out_shardings", op_.ResultType(i).shape.rank(), out_));
    const auto* names = As<AttributeList>(op_.Attr("manual_axes"));
    if (names == nullptr) return InvalidArgument("its manual axes are missing");
    const MeshSharding* any = !in_.empty() ? in_.data() : !out_.empty() ? out_.data() : nullptr;
    for (const Attribute* name : *names) {
      const auto* text = As<std::string_view>(name);
      if (any == nullptr || text == nullptr) break;
      BRAZE_ASSIGN_OR_RETURN(axes_.emplace_back(), any->mesh.Find(*text));
    }
    state_.has_nested = state_.depth++ > 0;
    absl::StatusOr<Values> results = state_.has_nested ? Inline() : AddNode(any);
    --state_.depth;
    return results;
  }

 private:
  absl::Status Read(std::string_view name, int64_t rank, std::vector<MeshSharding>& shardings) {
    const auto* list = As<AttributeList>(op_.Attr(name));
    if (list == nullptr || list->size() <= shardings.size()) {
      return InvalidArgument("it has too few ", name);
    }
    BRAZE_ASSIGN_OR_RETURN(shardings.emplace_back(), ReadSharding(op_.converter().program(),
                                                                  (*list)[shardings.size()], rank));
    return absl::OkStatus();
  }

  // Axes of the mesh that are not manual cut nothing here, so they may yet cut any axis.
  absl::StatusOr<Sharding> ManualPart(const MeshSharding& sharding) const {
    MeshSharding part = sharding.Along(axes_);
    const bool is_partial = axes_.size() < sharding.mesh.names().size();
    part.open_axes = AllAxes(is_partial ? std::ssize(part.cuts) : 0);
    return part.Resolve();
  }

  absl::StatusOr<Values> AddNode(const MeshSharding* any) {
    const Program& program = op_.converter().program();
    ManualAttrs attrs = {program.replicas, program.partitions};
    Scope body("shards", op_.scope(), nullptr);
    Values operands;
    Values arguments;
    for (Value operand : op_.operands()) {
      BRAZE_ASSIGN_OR_RETURN(Sharding sharding, ManualPart(in_[arguments.size()]));
      if (operand.op() == Op::kConstant && Product(sharding.counts) == 1) {
        arguments.push_back(body.Reach(operand, op_.scope()));
        continue;
      }
      arguments.push_back(body.builder().Parameter(sharding.TileOf(operand.shape())));
      operands.push_back(operand);
      attrs.operands.push_back(std::move(sharding));
    }
    for (const MeshSharding& sharding : out_) {
      BRAZE_ASSIGN_OR_RETURN(attrs.results.emplace_back(), ManualPart(sharding));
    }
    const Values tiles = op_.RunRegion(0, arguments, body);
    const GraphPtr region = op_.Finish(std::move(body), tiles);
    attrs.devices = AllAxes(attrs.device_count());
    // Devices that differ only along the other axes all compute the same.
    if (any != nullptr && !state_.has_nested) {
      BRAZE_ASSIGN_OR_RETURN(const auto groups, any->mesh.GroupsAlong(axes_));
      attrs.devices = groups[0];
      std::ranges::sort(attrs.devices);
    }
    Values results = op_.b().Add(Op::kManual, operands, std::move(attrs), {}, {region});
    for (size_t i = 0; i < out_.size() && op_.ok(); ++i) {
      if (out_[i].Along(axes_).cuts == out_[i].cuts) continue;
      BRAZE_ASSIGN_OR_RETURN(results[i], Hinted(op_.b(), results[i], out_[i]));
    }
    return results;
  }

  // Inside another, each device takes its tiles of the operands, and gathers those of the results.
  absl::StatusOr<Values> Inline() {
    Builder& b = op_.b();
    Values arguments;
    for (Value operand : op_.operands()) {
      BRAZE_ASSIGN_OR_RETURN(const Sharding sharding, ManualPart(in_[arguments.size()]));
      BRAZE_ASSIGN_OR_RETURN(arguments.emplace_back(), OwnTile(operand, sharding));
    }
    Values results = op_.RunRegion(0, arguments, op_.scope());
    for (size_t i = 0; i < std::min(results.size(), out_.size()); ++i) {
      BRAZE_ASSIGN_OR_RETURN(const Sharding sharding, ManualPart(out_[i]));
      if (Product(sharding.counts) == 1 || std::ssize(sharding.counts) != results[i].rank())
        continue;
      BRAZE_ASSIGN_OR_RETURN(auto groups, out_[i].mesh.GroupsAlong(out_[i].Along(axes_).AllCuts()));
      const Value stack =
          b.Add(Op::kAllGather, {results[i]}, CollectiveAttrs{std::move(groups)})[0];
      results[i] = UnstackTiles(b, stack, sharding);
    }
    return results;
  }

  absl::StatusOr<Value> OwnTile(Value whole, const Sharding& sharding) {
    if (Product(sharding.counts) == 1) return whole;
    Builder& b = op_.b();
    const Shape tile = sharding.TileOf(whole.shape());
    BRAZE_ASSIGN_OR_RETURN(
        const Tensor table,
        Tensor::CopyOf({ElementType::kS64, {std::ssize(sharding.tiles)}}, sharding.tiles.data()));
    const Expr device =
        Expr{&b, b.Add(Op::kReplicaId, {})[0]} * op_.converter().program().partitions +
        Expr{&b, b.Add(Op::kPartitionId, {})[0]};
    Values starts(tile.rank(), b.Splat(ElementType::kS64, 0));
    starts[0] =
        Expr{&b, b.Reshape(b.DynamicSlice(b.Constant(table), {device}, {1}), {})} * tile.dims[0];
    return b.DynamicSlice(StackTiles(b, whole, sharding), starts, tile.dims);
  }

  OpImporter& op_;
  Converter::ManualState& state_;
  std::vector<MeshSharding> in_, out_;
  std::vector<Mesh::Axis> axes_;
};

Values ImportManual(OpImporter& op) {
  const auto* axes = As<AttributeList>(op.Attr("manual_axes"));
  if (HasOneDevice(op) || (axes != nullptr && axes->empty())) return ImportInlineRegion(op);
  absl::StatusOr<Values> results = ManualImporter(op).Import();
  op.b().Fail(At(op.operation().name, results.status()));
  return std::move(results).value_or(Values());
}

constexpr OpRule kRules[] = {
    {"stablehlo.async_done", ImportIdentity, 0, kOrMore},
    {"stablehlo.async_start", ImportInlineRegion, 0, kOrMore, 1},
    {"builtin.unrealized_conversion_cast", ImportIdentity, 0, kOrMore},
    {"sdy.all_gather", ImportIdentity, 1},
    {"sdy.all_reduce", ImportIdentity, 1},
    {"sdy.all_slice", ImportIdentity, 1},
    {"sdy.all_to_all", ImportIdentity, 1},
    {"sdy.collective_permute", ImportIdentity, 1},
    {"sdy.data_flow_edge", ImportIdentity, 1},
    {"sdy.func_data_flow_edge", ImportIdentity, 1},
    {"sdy.manual_computation", ImportManual, 0, kOrMore, 1},
    {"sdy.named_computation", ImportInlineRegion, 0, kOrMore, 1},
    {"sdy.propagation_barrier", ImportIdentity, 1},
    {"sdy.reduce_scatter", ImportIdentity, 1},
    {"sdy.replicated_to_unreduced", ImportUnreduced, 1},
    {"sdy.reshard", ImportConstraint, 1},
    {"sdy.sharded_to_unreduced", ImportUnreduced, 1},
    {"sdy.sharding_constraint", ImportConstraint, 1},
    {"sdy.sharding_group", ImportNothing, 1},
};

}  // namespace

absl::Span<const OpRule> ShardingRules() { return kRules; }

}  // namespace braze::mlir
