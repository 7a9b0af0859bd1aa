// Custom calls that go to handlers written for XLA's FFI: jaxlib's LAPACK kernels and the users'.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "api/jax/assignment.h"
#include "runtime/custom_call.h"

namespace braze::jax {

// Finds the site's handler and runs its instantiate stage.
absl::StatusOr<std::shared_ptr<Routine>> MakeFfiCall(const CallSite& site,
                                                     const Assignment& assignment);

}  // namespace braze::jax
