#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>
#include <vector>

#include "passes/devices/cuts.h"
#include "passes/devices/devices.h"
#include "passes/devices/factors.h"

namespace braze {
namespace devices {
namespace {

// Cuts spread as far as they can in one stage before the next allows more ways.
enum class Stage : uint8_t { kElementwise, kAxesThatStay, kAxesThatAreSummed, kIntoBroadcasts };

struct Array {
  Dims dims;
  std::vector<Cut> cuts;
  std::vector<bool> is_open;
  // Each user could make its own copy, so it carries no cut from one to another.
  bool is_constant = false;
  std::vector<size_t> links;
};

// A node, or a pair of arrays that are the same.
struct Link {
  std::vector<Array*> arrays;
  std::vector<Factor> factors;
  int64_t first_result = 1;
  Stage first_stage = Stage::kElementwise;
  bool is_broadcast = false;
};

// A later axis of the run counts only once those before it are cut into single elements.
Cut CutOf(const Array& array, AxisRun run) {
  Cut cut;
  for (int64_t axis = run.axis; axis < run.axis + run.length; ++axis) {
    cut = Nested(cut, array.cuts[axis]);
    if (array.cuts[axis].count != array.dims[axis]) break;
  }
  return cut;
}

// Whether it changed the array.
bool Spread(Cut cut, Array& array, AxisRun run) {
  bool changed = false;
  for (int64_t axis = run.axis; axis < run.axis + run.length; ++axis) {
    const int64_t extent = array.dims[axis];
    const bool is_last = axis + 1 == run.axis + run.length;
    const int64_t count = is_last ? cut.count : std::gcd(cut.count, extent);
    Cut others;
    for (const Cut& other : array.cuts) {
      if (&other != &array.cuts[axis]) others = Nested(others, other);
    }
    const Cut own = Beside(cut.Coarser(count), others);
    if (array.is_open[axis] && own != array.cuts[axis] && own.Refines(array.cuts[axis])) {
      array.cuts[axis] = own;
      changed = true;
    }
    if (array.cuts[axis] != own || own.count != extent) break;
    cut = cut.Within(count);
  }
  return changed;
}

class Propagator {
 public:
  Array* NewArray(const Shape& shape) {
    return &arrays_.emplace_back(shape.dims, std::vector<Cut>(shape.rank()),
                                 std::vector<bool>(shape.rank(), true));
  }

  Array* NewArray(const Shape& shape, const Sharding& sharding) {
    Array* array =
        &arrays_.emplace_back(shape.dims, CutsOf(sharding), std::vector<bool>(shape.rank()));
    for (int64_t axis : sharding.open_axes) array->is_open[axis] = true;
    return array;
  }

  void Identify(Array* a, Array* b) {
    Link link = {{a, b}};
    for (int64_t axis = 0; axis < std::ssize(a->dims); ++axis)
      link.factors.push_back({{0, axis}, {1, axis}});
    AddLink(std::move(link));
  }

  // Gives the results.
  std::vector<Array*> AddGraph(const Graph& graph, absl::Span<Array* const> parameters) {
    std::vector<Array*> of_value(graph.value_count());
    const auto arrays_of = [&](ValueSpan values) {
      std::vector<Array*> arrays;
      for (Value value : values) arrays.push_back(of_value[value.id()]);
      return arrays;
    };
    for (const Node& node : graph.nodes()) {
      const std::vector<Array*> results = node.op == Op::kParameter
                                              ? std::vector{parameters[graph.ParameterNumber(node)]}
                                              : AddNode(node, arrays_of(node.operands));
      std::ranges::copy(results, of_value.begin() + node.first_value_id);
    }
    return arrays_of(graph.results());
  }

  void Run() {
    for (const Stage stage : {Stage::kElementwise, Stage::kAxesThatStay, Stage::kAxesThatAreSummed,
                              Stage::kIntoBroadcasts}) {
      std::deque<size_t> pending(links_.size());
      std::iota(pending.begin(), pending.end(), 0);
      std::vector<bool> is_pending(links_.size(), true);
      for (; !pending.empty(); pending.pop_front()) {
        const Link& link = links_[pending.front()];
        if (link.first_stage <= stage) {
          for (const Array* changed : Apply(link, stage)) {
            for (size_t next : changed->links) {
              if (!is_pending[next]) pending.push_back(next);
              is_pending[next] = true;
            }
          }
        }
        is_pending[pending.front()] = false;
      }
    }
  }

 private:
  void AddLink(Link link) {
    for (Array* array : link.arrays) array->links.push_back(links_.size());
    links_.push_back(std::move(link));
  }

  std::vector<Array*> AddNode(const Node& node, std::vector<Array*> operands) {
    if (node.op == Op::kManual) return AddManual(node, operands);
    std::vector<Array*> results;
    const auto* hint = std::get_if<ShardingAttrs>(&node.attributes);
    const bool is_simple = node.kind() == OpKind::kSource || node.kind() == OpKind::kMap ||
                           node.kind() == OpKind::kView;
    for (const Shape& shape : node.shapes) {
      results.push_back(hint != nullptr ? NewArray(shape, hint->sharding) : NewArray(shape));
      results.back()->is_constant = is_simple && std::ranges::all_of(operands, &Array::is_constant);
    }
    if (node.op == Op::kWhile) {
      for (size_t i = 0; i < results.size(); ++i)
        Identify(std::exchange(operands[i], results[i]), results[i]);
      AddGraph(*node.regions[0], operands);
      AddRegion(*node.regions[1], operands, results);
    } else if (node.op == Op::kConditional) {
      for (const GraphPtr& branch : node.regions)
        AddRegion(*branch, absl::MakeSpan(operands).subspan(1), results);
    } else {
      const bool is_elementwise = node.kind() == OpKind::kMap || node.op == Op::kReshape ||
                                  node.op == Op::kTranspose || hint != nullptr;
      operands.insert(operands.end(), results.begin(), results.end());
      AddLink({std::move(operands), FactorsOf(node), std::ssize(node.operands),
               is_elementwise ? Stage::kElementwise : Stage::kAxesThatStay,
               node.op == Op::kBroadcast});
    }
    return results;
  }

  void AddRegion(const Graph& region, absl::Span<Array* const> parameters,
                 absl::Span<Array* const> results) {
    for (size_t i = 0; Array* given : AddGraph(region, parameters)) Identify(given, results[i++]);
  }

  // Cuts along the axes of the mesh that are not manual pass through the body.
  std::vector<Array*> AddManual(const Node& node, absl::Span<Array* const> operands) {
    const auto& attrs = node.attrs<ManualAttrs>();
    std::vector<Array*> parameters;
    for (const Sharding& sharding : attrs.operands) {
      const size_t i = parameters.size();
      Array* whole = NewArray(node.operands[i].shape(), sharding);
      Identify(operands[i], whole);
      parameters.push_back(AddTile(whole, sharding));
    }
    std::vector<Array*> results;
    std::vector<Array*> tiles;
    for (const Sharding& sharding : attrs.results) {
      results.push_back(NewArray(node.shapes[results.size()], sharding));
      tiles.push_back(AddTile(results.back(), sharding));
    }
    const auto is_open = [](const Sharding& sharding) { return !sharding.open_axes.empty(); };
    if (std::ranges::any_of(attrs.results, is_open)) AddRegion(*node.regions[0], parameters, tiles);
    return results;
  }

  // Between the two stands the whole with each axis split into the tile's index and the tile's own.
  Array* AddTile(Array* whole, const Sharding& sharding) {
    Array* tile = NewArray(sharding.TileOf({.dims = whole->dims}));
    Array* split = &arrays_.emplace_back();
    Link outer = {{whole, split}};
    Link inner = {{split, tile}};
    for (int64_t axis = 0; axis < std::ssize(tile->dims); ++axis) {
      split->dims.insert(split->dims.end(), {sharding.counts[axis], tile->dims[axis]});
      split->cuts.insert(split->cuts.end(), {whole->cuts[axis], Cut()});
      split->is_open.insert(split->is_open.end(), {false, true});
      outer.factors.push_back({{0, axis}, {1, 2 * axis, 2}});
      inner.factors.push_back({{0, 2 * axis + 1}, {1, axis}});
    }
    AddLink(std::move(outer));
    AddLink(std::move(inner));
    return tile;
  }

  // Gives the arrays that it changed. The factor whose cut comes from the largest array goes first.
  static std::vector<const Array*> Apply(const Link& link, Stage stage) {
    struct Offer {
      const Factor* factor;
      Cut cut;
      std::pair<int64_t, int64_t> rank;
    };
    std::vector<Offer> offers;
    for (const Factor& factor : link.factors) {
      const auto is_result = [&](AxisRun run) { return run.array >= link.first_result; };
      if (stage < Stage::kAxesThatAreSummed && std::ranges::none_of(factor, is_result)) continue;
      Offer offer = {&factor, {}, {1, 0}};
      bool is_contested = false;
      for (const AxisRun run : factor) {
        const Array& array = *link.arrays[run.array];
        const Cut own = CutOf(array, run);
        if (own.count == 1 || (is_contested && own.Refines(offer.cut))) continue;
        is_contested |= !own.Refines(offer.cut) && !offer.cut.Refines(own);
        offer.cut = Reconciled(offer.cut, own);
        offer.rank = std::min(offer.rank, {-Product(array.dims), run.array});
      }
      if (offer.cut.count > 1) offers.push_back(std::move(offer));
    }
    std::ranges::stable_sort(offers, {}, &Offer::rank);
    std::vector<const Array*> changed;
    for (const Offer& offer : offers) {
      for (const AxisRun run : *offer.factor) {
        if (link.is_broadcast && run.array == 1 && stage < Stage::kIntoBroadcasts) continue;
        Array& array = *link.arrays[run.array];
        if (!array.is_constant && Spread(offer.cut, array, run)) changed.push_back(&array);
      }
    }
    return changed;
  }

  std::deque<Array> arrays_;
  std::vector<Link> links_;
};

// As much of the cut as consists of whole axes of a mesh, and gives equal tiles.
Cut Expressible(Cut rest, int64_t extent, absl::Span<const Cut> mesh_axes) {
  rest = rest.Coarser(std::gcd(rest.count, extent));
  Cut kept;
  const auto comes_next = [&](const Cut& axis) { return axis.count > 1 && rest.Refines(axis); };
  for (const Cut* axis; (axis = std::ranges::find_if(mesh_axes, comes_next)) != mesh_axes.end();) {
    kept = Nested(kept, *axis);
    rest = rest.Within(axis->count);
  }
  return kept;
}

}  // namespace
}  // namespace devices

Module PropagateShardings(Module module, absl::Span<const Sharding> mesh_axes) {
  const auto is_closed = [](const Sharding& sharding) { return sharding.open_axes.empty(); };
  if (std::ranges::all_of(module.parameter_shardings, is_closed) &&
      std::ranges::all_of(module.result_shardings, is_closed)) {
    return module;
  }
  const Graph& entry = *module.entry;
  devices::Propagator propagator;
  std::vector<devices::Array*> arrays;
  for (Value parameter : entry.parameters()) {
    arrays.push_back(
        propagator.NewArray(parameter.shape(), module.parameter_shardings[arrays.size()]));
  }
  for (size_t i = 0; devices::Array* given : propagator.AddGraph(entry, arrays)) {
    arrays.push_back(propagator.NewArray(entry.results()[i].shape(), module.result_shardings[i]));
    propagator.Identify(given, arrays.back());
    ++i;
  }
  propagator.Run();
  std::vector<devices::Cut> axes;
  for (const Sharding& axis : mesh_axes) axes.push_back(devices::CutsOf(axis)[0]);
  auto next = arrays.begin();
  for (auto* shardings : {&module.parameter_shardings, &module.result_shardings}) {
    for (Sharding& sharding : *shardings) {
      devices::Array& array = **next++;
      for (int64_t axis : sharding.open_axes)
        array.cuts[axis] = devices::Expressible(array.cuts[axis], array.dims[axis], axes);
      sharding = devices::ShardingOf(array.cuts, std::ssize(sharding.tiles));
    }
  }
  return module;
}

}  // namespace braze
