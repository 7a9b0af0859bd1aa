// The runtime's side of XLA's FFI: the registry, and the functions that handlers call.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "xla/ffi/api/c_api.h"

namespace braze::jax {

// What a handler keeps from one stage for the later ones.
struct FfiState {
  int64_t type_id = 0;
  std::shared_ptr<void> object;
};

// Runs the tasks that a handler schedules. It then waits for them, which the fork-join pool cannot
// serve, so they get threads of their own that last while there are tasks.
class FfiWorkers {
 public:
  explicit FfiWorkers(int limit) : limit_(limit) {}

  int limit() const { return limit_; }
  void Schedule(std::function<void()> task);
  // Joins.
  ~FfiWorkers();

 private:
  void Work();

  int limit_;
  std::mutex mutex_;
  std::list<std::function<void()>> tasks_;
  int working_ = 0;
  std::vector<std::thread> threads_;
};

std::optional<XLA_FFI_Handler_Bundle> FindFfiHandler(const std::string& target);

// Does nothing for a null handler, and waits for one that finishes later.
absl::Status CallFfiHandler(XLA_FFI_Handler* handler, XLA_FFI_ExecutionStage stage,
                            XLA_FFI_CallFrame frame);

}  // namespace braze::jax

// One call, through all its stages.
struct XLA_FFI_InvokeContext {
  // By stage.
  std::array<braze::jax::FfiState, XLA_FFI_ExecutionStage_EXECUTE + 1> states;
  int device_ordinal = 0;
  braze::jax::FfiWorkers workers;
};
