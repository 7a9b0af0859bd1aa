#include "api/jax/buffer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "api/jax/client.h"
#include "api/jax/strided_copy.h"
#include "api/jax/types.h"
#include "runtime/status.h"

using braze::Storage;

PJRT_Buffer::PJRT_Buffer(braze::Shape shape, Bytes bytes, PJRT_Memory* memory, Owner owner)
    : shape_(std::move(shape)), memory_(memory), owner_(owner), bytes_(std::move(bytes)) {
  if (owner == Owner::kBraze) bytes_.storage->set_stability(Storage::Stability::kImmutable);
}

PJRT_Buffer::PJRT_Buffer(braze::Shape shape, PJRT_Memory* memory, absl::Status error)
    : shape_(std::move(shape)), memory_(memory), error_(std::move(error)) {}

PJRT_Buffer::~PJRT_Buffer() {
  if (exports_ > 0) bytes_.storage->RemoveWriter();
}

bool PJRT_Buffer::is_deleted() const {
  const std::lock_guard lock(mutex_);
  return deleted_;
}

absl::Status PJRT_Buffer::WhyUnreadable() const {
  return deleted_ ? braze::InvalidArgument("Buffer has been deleted or donated.") : error_;
}

absl::StatusOr<PJRT_Buffer::Bytes> PJRT_Buffer::Read() const {
  const std::lock_guard lock(mutex_);
  BRAZE_RETURN_IF_ERROR(WhyUnreadable());
  return bytes_;
}

bool PJRT_Buffer::IsPrivate() const {
  const std::lock_guard lock(mutex_);
  return exports_ == 0 && owner_ == Owner::kBraze;
}

void PJRT_Buffer::Delete() {
  // Releasing someone else's memory may take the GIL, so it happens outside the lock.
  std::shared_ptr<Storage> released;
  const std::lock_guard lock(mutex_);
  deleted_ = true;
  if (exports_ == 0) released.swap(bytes_.storage);
}

void PJRT_Buffer::Donate() {
  const std::lock_guard lock(mutex_);
  if (exports_ > 0 || owner_ != Owner::kBraze) return;
  deleted_ = true;
  bytes_ = {};
}

void PJRT_Buffer::MoveTo(Bytes copy) {
  const std::lock_guard lock(mutex_);
  if (exports_ > 0 || owner_ != Owner::kBraze || deleted_) return;
  copy.storage->set_stability(Storage::Stability::kImmutable);
  bytes_ = std::move(copy);
}

absl::Status PJRT_Buffer::Export() {
  const std::lock_guard lock(mutex_);
  BRAZE_RETURN_IF_ERROR(WhyUnreadable());
  // PJRT does not tell a read-only NumPy view from a DLPack tensor that its consumer may write.
  if (exports_++ == 0) bytes_.storage->AddWriter();
  return absl::OkStatus();
}

absl::Status PJRT_Buffer::EndExport() {
  std::shared_ptr<Storage> released;
  const std::lock_guard lock(mutex_);
  if (exports_ == 0) return braze::InvalidArgument("the buffer has no external reference");
  if (--exports_ > 0) return absl::OkStatus();
  bytes_.storage->RemoveWriter();
  if (deleted_) released.swap(bytes_.storage);
  return absl::OkStatus();
}

absl::StatusOr<void*> PJRT_Buffer::Address() const {
  const std::lock_guard lock(mutex_);
  if (bytes_.storage == nullptr) return WhyUnreadable();
  return bytes_.data();
}

namespace braze::jax {
namespace {

absl::StatusOr<Shape> ToShape(PJRT_Buffer_Type type, const int64_t* dims, size_t rank) {
  const ForeignType* found = std::ranges::find(kForeignTypes, type, &ForeignType::pjrt);
  if (found == std::end(kForeignTypes)) {
    return Unimplemented("Braze does not support PJRT's element type ", static_cast<int>(type));
  }
  Shape shape = {found->type, Dims(dims, dims + rank)};
  BRAZE_RETURN_IF_ERROR(shape.Validate());
  return shape;
}

// Empty for row-major order, which is what no layout means.
absl::StatusOr<Dims> ByteStrides(const PJRT_Buffer_MemoryLayout* layout, const Shape& shape) {
  if (layout == nullptr || shape.empty()) return Dims();
  if (layout->type != PJRT_Buffer_MemoryLayout_Type_Tiled || layout->tiled.num_tiles != 0) {
    return Unimplemented("Braze has no tiled or strided layouts");
  }
  const DimSpan minor_to_major(layout->tiled.minor_to_major, layout->tiled.minor_to_major_size);
  if (!std::ranges::is_permutation(minor_to_major, AllAxes(shape.rank()))) {
    return InvalidArgument("a layout of ", shape, " must name each dimension once");
  }
  Dims strides(shape.rank());
  Dims long_axes;
  int64_t stride = ByteWidth(shape.type);
  for (const int64_t axis : minor_to_major) {
    strides[axis] = std::exchange(stride, stride * shape.dims[axis]);
    if (shape.dims[axis] > 1) long_axes.push_back(axis);
  }
  return std::ranges::is_sorted(long_axes, std::greater()) ? Dims() : strides;
}

absl::Status CheckRowMajor(const PJRT_Buffer_MemoryLayout* layout, const Shape& shape) {
  BRAZE_ASSIGN_OR_RETURN(const Dims strides, ByteStrides(layout, shape));
  if (!strides.empty()) return Unimplemented("Braze keeps every array in row-major order");
  return absl::OkStatus();
}

// A call names a memory, or else a device.
template <typename Args>
PJRT_Memory* MemoryOf(const Args& a) {
  return a.memory != nullptr ? a.memory : a.device->memories[0];
}

absl::Status NewCopy(Shape shape, const void* data, DimSpan byte_strides, PJRT_Memory* memory,
                     PJRT_Buffer*& buffer) {
  BRAZE_ASSIGN_OR_RETURN(const Tensor copy, Tensor::Allocate(std::move(shape)));
  StridedCopy(copy.shape(), static_cast<const std::byte*>(data), byte_strides, copy.data());
  // NumPy ignores the other bits of a narrow type's byte, and generated code needs them to be zero.
  if (const int bits = BitWidth(copy.type()); bits > 1 && bits < 8) {
    for (uint8_t& byte : copy.elements<uint8_t>()) byte &= (1 << bits) - 1;
  }
  buffer = new PJRT_Buffer(copy.shape(), {copy.storage()}, memory);
  return absl::OkStatus();
}

// It always copies: the caller may go on to change the array, and a packed weight would not follow.
absl::Status FromHost(PJRT_Client_BufferFromHostBuffer_Args& a) {
  BRAZE_ASSIGN_OR_RETURN(Shape shape, ToShape(a.type, a.dims, a.num_dims));
  BRAZE_RETURN_IF_ERROR(CheckRowMajor(a.device_layout, shape));
  a.done_with_host_buffer = NewEvent();
  return NewCopy(std::move(shape), a.data, {a.byte_strides, a.num_byte_strides}, MemoryOf(a),
                 a.buffer);
}

absl::Status View(PJRT_Client_CreateViewOfDeviceBuffer_Args& a) {
  BRAZE_ASSIGN_OR_RETURN(Shape shape, ToShape(a.element_type, a.dims, a.num_dims));
  BRAZE_ASSIGN_OR_RETURN(const Dims strides, ByteStrides(a.layout, shape));
  const auto release = [callback = a.on_delete_callback, data = a.device_buffer_ptr,
                        argument = a.on_delete_callback_arg] {
    if (callback != nullptr) callback(data, argument);
  };
  const auto address = reinterpret_cast<uintptr_t>(a.device_buffer_ptr);
  if (strides.empty() && address % std::max(1, ByteWidth(RealType(shape.type))) == 0) {
    a.buffer = new PJRT_Buffer(std::move(shape), {Storage::Wrap(a.device_buffer_ptr, release)},
                               MemoryOf(a), PJRT_Buffer::Owner::kSomeoneElse);
    return absl::OkStatus();
  }
  BRAZE_RETURN_IF_ERROR(
      NewCopy(std::move(shape), a.device_buffer_ptr, strides, MemoryOf(a), a.buffer));
  release();
  return absl::OkStatus();
}

absl::Status ToHost(PJRT_Buffer_ToHostBuffer_Args& a) {
  const Shape& shape = a.src->shape();
  if (a.dst == nullptr) {
    a.dst_size = shape.bytes();
    return absl::OkStatus();
  }
  BRAZE_RETURN_IF_ERROR(CheckRowMajor(a.host_layout, shape));
  if (a.dst_size < shape.bytes()) return InvalidArgument(a.dst_size, " bytes cannot hold ", shape);
  BRAZE_ASSIGN_OR_RETURN(const PJRT_Buffer::Bytes bytes, a.src->Read());
  StridedCopy(shape, bytes.data(), {}, static_cast<std::byte*>(a.dst));
  a.event = NewEvent();
  return absl::OkStatus();
}

// Arrays never change, so another device can have the same memory.
absl::Status Copy(const PJRT_Buffer& source, PJRT_Memory* memory, PJRT_Buffer*& copy) {
  BRAZE_ASSIGN_OR_RETURN(PJRT_Buffer::Bytes bytes, source.Read());
  if (DeviceOf(memory) == DeviceOf(source.memory()) || !source.IsPrivate()) {
    return NewCopy(source.shape(), bytes.data(), {}, memory, copy);
  }
  copy = new PJRT_Buffer(source.shape(), std::move(bytes), memory);
  return absl::OkStatus();
}

void AddProperties(PJRT_Api& api) {
  Implement(api.PJRT_Buffer_ElementType,
            [](auto& a) { a.type = Foreign(a.buffer->shape().type).pjrt; });
  Implement(api.PJRT_Buffer_Dimensions,
            [](auto& a) { Give(a.buffer->shape().dims, a.dims, a.num_dims); });
  Implement(api.PJRT_Buffer_UnpaddedDimensions,
            [](auto& a) { Give(a.buffer->shape().dims, a.unpadded_dims, a.num_dims); });
  Implement(api.PJRT_Buffer_DynamicDimensionIndices, [](auto& a) {
    a.dynamic_dim_indices = nullptr;
    a.num_dynamic_dims = 0;
  });
  Implement(api.PJRT_Buffer_OnDeviceSizeInBytes,
            [](auto& a) { a.on_device_size_in_bytes = a.buffer->shape().bytes(); });
  Implement(api.PJRT_Buffer_Device, [](auto& a) { a.device = DeviceOf(a.buffer->memory()); });
  Implement(api.PJRT_Buffer_Memory, [](auto& a) { a.memory = a.buffer->memory(); });
  Implement(api.PJRT_Buffer_IsOnCpu, [](auto& a) { a.is_on_cpu = true; });
  Implement(api.PJRT_Buffer_IsDeleted, [](auto& a) { a.is_deleted = a.buffer->is_deleted(); });
  Implement(api.PJRT_Buffer_ReadyEvent,
            [](auto& a) { a.event = NewEvent(a.buffer->Read().status()); });
}

}  // namespace

void AddBuffers(PJRT_Api& api) {
  Implement(api.PJRT_Client_BufferFromHostBuffer, [](auto& a) { return FromHost(a); });
  Implement(api.PJRT_Client_CreateViewOfDeviceBuffer, [](auto& a) { return View(a); });
  Implement(api.PJRT_Client_CreateUninitializedBuffer, [](auto& a) -> absl::Status {
    BRAZE_ASSIGN_OR_RETURN(Shape shape,
                           ToShape(a.shape_element_type, a.shape_dims, a.shape_num_dims));
    BRAZE_RETURN_IF_ERROR(CheckRowMajor(a.shape_layout, shape));
    BRAZE_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::Allocate(std::move(shape)));
    a.buffer = new PJRT_Buffer(tensor.shape(), {tensor.storage()}, MemoryOf(a));
    return absl::OkStatus();
  });
  Implement(api.PJRT_Buffer_ToHostBuffer, [](auto& a) { return ToHost(a); });
  Implement(api.PJRT_Buffer_CopyToDevice,
            [](auto& a) { return Copy(*a.buffer, a.dst_device->memories[0], a.dst_buffer); });
  Implement(api.PJRT_Buffer_CopyToMemory,
            [](auto& a) { return Copy(*a.buffer, a.dst_memory, a.dst_buffer); });
  Implement(api.PJRT_Buffer_Delete, [](auto& a) { a.buffer->Delete(); });
  Implement(api.PJRT_Buffer_Destroy, [](auto& a) { delete a.buffer; });
  Implement(api.PJRT_Buffer_IncreaseExternalReferenceCount,
            [](auto& a) { return a.buffer->Export(); });
  Implement(api.PJRT_Buffer_DecreaseExternalReferenceCount,
            [](auto& a) { return a.buffer->EndExport(); });
  Implement(api.PJRT_Buffer_OpaqueDeviceMemoryDataPointer, [](auto& a) -> absl::Status {
    BRAZE_ASSIGN_OR_RETURN(a.device_memory_ptr, a.buffer->Address());
    return absl::OkStatus();
  });
  Implement(api.PJRT_Buffer_UnsafePointer, [](auto& a) -> absl::Status {
    BRAZE_ASSIGN_OR_RETURN(const void* address, a.buffer->Address());
    a.buffer_pointer = reinterpret_cast<uintptr_t>(address);
    return absl::OkStatus();
  });
  AddProperties(api);
}

}  // namespace braze::jax
