// Random chains of the ops that padding has to take care with.
#include <algorithm>
#include <memory>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/printer.h"
#include "gtest/gtest.h"
#include "tests/passes/padding/padded_stream.h"

namespace braze {
namespace {

using enum ElementType;

// One seed draws the same numbers for all extents, so it stands for one model.
class Chain {
 public:
  Chain(uint64_t seed, int64_t batch, int64_t length) : random_(seed) {
    results_ = {b_.Parameter({kF32, {batch, length, 3}}, "x"), b_.Parameter({kF32, {length}}, "y")};
    for (int step = 0; step < 7; ++step) {
      b_.set_origin(std::make_shared<const Origin>(Origin{absl::StrCat("step", step)}));
      const uint64_t kind = Draw(15);
      const Value x = Draw(4) == 0 ? results_[Draw(results_.size())] : results_.back();
      const auto axis = static_cast<int64_t>(Draw(std::max<int64_t>(x.rank(), 1)));
      const auto amount = static_cast<int64_t>(Draw(3));
      const bool fits = x.rank() > 0 && !x.shape().empty() && x.shape().size() < 1000;
      results_.push_back(fits ? Step(kind, x, axis, amount) : results_[0]);
    }
  }

  GraphPtr Build() && { return std::move(b_).Build({results_.back(), results_[5]}).value(); }

 private:
  uint64_t Draw(uint64_t bound) { return random_() % bound; }

  Value Step(uint64_t kind, Value x, int64_t axis, int64_t amount) {
    Dims dims = x.dims();
    const int64_t extent = dims[axis];
    const Dims zeros(x.rank(), 0);
    switch (kind) {
      case 0: return b_.Reduce(amount == 0 ? Op::kAdd : Op::kMaximum, x, {axis});
      case 1: return b_.Reverse(x, {axis});
      case 2: return b_.Transpose(x, Concat(OtherAxes(x.rank(), {axis}), {axis}));
      case 3: return b_.SliceAxis(x, axis, std::min(amount, extent), extent, 1 + amount % 2);
      case 4: return b_.SliceAxis(x, axis, amount == 0 ? extent / 2 : extent - 1, extent);
      case 5:
        return b_.Concatenate({x, b_.SliceAxis(x, axis, 0, amount > 0 ? 1 : extent), x}, axis);
      case 6: {
        PadAttrs pad{zeros, zeros, zeros};
        pad.low[axis] = amount - 1;
        pad.high[axis] = amount == 0 ? (4 - extent % 4) : 1;
        pad.interior[axis] = amount / 2;
        return b_.Pad(x, b_.Splat(kF32, 7), pad);
      }
      case 7:
        return b_.Add(Op::kCumulative, {x}, CumulativeAttrs{axis, amount > 0}, {},
                      {BinaryRegion(Op::kAdd, kF32)})[0];
      case 8:
        if (axis > 0) {
          dims[axis - 1] *= extent;
          dims.erase(dims.begin() + axis);
        }
        if (amount == 0) return b_.Reshape(x, dims);
        return b_.Reshape(b_.Map(Op::kTanh, {b_.Reshape(x, dims)}), x.dims());
      case 9: std::swap(dims[0], dims[axis]); return b_.Reshape(x, dims);
      case 10: return b_.Map(Op::kAdd, {x, b_.Iota(x.shape(), axis)});
      case 11: return b_.Map(Op::kDivide, {x, b_.Splat(kF32, static_cast<double>(extent))});
      case 12: {
        const Dims others = OtherAxes(x.rank(), {axis});
        if (amount == 0) return b_.Dot(x, x, {others, others, {axis}, {axis}}, kF32);
        return b_.Dot(x, x, {{}, {}, others, others}, kF32);
      }
      case 13: {
        const Value indices =
            b_.Map(Op::kMultiply, {b_.Iota({kS32, {extent + 1}}, 0), b_.Splat(kS32, 2)});
        dims[axis] = 1;
        return b_.Gather(x, indices, {OtherAxes(x.rank(), {axis}), {axis}, {axis}, {}, {}, 1},
                         dims);
      }
      default: {
        Window window(x.rank());
        window[axis] = {.size = 2, .stride = 1 + amount, .pad_low = amount, .pad_high = 1};
        return b_.Add(Op::kReduceWindow, {x, b_.Splat(kF32, 0)}, WindowAttrs{window}, {},
                      {BinaryRegion(Op::kAdd, kF32)})[0];
      }
    }
  }

  std::mt19937_64 random_;
  Builder b_;
  Values results_;
};

TEST(RandomGraphsTest, PaddedGraphsGiveTheSameResults) {
  constexpr std::pair<int64_t, int64_t> kExtents[] = {{2, 4}, {2, 7}, {2, 6},  {3, 3}, {1, 5},
                                                      {5, 4}, {3, 1}, {2, 16}, {0, 2}};
  int padded = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    PaddedStream stream;
    for (const auto& [batch, length] : kExtents) {
      const GraphPtr graph = Chain(seed, batch, length).Build();
      ASSERT_EQ(stream.Check(*graph, seed % 5 == 0 && length == 7), absl::OkStatus())
          << ToString(Module{graph});
    }
    padded += stream.padded();
  }
  EXPECT_GT(padded, 1200);
}

}  // namespace
}  // namespace braze
