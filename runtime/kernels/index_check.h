// The custom call that stops a run at an index that is out of range.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/custom_call.h"

namespace braze {

// Its operand is an s32 or s64 array, and its config the least and the greatest valid index, as in
// "-8,7". Or else two further operands, s64 scalars, give those. It gives a token.
inline constexpr std::string_view kIndexCheck = "braze.check_indices";

absl::StatusOr<std::shared_ptr<Routine>> MakeIndexCheck(const CallSite& site);

// The bounds in the config.
std::optional<std::pair<int64_t, int64_t>> IndexBounds(const CallSite& site);

absl::Status IndexOutOfRange(int64_t index, int64_t least, int64_t greatest);

}  // namespace braze
