#include "runtime/kernels/index_check.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/status.h"

namespace braze {
namespace {

template <typename Index>
class IndexCheck final : public Routine {
 public:
  IndexCheck(int64_t count, std::optional<std::pair<int64_t, int64_t>> bounds)
      : count_(count), bounds_(std::move(bounds)) {}

  absl::Status Run(const Invocation& call) const override {
    const absl::Span<const Index> indices(call.Buffer<Index>(0), count_);
    const auto [least, greatest] =
        bounds_ ? *bounds_ : std::pair(*call.Buffer<int64_t>(1), *call.Buffer<int64_t>(2));
    const auto bad = std::ranges::find_if(
        indices, [&](int64_t index) { return index < least || index > greatest; });
    return bad == indices.end() ? absl::OkStatus() : IndexOutOfRange(*bad, least, greatest);
  }

  std::string Describe() const override { return absl::StrCat("check ", count_, " indices"); }

 private:
  int64_t count_;
  std::optional<std::pair<int64_t, int64_t>> bounds_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Routine>> MakeIndexCheck(const CallSite& site) {
  const auto bounds = IndexBounds(site);
  const Shape bound{ElementType::kS64, {}};
  const bool bounded =
      bounds ? site.operands.size() == 1
             : site.operands.size() == 3 && site.operands[1] == bound && site.operands[2] == bound;
  if (bounded && site.results == std::vector<Shape>{{ElementType::kToken, {}}}) {
    const Shape& indices = site.operands[0];
    if (indices.type == ElementType::kS32)
      return std::make_shared<IndexCheck<int32_t>>(indices.size(), bounds);
    if (indices.type == ElementType::kS64)
      return std::make_shared<IndexCheck<int64_t>>(indices.size(), bounds);
  }
  return InvalidArgument(kIndexCheck, " takes one s32 or s64 array and two bounds");
}

std::optional<std::pair<int64_t, int64_t>> IndexBounds(const CallSite& site) {
  const std::pair<std::string_view, std::string_view> texts = absl::StrSplit(site.config, ',');
  std::pair<int64_t, int64_t> bounds;
  if (absl::SimpleAtoi(texts.first, &bounds.first) &&
      absl::SimpleAtoi(texts.second, &bounds.second))
    return bounds;
  return std::nullopt;
}

absl::Status IndexOutOfRange(int64_t index, int64_t least, int64_t greatest) {
  return InvalidArgument("index ", index, " is outside the range [", least, ", ", greatest, "]");
}

}  // namespace braze
