// Running an executable.
#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "api/c/handles.h"
#include "api/jax/buffer.h"
#include "api/jax/executable.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"
#include "xla/pjrt/c/pjrt_c_api_ffi_extension.h"

// jaxlib makes one for a program that has Python callbacks, to pass their list.
struct PJRT_ExecuteContext {
  void* user_data = nullptr;
};

namespace braze::jax {
namespace {

using Tensors = absl::InlinedVector<Tensor, 8>;

// One argument of a call: a buffer on each device.
class Argument {
 public:
  Argument(const PJRT_LoadedExecutable_Execute_Args& call, size_t index, const Stacks::Stack& stack)
      : call_(call), index_(index), stack_(stack) {}

  // The tiles as one stack. If they lie apart, they are copied, and unless the copy is to be
  // donated, the buffers then move into it for the next call.
  absl::StatusOr<PJRT_Buffer::Bytes> Read(const Parameter& parameter) const {
    BRAZE_ASSIGN_OR_RETURN(PJRT_Buffer::Bytes first, ReadTile(0));
    const int64_t tiles = std::ssize(stack_.holders);
    const int64_t bytes = tiles > 1 ? stack_.tile.bytes() : 0;
    bool is_stack = true;
    for (int64_t tile = 1; tile < tiles && is_stack; ++tile) {
      BRAZE_ASSIGN_OR_RETURN(const PJRT_Buffer::Bytes next, ReadTile(tile));
      is_stack = next.storage == first.storage && next.offset == first.offset + tile * bytes;
    }
    if (is_stack) return first;

    std::vector<PJRT_Buffer::Bytes> sources(tiles);
    for (int64_t tile = 0; tile < tiles; ++tile) {
      BRAZE_ASSIGN_OR_RETURN(sources[tile], ReadTile(tile));
    }
    BRAZE_ASSIGN_OR_RETURN(const auto storage, Storage::Allocate(tiles * bytes));
    ParallelFor(bytes >= kLeastBytesForThreads ? DefaultThreadCount() : 1, tiles,
                [&](int64_t tile, int) {
                  std::copy_n(sources[tile].data(), bytes, storage->data() + tile * bytes);
                });
    for (int64_t tile = 0; tile < tiles && !parameter.donated; ++tile) {
      On(stack_.holders[tile]).MoveTo({storage, tile * bytes});
    }
    return PJRT_Buffer::Bytes{storage};
  }

  void Donate() const {
    for (size_t device = 0; device < call_.num_devices; ++device) On(device).Donate();
  }

 private:
  // About 3 us of one core.
  static constexpr int64_t kLeastBytesForThreads = 128 << 10;

  PJRT_Buffer& On(size_t device) const { return *call_.argument_lists[device][index_]; }

  absl::StatusOr<PJRT_Buffer::Bytes> ReadTile(int64_t tile) const {
    const PJRT_Buffer& buffer = On(stack_.holders[tile]);
    // JAX passes an empty array for the first token.
    if (buffer.shape() == stack_.tile || stack_.tile.type == ElementType::kToken)
      return buffer.Read();
    return InvalidArgument("argument ", index_, " must be ", stack_.tile,
                           " on each device, but is ", buffer.shape());
  }

  const PJRT_LoadedExecutable_Execute_Args& call_;
  size_t index_;
  const Stacks::Stack& stack_;
};

// The run may overwrite the arguments that this gives for donated parameters.
absl::Status TakeArguments(const PJRT_LoadedExecutable_Execute_Args& a, const Compiled& compiled,
                           Tensors& arguments) {
  const std::vector<Parameter>& parameters = compiled.executable->parameters();
  const size_t devices = compiled.assignment.local_devices().size();
  if (a.num_devices != devices || a.num_args != parameters.size()) {
    return InvalidArgument("the program takes ", parameters.size(), " arguments on ", devices,
                           " devices, not ", a.num_args, " on ", a.num_devices);
  }
  const auto argument = [&](size_t i) {
    return Argument(a, i, compiled.parameter_stacks.stacks[i]);
  };
  absl::InlinedVector<int64_t, 8> offsets(a.num_args);
  arguments.reserve(a.num_args);
  for (size_t i = 0; i < a.num_args; ++i) {
    BRAZE_ASSIGN_OR_RETURN(PJRT_Buffer::Bytes bytes, argument(i).Read(parameters[i]));
    arguments.emplace_back(parameters[i].shape, std::move(bytes.storage));
    offsets[i] = bytes.offset;
  }
  const DimSpan kept(a.options->non_donatable_input_indices,
                     a.options->num_non_donatable_input_indices);
  for (size_t i = 0; i < a.num_args; ++i) {
    const auto& [name, shape, donated] = parameters[i];
    if (donated && !Contains(kept, i)) argument(i).Donate();
    // Another argument, another array or a run on another thread may still be reading the memory.
    if (donated && (arguments[i].storage().use_count() > 1 || offsets[i] != 0)) {
      BRAZE_ASSIGN_OR_RETURN(arguments[i], Tensor::CopyOf(shape, arguments[i].data() + offsets[i]));
    } else if (donated) {
      std::atomic_thread_fence(std::memory_order_acquire);
      arguments[i].storage()->set_stability(Storage::Stability::kMutable);
    } else if (offsets[i] != 0) {
      const std::shared_ptr<Storage>& whole = arguments[i].storage();
      arguments[i] = Tensor(shape, Storage::Wrap(whole->data() + offsets[i], [whole] {}));
    }
  }
  return absl::OkStatus();
}

absl::Status Execute(PJRT_LoadedExecutable_Execute_Args& a) {
  const Compiled& compiled = *a.executable->compiled;
  const Executable& executable = *compiled.executable;
  Tensors arguments;
  BRAZE_RETURN_IF_ERROR(TakeArguments(a, compiled, arguments));
  Tensors results(executable.results().size());
  void* user_data = a.options->context == nullptr ? nullptr : a.options->context->user_data;
  absl::Status status = executable.Run(arguments, absl::MakeSpan(results),
                                       MakeRunOptions(compiled.interrupt, user_data));
  // An interrupted call returns normally, so that Python raises KeyboardInterrupt rather than an
  // error of JAX's. Its tokens stay usable, since later calls depend on them.
  if (!status.ok() && !absl::IsCancelled(status)) return status;
  for (size_t position = 0; position < a.num_devices; ++position) {
    const PJRT_Device* device = a.execute_device != nullptr
                                    ? a.execute_device
                                    : compiled.assignment.local_devices()[position];
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& [tile, places, holders] = compiled.result_stacks.stacks[i];
      PJRT_Memory* memory = device->memories[compiled.results.memories[i]];
      const int64_t offset = places[position] == 0 ? 0 : places[position] * tile.bytes();
      a.output_lists[position][i] =
          status.ok() || tile.empty()
              ? new PJRT_Buffer(tile, {results[i].storage(), offset}, memory)
              : new PJRT_Buffer(tile, memory, status);
    }
    if (a.device_complete_events != nullptr) a.device_complete_events[position] = NewEvent();
  }
  return absl::OkStatus();
}

}  // namespace

void AddExecution(PJRT_Api& api) {
  Implement(api.PJRT_LoadedExecutable_Execute, [](auto& a) { return Execute(a); });
  Implement(api.PJRT_ExecuteContext_Create, [](auto& a) { a.context = new PJRT_ExecuteContext; });
  Implement(api.PJRT_ExecuteContext_Destroy, [](auto& a) { delete a.context; });

  auto& ffi = AddExtension<PJRT_FFI_Extension>(api, PJRT_Extension_Type_FFI);
  Implement(ffi.user_data_add, [](auto& a) {
    if (a.context->user_data != nullptr) {
      return Unimplemented("Braze passes no FFI user data but JAX's own callbacks");
    }
    a.context->user_data = a.user_data.data;
    return absl::OkStatus();
  });
  constexpr auto kRefuse = [](auto&) { return Unimplemented("register it through jax.ffi"); };
  Implement(ffi.type_register, kRefuse);
  Implement(ffi.register_handler, kRefuse);
}

}  // namespace braze::jax
