// Errors, types, shapes and memory.
#include <cstdint>
#include <string>

#include "api/c/handles.h"
#include "api/version.h"
#include "runtime/status.h"

struct braze_error {
  int32_t code;
  std::string message;
};

namespace braze {

// The C numbering is frozen, so new element types go after the last one.
static_assert(static_cast<int>(ElementType::kToken) == BRAZE_TOKEN);
static_assert(ModelParameter::kAnyExtent == BRAZE_ANY_EXTENT);

braze_error* ToError(const absl::Status& status) {
  if (status.ok()) return nullptr;
  return new braze_error{status.raw_code(), std::string(status.message())};
}

braze_error* OutOfMemoryError() {
  // The message fits within the string.
  static braze_error error = {BRAZE_RESOURCE_EXHAUSTED, "out of memory"};
  return &error;
}

absl::Status TakeStatus(braze_error* error) {
  if (error == nullptr) return absl::OkStatus();
  const std::unique_ptr<braze_error, void (*)(braze_error*)> owned(error, braze_error_free);
  const auto code = static_cast<absl::StatusCode>(error->code);
  return {code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code, error->message};
}

absl::StatusOr<ElementType> ToElementType(braze_type type) {
  if (type < 0 || type >= std::ssize(kTypeTable)) return InvalidArgument("unknown type ", type);
  return static_cast<ElementType>(type);
}

absl::StatusOr<Shape> ToShape(const braze_shape& shape) {
  BRAZE_ASSIGN_OR_RETURN(const ElementType type, ToElementType(shape.type));
  if (shape.dims.size > kMaxRank) return InvalidArgument("the rank is above ", kMaxRank);
  if (shape.dims.size > 0 && shape.dims.data == nullptr) return InvalidArgument("null extents");
  Shape converted = Shape{type}.WithDims(ToSpan(shape.dims));
  BRAZE_RETURN_IF_ERROR(converted.Validate());
  return converted;
}

absl::StatusOr<Tensor> Borrow(const braze_array& array) {
  BRAZE_ASSIGN_OR_RETURN(Shape shape, ToShape(array.shape));
  if (!shape.empty()) {
    if (array.data == nullptr) return InvalidArgument("the data of ", shape, " is null");
    if (reinterpret_cast<uintptr_t>(array.data) % ByteWidth(RealType(shape.type)) != 0) {
      return InvalidArgument("the data of ", shape, " is not aligned to its elements");
    }
  }
  return Tensor::Borrow(std::move(shape), array.data);
}

absl::StatusOr<Tensor> CopyOf(const braze_array& array) {
  BRAZE_ASSIGN_OR_RETURN(const Tensor view, Borrow(array));
  return Tensor::CopyOf(view.shape(), view.data());
}

braze_shape ViewOf(ElementType type, const Dims& dims) {
  return {static_cast<braze_type>(type), {dims.data(), dims.size()}};
}

std::vector<braze_parameter> ViewOf(const std::vector<ModelParameter>& parameters) {
  std::vector<braze_parameter> views;
  views.reserve(parameters.size());
  for (const ModelParameter& parameter : parameters) {
    views.push_back({parameter.name.c_str(), ViewOf(parameter.type, parameter.dims)});
  }
  return views;
}

}  // namespace braze

const char* braze_version() { return braze::kVersion; }

braze_error* braze_error_new(int32_t code, const char* message) try {
  return new braze_error{code, message == nullptr ? "" : message};
} catch (const std::bad_alloc&) {
  return braze::OutOfMemoryError();
}

int32_t braze_error_code(const braze_error* error) { return error->code; }

const char* braze_error_message(const braze_error* error) { return error->message.c_str(); }

void braze_error_free(braze_error* error) {
  if (error != braze::OutOfMemoryError()) delete error;
}

const char* braze_type_name(braze_type type) {
  const auto known = braze::ToElementType(type);
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): names are string literals.
  return known.ok() ? Name(*known).data() : nullptr;
}

size_t braze_type_size(braze_type type) {
  const auto known = braze::ToElementType(type);
  return known.ok() ? ByteWidth(*known) : 0;
}

braze_error* braze_buffer_new(braze_shape shape, braze_buffer** buffer) {
  return braze::Attempt([&] {
    BRAZE_ASSIGN_OR_RETURN(const braze::Shape checked, braze::ToShape(shape));
    auto storage = braze::Storage::Allocate(checked.bytes());
    if (storage.ok()) *buffer = new braze_buffer{*storage};
    return storage.status();
  });
}

void* braze_buffer_data(const braze_buffer* buffer) { return buffer->storage->data(); }

void braze_buffer_free(braze_buffer* buffer) { delete buffer; }
