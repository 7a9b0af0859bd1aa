// What the handles of the C interface hold, and conversions across it.
#pragma once

#include <memory>
#include <new>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "api/model.h"
#include "api/program.h"
#include "braze/c_api.h"
#include "runtime/routine.h"
#include "runtime/tensor.h"

namespace braze {

// Null for success.
braze_error* ToError(const absl::Status& status);
// Takes no memory.
braze_error* OutOfMemoryError();

// The body of a C function. `work` gives a Status, and no std::bad_alloc reaches the caller.
template <typename Work>
braze_error* Attempt(const Work& work) try {
  return ToError(work());
} catch (const std::bad_alloc&) {
  return OutOfMemoryError();
}

// Frees `error`.
absl::Status TakeStatus(braze_error* error);

inline DimSpan ToSpan(braze_dims dims) { return {dims.data, dims.size}; }
absl::StatusOr<ElementType> ToElementType(braze_type type);
absl::StatusOr<Shape> ToShape(const braze_shape& shape);
absl::StatusOr<Tensor> Borrow(const braze_array& array);
absl::StatusOr<Tensor> CopyOf(const braze_array& array);

// These point into their arguments.
braze_shape ViewOf(ElementType type, const Dims& dims);
inline braze_shape ViewOf(const Shape& shape) { return ViewOf(shape.type, shape.dims); }
std::vector<braze_parameter> ViewOf(const std::vector<ModelParameter>& parameters);

struct HostFunction {
  braze_custom_call* function = nullptr;
  std::shared_ptr<void> user_data;
};

std::shared_ptr<Routine> MakeHostCall(HostFunction host, const CallSite& site);

// `interrupt` may be null.
RunOptions MakeRunOptions(braze_interrupt* interrupt, void* context);

}  // namespace braze

struct braze_buffer {
  std::shared_ptr<braze::Storage> storage;
};

struct braze_model {
  explicit braze_model(braze::Model loaded)
      : model(std::move(loaded)), parameters(braze::ViewOf(model.parameters())) {}

  braze::Model model;
  // Its file's, for reports.
  std::string name;
  std::vector<braze_parameter> parameters;
};

struct braze_options {
  braze::ProgramOptions program{.donate = false};
  absl::flat_hash_map<std::string, braze::HostFunction> custom_calls;
  braze_interrupt* interrupt = nullptr;
};
