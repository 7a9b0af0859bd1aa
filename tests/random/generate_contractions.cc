#include <algorithm>
#include <cmath>

#include "compiler/ir/expr.h"
#include "tests/random/generator.h"

namespace braze::fuzz {
namespace {

using enum ElementType;

// What the evaluator does in some tens of milliseconds.
constexpr int64_t kMostMultiplyAdds = 6'000'000;

// Channels first, channels last, or any order.
Dims SomeLayout(Dice& dice, int style, int64_t rank, bool is_kernel) {
  if (style == 0) return AllAxes(rank);
  if (style == 2) return dice.Permutation(rank);
  Dims axes = is_kernel ? Dims{rank - 1, rank - 2} : Dims{0, rank - 1};
  for (int64_t axis = 0; axis < rank - 2; ++axis) axes.push_back(is_kernel ? axis : axis + 1);
  return axes;
}

}  // namespace

Value Generator::Factor() {
  const Value value = Any(dice_.OneOf({0, 1, 2, 2, 2, 2, 2, 3}), kInts | kFloats);
  return dice_.Percent(12) ? b_.Convert(value, dice_.OneOf({kS8, kU8, kBF16})) : value;
}

Value Generator::Weights(Value factor, const Dims& dims) {
  const Shape shape = {factor.type() == kU8 && dice_.Percent(70) ? kS8 : factor.type(), dims};
  return dice_.Percent(30) ? Like(shape) : Fresh(shape);
}

ElementType Generator::ProductType(ElementType factor) {
  if (BitWidth(factor) >= 32 || dice_.Percent(IsFloat(factor) ? 50 : 15)) return factor;
  return IsFloat(factor) ? kF32 : kS32;
}

// Addends along every set of axes, scales, activations and second users, in any order.
void Generator::Epilogue(Value product) {
  for (int64_t steps = dice_.Below(5); steps > 0; --steps) {
    if (dice_.Percent(12)) Keep(product);
    const Shape& shape = product.shape();
    const int64_t choice = dice_.Below(10);
    if (choice < 4 && shape.rank() > 0) {
      const Dims axes = choice < 2 ? Dims{shape.rank() - 1} : dice_.SomeAxes(shape.rank());
      const Value addend = Like(shape.WithDims(Pick(shape.dims, axes)));
      product = Combine(product, b_.Broadcast(addend, shape.dims, axes));
    } else if (choice < 7) {
      product = Combine(product, Like(choice == 4 ? shape.WithDims({}) : shape));
    } else if (choice == 7 && IsFloat(shape.type)) {
      product = b_.Map(dice_.OneOf({Op::kTanh, Op::kLogistic, Op::kErf, Op::kAbs}), {product});
    } else if (choice == 8) {
      product = dice_.Percent(50) ? b_.Convert(product, SomeType(kInts | kFloats))
                                  : b_.Transpose(product, dice_.Permutation(shape.rank()));
    } else {
      product = b_.Map(Op::kMaximum, {product, b_.Splat(shape.type, 0)});
    }
  }
  Keep(product);
}

void Generator::Dot() {
  const Value lhs = Factor();
  const int64_t rank = lhs.rank();
  const Dims order = dice_.Percent(60) ? AllAxes(rank) : dice_.Permutation(rank);
  const int64_t contracted = std::min(rank, dice_.OneOf<int64_t>({0, 1, 1, 1, 1, 1, 1, 1, 2}));
  const int64_t batched = dice_.Seldom(rank > 2 ? 60 : 10, dice_.Between(0, rank - contracted), 0);
  DotAttrs attrs = {.lhs_batch = Dims(order.begin(), order.begin() + batched),
                    .lhs_contracting = Dims(order.end() - contracted, order.end())};
  const Dims shared = Pick(lhs.dims(), Concat(attrs.lhs_batch, attrs.lhs_contracting));

  const int64_t size = Volume(lhs.dims());
  const int64_t depth = Volume(Pick(lhs.dims(), attrs.lhs_contracting));
  const int64_t room = std::min(
      {kMostMultiplyAdds / size, 2 * theme_.size * depth / size, 4 * theme_.size / Volume(shared)});
  const Dims columns = dice_.Percent(25) && depth <= room
                           ? Dims{depth}
                           : SomeDims(dice_.OneOf({0, 1, 1, 1, 1, 1, 2}), room);
  const Dims dims = Concat(shared, columns);
  const Dims place =
      dice_.Percent(55) ? AllAxes(std::ssize(dims)) : dice_.Permutation(std::ssize(dims));
  attrs.rhs_batch.assign(place.begin(), place.begin() + batched);
  attrs.rhs_contracting.assign(place.begin() + batched, place.begin() + batched + contracted);
  const Value rhs = Weights(lhs, Pick(dims, InversePermutation(place)));
  if (dice_.Percent(20)) {
    std::swap(attrs.lhs_batch, attrs.rhs_batch);
    std::swap(attrs.lhs_contracting, attrs.rhs_contracting);
    Epilogue(b_.Dot(rhs, lhs, attrs, ProductType(lhs.type())));
  } else {
    Epilogue(b_.Dot(lhs, rhs, attrs, ProductType(lhs.type())));
  }
}

void Generator::Convolution() {
  Value input = Factor();
  if (input.rank() < 3 || input.rank() > 5 || dice_.Percent(30)) {
    input = Like({input.type(), SomeDims(dice_.OneOf({2, 3, 4, 4, 4, 4, 5}), theme_.size)});
  }
  // What image models do, and what has the most special paths.
  const bool is_classic = theme_.size > 1000 && dice_.Percent(35);
  const int style = is_classic ? 1 : dice_.OneOf({0, 1, 1, 2});
  if (is_classic) {
    const int64_t features = dice_.OneOf({3, 16, 24, 32, 35, 64});
    const Dims image = SomeDims(2, std::min<int64_t>(theme_.size / features, 400));
    input = Like({input.type(), {dice_.Between(1, 2), image[0], image[1], features}});
  }
  const int64_t rank = input.rank();
  ConvolutionAttrs attrs = {.input_axes = SomeLayout(dice_, style, rank, false),
                            .kernel_axes = SomeLayout(dice_, style, rank, true),
                            .output_axes = SomeLayout(dice_, style, rank, false)};
  const Dims dims = Pick(input.dims(), attrs.input_axes);
  const auto divisor = [&](int64_t extent) {
    int64_t groups = dice_.Percent(50) ? extent : dice_.Between(1, 4);
    while (groups > 1 && extent % groups != 0) --groups;
    return extent == 0 ? 1 : groups;
  };
  if (dice_.Percent(30)) {
    attrs.feature_groups = divisor(dims[1]);
  } else if (dice_.Percent(12)) {
    attrs.batch_groups = divisor(dims[0]);
  }
  const int64_t classic_size = dice_.Seldom(25, 1, 3);
  Dims kernel = {1, dims[1] / attrs.feature_groups};
  for (int64_t extent : DimSpan(dims).subspan(2)) {
    WindowAxis& window = attrs.window.emplace_back(SomeWindow(extent));
    if (is_classic)
      window = {.size = classic_size, .pad_low = classic_size / 2, .pad_high = classic_size / 2};
    window.reversed = dice_.Percent(10);
    kernel.push_back(window.size);
  }
  const int64_t groups = attrs.feature_groups * attrs.batch_groups;
  const int64_t work = Volume(dims) * Volume(DimSpan(kernel).subspan(2));
  const int64_t room = std::min(kMostMultiplyAdds / work, 2 * kernel[1]);
  kernel[0] = is_classic && room >= kernel[1] ? RoundUp(dims[1], groups) : groups * Extent(room);
  const Value weights = Weights(input, Pick(kernel, InversePermutation(attrs.kernel_axes)));
  Epilogue(b_.Convolution(input, weights, attrs, ProductType(input.type())));
}

void Generator::Attention() {
  const ElementType type = theme_.float_type;
  const Dims heads = SomeDims(dice_.Below(3), dice_.Between(1, 6));
  const auto side = static_cast<int64_t>(std::sqrt(theme_.size / Volume(heads))) + 1;
  const Dims queries = dice_.Percent(30) ? Dims{Extent(side), Extent(3)} : Dims{Extent(2 * side)};
  const int64_t keys = dice_.Percent(60) ? queries[0] : Extent(2 * side);
  const int64_t depth = Extent(std::min<int64_t>(side, dice_.OneOf({4, 40})));
  const Dims rows = Concat(heads, queries);
  const Value q = Like({type, Concat(rows, {depth})});
  const Value k = Fresh({type, Concat(heads, {keys, depth})});
  const Value v = Fresh({type, Concat(heads, {keys, depth})});
  const Dims batch = AllAxes(std::ssize(heads));
  const int64_t last = std::ssize(rows);
  Expr scores = {&b_, b_.Dot(q, k, {batch, batch, {last}, {k.rank() - 1}}, type)};
  if (dice_.Percent(70)) scores = scores * 0.3;
  const Dims order = dice_.Percent(50) ? dice_.Permutation(last + 1) : AllAxes(last + 1);
  const Dims place = InversePermutation(order);
  scores = scores.With(b_.Transpose(scores, order));
  if (dice_.Percent(50)) {
    scores = Select(scores.With(Mask(scores.dims())), scores, dice_.OneOf({-1e4, -HUGE_VAL}));
  }
  const Value weights = Softmax(scores, place[dice_.Seldom(10, last - 1, last)]);
  if (dice_.Percent(10)) Keep(weights);
  const auto weigh = [&](const Dims& summed, Value other) {
    const Dims others = OtherAxes(other.rank() - 1, batch);
    return dice_.Percent(50)
               ? b_.Dot(weights, other, {Pick(place, batch), batch, Pick(place, summed), others},
                        type)
               : b_.Dot(other, weights, {batch, Pick(place, batch), others, Pick(place, summed)},
                        type);
  };
  Epilogue(weigh({last}, v));
  // As for the gradient of the values.
  if (dice_.Percent(40)) Epilogue(weigh(OtherAxes(last, batch), Like(q.shape())));
}

// The matrix is close to the identity, so errors do not grow.
void Generator::Solve() {
  const ElementType type = dice_.OneOf({kF32, kF64});
  const int64_t n = Extent(std::min<int64_t>(std::llround(std::sqrt(theme_.size)), 80));
  const Dims batch = SomeDims(dice_.Below(2), std::min<int64_t>(theme_.size / (n * n + 1), 20));
  const Shape square = {type, Concat(batch, {n, n})};
  const Expr row = {&b_, b_.Iota(square, square.rank() - 2)};
  const Expr noise = row.With(Like(square)).Map(Op::kTanh) / (4 * n);
  const Value a = Select(row == row.With(b_.Iota(square, square.rank() - 1)), 1, noise);
  if (dice_.Percent(25)) {
    Keep(b_.Add(Op::kCholesky, {a}, CholeskyAttrs{dice_.Percent(50)})[0]);
  } else if (dice_.Percent(25)) {
    Keep(b_.Add(Op::kLu, {a})[0]);
  } else {
    const SolveAttrs attrs = {dice_.Percent(50), dice_.Percent(50), dice_.Percent(30),
                              static_cast<Transposition>(dice_.Below(3))};
    const int64_t m = Extent(n);
    const Value rhs = Like({type, Concat(batch, attrs.left_side ? Dims{n, m} : Dims{m, n})});
    Keep(b_.Add(Op::kTriangularSolve, {a, rhs}, attrs)[0]);
  }
}

}  // namespace braze::fuzz
