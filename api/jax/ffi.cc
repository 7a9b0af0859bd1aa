#include "api/jax/ffi.h"

#include <utility>
#include <variant>
#include <vector>

#include "api/jax/ffi_api.h"
#include "api/jax/types.h"
#include "runtime/devices/shard.h"
#include "runtime/status.h"

namespace braze::jax {
namespace {

// Attributes in the FFI's form. It points into those that it was made from.
class Dictionary {
 public:
  explicit Dictionary(CallAttributes& attributes) {
    for (auto& [name, value] : attributes) {
      names_.push_back(Keep(XLA_FFI_ByteSpan{name.data(), name.size()}));
      std::visit([this](auto& alternative) { Append(alternative); }, value);
    }
    view_ = {XLA_FFI_Attrs_STRUCT_SIZE,
             nullptr,
             std::ssize(names_),
             types_.data(),
             names_.data(),
             values_.data()};
  }

  const XLA_FFI_Attrs& view() const { return view_; }

 private:
  template <typename T>
  T* Keep(T item) {
    return static_cast<T*>(kept_.emplace_back(std::make_shared<T>(std::move(item))).get());
  }

  void Append(XLA_FFI_AttrType type, void* value) {
    types_.push_back(type);
    values_.push_back(value);
  }

  void Append(NumericAttribute& numbers) {
    const XLA_FFI_DataType type = Foreign(numbers.shape.type).ffi;
    if (numbers.shape.rank() == 0) {
      Append(XLA_FFI_AttrType_SCALAR, Keep(XLA_FFI_Scalar{type, numbers.bytes.data()}));
    } else {
      const size_t size = numbers.shape.size();
      Append(XLA_FFI_AttrType_ARRAY, Keep(XLA_FFI_Array{type, size, numbers.bytes.data()}));
    }
  }

  void Append(std::string& text) {
    Append(XLA_FFI_AttrType_STRING, Keep(XLA_FFI_ByteSpan{text.data(), text.size()}));
  }

  void Append(CallAttributes& members) {
    Append(XLA_FFI_AttrType_DICTIONARY, &Keep(Dictionary(members))->view_);
  }

  std::vector<std::shared_ptr<void>> kept_;
  std::vector<XLA_FFI_AttrType> types_;
  std::vector<XLA_FFI_ByteSpan*> names_;
  std::vector<void*> values_;
  XLA_FFI_Attrs view_;
};

// The operands and results in the FFI's form. Each run fills in their addresses.
struct Buffers : RoutineState {
  explicit Buffers(const CallSite& site)
      : operand_types(site.operands.size(), XLA_FFI_ArgType_BUFFER),
        result_types(site.results.size(), XLA_FFI_RetType_BUFFER) {
    for (const std::vector<Shape>* shapes : {&site.operands, &site.results}) {
      for (const Shape& shape : *shapes) {
        arrays.push_back({.struct_size = XLA_FFI_Buffer_STRUCT_SIZE,
                          .dtype = Foreign(shape.type).ffi,
                          .rank = shape.rank(),
                          .dims = const_cast<int64_t*>(shape.dims.data())});
      }
    }
    for (XLA_FFI_Buffer& array : arrays) pointers.push_back(&array);
  }

  XLA_FFI_CallFrame Frame(XLA_FFI_InvokeContext& context, const Dictionary& attributes) {
    return {.ctx = &context,
            .args = {XLA_FFI_Args_STRUCT_SIZE, nullptr, std::ssize(operand_types),
                     operand_types.data(), pointers.data()},
            .rets = {XLA_FFI_Rets_STRUCT_SIZE, nullptr, std::ssize(result_types),
                     result_types.data(), pointers.data() + operand_types.size()},
            .attrs = attributes.view()};
  }

  std::vector<XLA_FFI_ArgType> operand_types;
  std::vector<XLA_FFI_RetType> result_types;
  std::vector<XLA_FFI_Buffer> arrays;
  std::vector<void*> pointers;
};

class FfiCall : public Routine {
 public:
  FfiCall(XLA_FFI_Handler_Bundle handler, CallSite site, Assignment assignment)
      : handler_(handler),
        site_(std::move(site)),
        attributes_(site_.attributes),
        assignment_(std::move(assignment)) {}

  absl::Status Instantiate() {
    Buffers buffers(site_);
    XLA_FFI_InvokeContext context = {.device_ordinal = Ordinal(nullptr), .workers = FfiWorkers(1)};
    BRAZE_RETURN_IF_ERROR(CallFfiHandler(handler_.instantiate, XLA_FFI_ExecutionStage_INSTANTIATE,
                                         buffers.Frame(context, attributes_)));
    instance_ = context.states[XLA_FFI_ExecutionStage_INSTANTIATE];
    return absl::OkStatus();
  }

  absl::Status Run(const Invocation& call) const override {
    auto& buffers = static_cast<Buffers&>(*call.state);
    for (size_t i = 0; i < buffers.arrays.size(); ++i) buffers.arrays[i].data = call.buffers[i];
    XLA_FFI_InvokeContext context = {.states = {instance_},
                                     .device_ordinal = Ordinal(call.options.shard),
                                     .workers = FfiWorkers(call.threads)};
    const XLA_FFI_CallFrame frame = buffers.Frame(context, attributes_);
    BRAZE_RETURN_IF_ERROR(CallFfiHandler(handler_.prepare, XLA_FFI_ExecutionStage_PREPARE, frame));
    BRAZE_RETURN_IF_ERROR(
        CallFfiHandler(handler_.initialize, XLA_FFI_ExecutionStage_INITIALIZE, frame));
    return CallFfiHandler(handler_.execute, XLA_FFI_ExecutionStage_EXECUTE, frame);
  }

  std::string Describe() const override { return absl::StrCat("FFI call ", site_.target); }

  std::unique_ptr<RoutineState> NewState(int threads) const override {
    return std::make_unique<Buffers>(site_);
  }

 private:
  // Outside a shard, a call runs once for all devices of the process.
  int Ordinal(const Shard* shard) const {
    return (shard != nullptr ? assignment_.devices()[shard->device]
                             : assignment_.local_devices()[0])
        ->index;
  }

  XLA_FFI_Handler_Bundle handler_;
  CallSite site_;
  Dictionary attributes_;
  Assignment assignment_;
  FfiState instance_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Routine>> MakeFfiCall(const CallSite& site,
                                                     const Assignment& assignment) {
  const std::optional<XLA_FFI_Handler_Bundle> handler = FindFfiHandler(site.target);
  if (!handler) {
    return absl::NotFoundError(absl::StrCat(
        "No FFI handler registered for ", site.target,
        " on a platform Host. Braze calls the targets of jax.ffi.register_ffi_target, but not "
        "those with api_version=0"));
  }
  for (const XLA_FFI_Buffer& array : Buffers(site).arrays) {
    if (array.dtype != XLA_FFI_DataType_INVALID) continue;
    return Unimplemented("Braze cannot pass types narrower than a byte to the FFI handler ",
                         site.target);
  }
  auto call = std::make_shared<FfiCall>(*handler, site, assignment);
  BRAZE_RETURN_IF_ERROR(call->Instantiate());
  return call;
}

}  // namespace braze::jax
