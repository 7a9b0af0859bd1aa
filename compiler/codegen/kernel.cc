#include "compiler/codegen/kernel.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "absl/container/node_hash_map.h"
#include "compiler/codegen/element/element.h"
#include "compiler/codegen/stage.h"
#include "compiler/plan/fusion_profile.h"

namespace braze::codegen {
namespace {

using lir::Scalar;
using lir::Val;
using lir::Vals;

// Larger carries would spill anyway.
constexpr int64_t kMostCarriedVectors = 12;

class KernelEmitter {
 public:
  KernelEmitter(const Tiling& tiling, absl::FunctionRef<KernelBuffer(BufferId)> locate, double runs,
                Isa isa)
      : tiling_(tiling),
        locate_(locate),
        runs_(runs),
        b_(isa),
        pool_(b_),
        inputs_(b_.NewMemory(false)) {}

  lir::Function Emit(const Sequence& body) && {
    const int64_t whole_tiles = tiling_.span / tiling_.rows;
    const int64_t per_span = CeilDiv(tiling_.span, tiling_.rows);
    const Index number =
        pool_.Variable(b_.Load(inputs_, {Scalar::kI64}, b_.Argument(1)), 0, tiling_.tiles() - 1);
    const Index outer =
        pool_.Variable((number / per_span).Emit(Scalar::kI64), 0, tiling_.outer - 1);
    const Val inner = (number % per_span).Emit(Scalar::kI64);
    const auto emit_tile = [&](bool is_whole) {
      const Index first =
          is_whole ? pool_.Variable(inner, 0, whole_tiles - 1) : pool_.Constant(whole_tiles);
      tile_ = {tiling_.outer,
               tiling_.span,
               outer,
               first * tiling_.rows,
               is_whole ? tiling_.rows : tiling_.span % tiling_.rows,
               runs_ * static_cast<double>(tiling_.outer * (is_whole ? whole_tiles : 1))};
      EmitSequence(body);
      return Vals();
    };
    // The tile that ends a span has code of its own, so that all extents are static.
    if (whole_tiles == per_span) {
      emit_tile(true);
    } else {
      b_.Switch(b_.Compare(lir::Predicate::kLt, inner, b_.Index(whole_tiles)), 2, emit_tile);
    }
    return std::move(b_).Finish();
  }

 private:
  Home& HomeOf(BufferId buffer) {
    const auto [entry, is_new] = homes_.try_emplace(buffer);
    Home& home = entry->second;
    const KernelBuffer place = locate_(buffer);
    if (is_new) home.memory = b_.NewMemory(place.in_scratch);
    const Val position = b_.Index(place.position);
    home.pointer = place.in_scratch ? b_.Offset(b_.Argument(2), position, 1)
                                    : b_.Load(inputs_, {Scalar::kPointer},
                                              b_.Offset(b_.Argument(0), position, sizeof(void*)));
    return home;
  }

  Array ArrayOf(BufferId buffer, const Shape& shape) {
    Home& home = HomeOf(buffer);
    if (!IsCut(buffer)) return {pool_, home, shape};
    const int64_t row = shape.size() / tiling_.total_rows();
    return {pool_, home, shape, FirstRow() * row, tile_.count * row};
  }

  bool IsCut(BufferId buffer) const {
    return locate_(buffer).in_scratch && !locate_(buffer).is_replicated;
  }
  Index FirstRow() const { return tile_.outer_index * tile_.span + tile_.first; }

  // The tile's rows of a buffer, or all of it, as one axis of a type that generated code has.
  Array FlatArray(BufferId buffer, const Shape& shape, bool is_whole) {
    const ElementType type = RealType(shape.type);
    const int64_t size = shape.bytes() / ByteWidth(type);
    if (is_whole) return {pool_, HomeOf(buffer), {type, {size}}};
    const int64_t row = size / tiling_.total_rows();
    const Shape part{type, {tile_.count * row}};
    if (IsCut(buffer)) return {pool_, HomeOf(buffer), part};
    return {pool_, HomeOf(buffer), part, FirstRow() * -row, size};
  }

  void EmitSequence(const Sequence& sequence) {
    std::vector<Stage> nest;
    bool is_replicated = false;
    const Tile whole{1,
                     1,
                     pool_.Constant(0),
                     pool_.Constant(0),
                     1,
                     runs_ * static_cast<double>(tiling_.tiles())};
    const auto flush = [&] {
      if (!nest.empty()) EmitStages(pool_, nest, is_replicated ? whole : tile_);
      nest.clear();
    };
    for (const Task& task : sequence.tasks) {
      if (!task.shares_nest) flush();
      is_replicated = task.is_replicated;
      switch (task.kind) {
        case Task::Kind::kFusion: nest.push_back(StageOf(task)); break;
        case Task::Kind::kCopy:
          EmitCopy(task.operands[0], task.results[0], task.shape, is_replicated);
          break;
        case Task::Kind::kLoop: EmitLoop(task); break;
        default: EmitBranch(task);
      }
    }
    flush();
  }

  Stage StageOf(const Task& task) {
    Stage stage{.region = task.node->regions[0].get(), .accumulates = task.accumulates};
    for (size_t i = 0; i < task.operands.size(); ++i) {
      stage.operands.push_back(ArrayOf(task.operands[i], task.node->operands[i].shape()));
    }
    for (size_t i = 0; i < task.results.size(); ++i) {
      stage.results.push_back(ArrayOf(task.results[i], task.node->shapes[i]));
    }
    return stage;
  }

  Schedule FlatSchedule(const Shape& flat) const {
    const int width = VectorBytes(b_.isa()) / std::max(4, ByteWidth(flat.type));
    return Schedules(flat.dims, width, 1, kMostCarriedVectors)[0];
  }

  // The points of a flat array that is small enough for registers; else none.
  Points RegisterPoints(const Shape& flat) {
    Points points;
    if (const Schedule schedule = FlatSchedule(flat); IsStraightLine(flat.dims, schedule)) {
      EmitNest(pool_, flat.dims, schedule, {}, [&](PointSpan bundle, lir::ValSpan) {
        points.assign(bundle.begin(), bundle.end());
        return Vals();
      });
    }
    return points;
  }

  void Write(const Array& array, PointSpan points, lir::ValSpan values, bool keeps) {
    for (size_t i = 0; i < points.size(); ++i) array.Store(points[i], values[i]);
    array.home().registers.clear();
    if (keeps) array.Keep(points, values);
  }

  void EmitCopy(BufferId from, BufferId to, const Shape& shape, bool is_whole) {
    const Array source = FlatArray(from, shape, is_whole);
    const Array target = FlatArray(to, shape, is_whole);
    const Shape& flat = target.shape();
    const Schedule schedule = FlatSchedule(flat);
    EmitNest(pool_, flat.dims, schedule, {}, [&](PointSpan points, lir::ValSpan) {
      Write(target, points, source.Load(points), IsStraightLine(flat.dims, schedule));
      return Vals();
    });
  }

  Val LoadScalar(BufferId buffer, ElementType type) {
    return ArrayOf(buffer, {type, {}}).Load({Point{}})[0];
  }

  void Forget(const BufferIds& buffers) {
    for (BufferId buffer : buffers) {
      Home& home = HomeOf(buffer);
      home.registers.clear();
      b_.Clobber(home.memory);
    }
  }

  // Small carries become the loop's carried values. They are stored too, for whatever indexes them
  // dynamically; if nothing does, those stores go.
  void EmitLoop(const Task& loop) {
    const Shapes& shapes = loop.node->shapes;
    const Sequence& body = loop.regions[1];
    std::vector<Points> points;
    const auto carry = [&](const BufferIds& buffers, size_t i) {
      return FlatArray(buffers[i], shapes[i], !IsCut(loop.results[i]));
    };
    for (size_t i = 0; i < shapes.size(); ++i) {
      const bool is_shared = tiling_.tiles() > 1 && !locate_(loop.results[i]).in_scratch;
      points.push_back(shapes[i].empty() || is_shared
                           ? Points()
                           : RegisterPoints(carry(loop.results, i).shape()));
    }
    const auto read = [&](const BufferIds& buffers) {
      Vals values;
      for (size_t i = 0; i < shapes.size(); ++i) {
        if (points[i].empty()) continue;
        for (Val value : carry(buffers, i).Load(points[i]))
          values.push_back(b_.Splat(value, points[i][0].width));
      }
      return values;
    };
    const auto write = [&](lir::ValSpan values) {
      Forget(loop.results);
      for (size_t i = 0; i < shapes.size(); ++i) {
        if (points[i].empty()) continue;
        Write(carry(loop.results, i), points[i], values.first(points[i].size()), true);
        values.remove_prefix(points[i].size());
      }
    };
    write(b_.While(EstimatedTrips(*loop.node), read(loop.results), [&](lir::ValSpan carried) {
      write(carried);
      EmitSequence(loop.regions[0]);
      b_.ExitUnless(LoadScalar(loop.regions[0].results[0], ElementType::kPred));
      EmitSequence(body);
      for (size_t i : MovedCarries(loop)) {
        if (points[i].empty())
          EmitCopy(body.results[i], loop.results[i], shapes[i], !IsCut(loop.results[i]));
      }
      return read(body.results);
    }));
  }

  void EmitBranch(const Task& branch) {
    // A branch may update an operand in place, which the others must not see.
    const auto before = homes_;
    b_.Switch(LoadScalar(branch.operands[0], ElementType::kS32),
              static_cast<int>(branch.regions.size()), [&](int taken) {
                EmitSequence(branch.regions[taken]);
                for (const auto& [buffer, home] : before) homes_[buffer].registers = home.registers;
                return Vals();
              });
    Forget(branch.results);
  }

  const Tiling& tiling_;
  absl::FunctionRef<KernelBuffer(BufferId)> locate_;
  double runs_;
  lir::Builder b_;
  IndexPool pool_;
  // The table of buffers and the arguments.
  lir::Memory inputs_;
  absl::node_hash_map<BufferId, Home> homes_;
  Tile tile_;
};

}  // namespace

lir::Function EmitKernel(const Task& kernel, absl::FunctionRef<KernelBuffer(BufferId)> locate,
                         double runs, Isa isa) {
  return KernelEmitter(kernel.tiling, locate, runs, isa).Emit(kernel.regions[0]);
}

}  // namespace braze::codegen
