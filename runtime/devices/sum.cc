#include "runtime/devices/sum.h"

#include "runtime/kernels/simd_targets.h"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/devices/sum.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace braze::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
void SumElements(absl::Span<const std::byte* const> sources, absl::Span<std::byte* const> targets,
                 int64_t at, int64_t end) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kVector = hn::MaxLanes(d) * sizeof(T);
  const auto in = [&](const std::byte* source, int64_t skip = 0) {
    return reinterpret_cast<const T*>(source + at + skip);
  };
  for (; at + 2 * kVector <= end; at += 2 * kVector) {
    auto first = hn::LoadU(d, in(sources[0]));
    auto second = hn::LoadU(d, in(sources[0], kVector));
    for (size_t i = 1; i < sources.size(); ++i) {
      first = hn::Add(first, hn::LoadU(d, in(sources[i])));
      second = hn::Add(second, hn::LoadU(d, in(sources[i], kVector)));
    }
    for (std::byte* target : targets) {
      hn::StoreU(first, d, reinterpret_cast<T*>(target + at));
      hn::StoreU(second, d, reinterpret_cast<T*>(target + at + kVector));
    }
  }
  for (; at < end; at += kVector) {
    const size_t count = (end - at) / sizeof(T);
    auto sum = hn::LoadN(d, in(sources[0]), count);
    for (size_t i = 1; i < sources.size(); ++i)
      sum = hn::Add(sum, hn::LoadN(d, in(sources[i]), count));
    for (std::byte* target : targets) hn::StoreN(sum, d, reinterpret_cast<T*>(target + at), count);
  }
}

void SumRange(ElementType type, absl::Span<const std::byte* const> sources,
              absl::Span<std::byte* const> targets, int64_t offset, int64_t bytes) {
  const auto sum = type == ElementType::kF32   ? SumElements<float>
                   : type == ElementType::kF64 ? SumElements<double>
                   : BitWidth(type) == 32      ? SumElements<uint32_t>
                                               : SumElements<uint64_t>;
  sum(sources, targets, offset, offset + bytes);
}

}  // namespace
}  // namespace braze::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braze {

void SumRange(ElementType type, absl::Span<const std::byte* const> sources,
              absl::Span<std::byte* const> targets, int64_t offset, int64_t bytes) {
  HWY_EXPORT_T(kTable, SumRange);
  HWY_DYNAMIC_DISPATCH_T(kTable)(type, sources, targets, offset, bytes);
}

}  // namespace braze
#endif
