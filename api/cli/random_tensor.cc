#include "api/cli/random_tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/element_bits.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"

namespace braze::cli {
namespace {

constexpr int64_t kElementsPerTask = 1 << 16;

// Output `index` of the SplitMix64 generator, which can be had without the ones before it.
uint64_t SplitMix(uint64_t seed, uint64_t index) {
  uint64_t z = seed + (index + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

// The largest magnitude of a float. The narrowest types have too little range to be scaled.
double Amplitude(const Shape& shape) {
  if (shape.rank() < 2 || BitWidth(shape.type) < 16) return 1;
  const int64_t fan_in = shape.size() / shape.dims.back();
  return std::sqrt(3.0 / static_cast<double>(std::max<int64_t>(fan_in, 3)));
}

uint64_t ElementBits(ElementType type, double amplitude, int integer_bits, uint64_t random) {
  if (!IsFloat(type))
    return random & std::min((uint64_t{1} << integer_bits) - 1, HighestBits(type));
  const double value = amplitude * 0x1p-63 * static_cast<double>(static_cast<int64_t>(random));
  if (type == ElementType::kF32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const bool has_sign = Info(type).specials != Specials::kPowersOfTwoOnly;
  return EncodeFloat(type, has_sign ? value : std::abs(value));
}

}  // namespace

absl::StatusOr<Tensor> RandomTensor(const Shape& shape, uint64_t seed, int stream,
                                    int integer_bits) {
  BRAZE_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(shape));
  if (shape.empty()) return tensor;
  const ElementType type = RealType(shape.type);
  const int64_t count = shape.bytes() / ByteWidth(type);
  const uint64_t stream_seed = SplitMix(seed, stream);
  const double amplitude = Amplitude(shape);
  ParallelFor(DefaultThreadCount(), CeilDiv(count, kElementsPerTask), [&](int64_t task, int) {
    const int64_t end = std::min(count, (task + 1) * kElementsPerTask);
    for (int64_t i = task * kElementsPerTask; i < end; ++i) {
      tensor.set_bits(i, ElementBits(type, amplitude, integer_bits, SplitMix(stream_seed, i)));
    }
  });
  return tensor;
}

}  // namespace braze::cli
