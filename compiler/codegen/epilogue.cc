// The kernel that finishes a tile of a contraction. The tile's place and size come at run time.
#include <bit>
#include <numeric>

#include "compiler/codegen/expression.h"
#include "compiler/codegen/kernel.h"

namespace braze::codegen {
namespace {

using lir::Scalar;
using lir::Val;
using lir::Vals;

class EpilogueEmitter {
 public:
  EpilogueEmitter(const Graph& graph, int64_t columns, int64_t tile_stride, int64_t column_multiple,
                  Isa isa)
      : graph_(graph),
        columns_(columns),
        rows_(graph.results()[0].shape().size() / columns),
        tile_stride_(tile_stride),
        column_multiple_(column_multiple),
        width_(static_cast<int>(
            std::min<uint64_t>(RegisterLanes(graph, isa), std::bit_ceil<uint64_t>(columns)))),
        most_vectors_(CeilDiv(std::min(columns, tile_stride), width_)),
        b_(isa),
        pool_(b_) {}

  lir::Function Emit() && {
    const lir::Memory inputs = b_.NewMemory(false);
    const auto input = [&](int table, Scalar scalar, size_t entry) {
      return b_.Load(inputs, {scalar},
                     b_.Offset(b_.Argument(table), b_.Index(static_cast<int64_t>(entry)), 8));
    };
    first_row_ = input(1, Scalar::kI64, 0);
    row_count_ = input(1, Scalar::kI64, 1);
    first_column_ = input(1, Scalar::kI64, 2);
    column_count_ = input(1, Scalar::kI64, 3);
    for (size_t i = 0; i < graph_.parameters().size() + graph_.results().size(); ++i)
      homes_.push_back({b_.NewMemory(false), input(0, Scalar::kPointer, i)});

    const int64_t bundle = VectorsAtOnce();
    const Val whole = Quotient(column_count_, width_);
    const Val bundles = Quotient(whole, bundle);
    const Val bundled = b_.Mul(bundles, b_.Index(bundle));
    if (columns_ >= width_) EmitColumns(b_.Index(0), bundles, bundle, false);
    if (bundle > 1 && column_multiple_ % (bundle * width_) != 0)
      EmitColumns(bundled, b_.Sub(whole, bundled), 1, false);
    // Masked stores are slow, so the partial vectors that end the rows have a loop of their own.
    if (column_multiple_ % width_ != 0)
      EmitColumns(whole, b_.And(column_count_, b_.Index(width_ - 1)), 1, true);
    return std::move(b_).Finish();
  }

 private:
  Val Quotient(Val count, int64_t divisor) {
    return b_.Binary(lir::Opcode::kUDiv, count, b_.Index(divisor));
  }

  // A long chain of instructions fills the core only beside others.
  int64_t VectorsAtOnce() const {
    constexpr int64_t kShortChain = 20;
    constexpr int64_t kLongCode = 120;
    int64_t cost = 0;
    for (const Node& node : graph_.nodes()) cost += Info(node.op).cost;
    const int64_t most = cost > kLongCode || b_.isa() != Isa::kAvx512 ? 2 : 4;
    if (cost <= kShortChain)
      return std::gcd(column_multiple_, most * width_) / std::gcd(column_multiple_, width_);
    return std::min<int64_t>(most, std::bit_floor<uint64_t>(std::max<int64_t>(
                                       std::min(columns_, tile_stride_) / width_, 1)));
  }

  // In each row, `count` bundles from vector `first` on; or one partial vector unless `count` is 0.
  void EmitColumns(Val first, Val count, int64_t bundle, bool is_partial) {
    b_.If(b_.Compare(lir::Predicate::kNe, count, b_.Index(0)), [&] {
      b_.For(row_count_, 1, {}, [&](Val row, lir::ValSpan) {
        if (is_partial) return EmitBundle(row, first, 1, count);
        return b_.For(count, 1, {}, [&](Val number, lir::ValSpan) {
          return EmitBundle(row, b_.Add(first, b_.Mul(number, b_.Index(bundle))), bundle, {});
        });
      });
    });
  }

  Vals EmitBundle(Val tile_row, Val vector, int64_t bundle, Val used_lanes) {
    const int64_t unit = std::gcd<int64_t>(column_multiple_, bundle * width_);
    const int64_t more = (bundle - 1) * width_;
    const Index row = pool_.Variable(b_.Add(first_row_, tile_row), 0, rows_ - 1);
    const Val units = Quotient(b_.Add(first_column_, b_.Mul(vector, b_.Index(width_))), unit);
    const Index column = pool_.Variable(units, 0, (columns_ - more - 1) / unit) * unit;
    // The capacity falls short of a partial vector, so that its load takes the mask.
    const Index in_tile = pool_.Variable(tile_row, 0, rows_ - 1) * tile_stride_ +
                          pool_.Variable(vector, 0, most_vectors_ - bundle) * width_;
    const int64_t spare = used_lanes ? width_ - unit : 0;
    const std::vector<Value>& parameters = graph_.parameters();
    std::vector<Array> arrays = {{pool_, homes_[0], parameters[0].shape(),
                                  row * columns_ + column - in_tile,
                                  (rows_ - 1) * tile_stride_ + most_vectors_ * width_ - spare}};
    for (size_t i = 1; i < parameters.size(); ++i)
      arrays.emplace_back(pool_, homes_[i], parameters[i].shape());

    LaneValues lanes(width_);
    std::iota(lanes.begin(), lanes.end(), 0);
    Mask mask;
    if (used_lanes) {
      mask.condition = b_.Compare(lir::Predicate::kLt, b_.Lanes(Scalar::kI32, lanes),
                                  b_.Resize(used_lanes, Scalar::kI32, /*is_signed=*/false));
    }
    ExpressionEmitter expressions(pool_, graph_, arrays, 1);
    for (size_t r = 0; r < graph_.results().size(); ++r) {
      const Value result = graph_.results()[r];
      Points points;
      for (int64_t offset = 0; offset <= more; offset += width_) {
        points.push_back({pool_.Reshape({row, column + offset + pool_.Lanes(lanes)},
                                        {rows_, columns_}, result.dims()),
                          width_, mask});
      }
      const Vals values = expressions.Emit(result, points);
      const Array array(pool_, homes_[parameters.size() + r], result.shape());
      for (size_t i = 0; i < points.size(); ++i) array.Store(points[i], values[i]);
    }
    return {};
  }

  const Graph& graph_;
  int64_t columns_, rows_, tile_stride_, column_multiple_;
  int width_;
  int64_t most_vectors_;
  lir::Builder b_;
  IndexPool pool_;
  Val first_row_, row_count_, first_column_, column_count_;
  // The parameters', and then the results'.
  std::vector<Home> homes_;
};

}  // namespace

lir::Function EmitEpilogue(const Graph& epilogue, int64_t columns, int64_t tile_stride,
                           int64_t column_multiple, Isa isa) {
  return EpilogueEmitter(epilogue, columns, tile_stride, column_multiple, isa).Emit();
}

}  // namespace braze::codegen
