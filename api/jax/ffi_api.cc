#include "api/jax/ffi_api.h"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <map>
#include <system_error>
#include <utility>

#include "api/jax/host.h"
#include "runtime/status.h"

struct XLA_FFI_Error {
  XLA_FFI_Error_Code code;
  std::string message;
};

struct XLA_FFI_Future {
  void Finish(XLA_FFI_Error* outcome) {
    // Notifies under the lock, since the waiter deletes this.
    const std::lock_guard lock(mutex);
    error = outcome;
    finished.notify_one();
  }

  XLA_FFI_Error* Wait() {
    std::unique_lock lock(mutex);
    finished.wait(lock, [this] { return error.has_value(); });
    return *error;
  }

  std::mutex mutex;
  std::condition_variable finished;
  std::optional<XLA_FFI_Error*> error;
};

namespace braze::jax {
namespace {

struct Registry {
  static Registry& Get() {
    static auto* registry = new Registry;
    return *registry;
  }

  void AddHandler(std::string target, XLA_FFI_Handler_Bundle bundle) {
    const std::lock_guard lock(mutex);
    handlers[std::move(target)] = bundle;
  }

  void AddType(std::string name, XLA_FFI_TypeId& id, const XLA_FFI_TypeInfo* info) {
    const std::lock_guard lock(mutex);
    // Far from the numbers that jaxlib hands out to the types that register with it.
    const int64_t fresh = (int64_t{1} << 32) + std::ssize(type_ids);
    if (id.type_id == 0) id.type_id = type_ids.try_emplace(std::move(name), fresh).first->second;
    if (info != nullptr) deleters[id.type_id] = info->deleter;
  }

  std::mutex mutex;
  std::map<std::string, XLA_FFI_Handler_Bundle> handlers;
  std::map<std::string, int64_t> type_ids;
  std::map<int64_t, void (*)(void*)> deleters;
};

XLA_FFI_Error* NotAvailable(std::string_view what) {
  return new XLA_FFI_Error{XLA_FFI_Error_Code_UNIMPLEMENTED,
                           absl::StrCat("Braze gives FFI handlers no ", what)};
}

XLA_FFI_Error* SetState(XLA_FFI_State_Set_Args* a) {
  const std::lock_guard lock(Registry::Get().mutex);
  void (*deleter)(void*) = Registry::Get().deleters[a->type_id->type_id];
  if (deleter == nullptr) {
    return new XLA_FFI_Error{XLA_FFI_Error_Code_FAILED_PRECONDITION,
                             "the type of the handler's state needs jax.ffi.register_ffi_type"};
  }
  a->ctx->states[a->stage] = {a->type_id->type_id, std::shared_ptr<void>(a->state, deleter)};
  return nullptr;
}

XLA_FFI_Error* GetState(XLA_FFI_State_Get_Args* a) {
  const FfiState& state = a->ctx->states[a->stage];
  a->state = state.object.get();
  if (a->state != nullptr && state.type_id == a->type_id->type_id) return nullptr;
  return new XLA_FFI_Error{XLA_FFI_Error_Code_NOT_FOUND, "the handler has no state of this type"};
}

XLA_FFI_Error* Allocate(XLA_FFI_DeviceMemory_Allocate_Args* a) {
  if (posix_memalign(&a->data, std::max<size_t>(a->alignment, 64), a->size) == 0) return nullptr;
  return new XLA_FFI_Error{XLA_FFI_Error_Code_RESOURCE_EXHAUSTED,
                           absl::StrCat("out of memory allocating ", a->size, " bytes")};
}

// Points `slot` at a lambda that cannot fail.
template <typename Args, typename Body>
void Provide(XLA_FFI_Error* (*&slot)(Args*), Body) {
  slot = [](Args* args) -> XLA_FFI_Error* {
    Body{}(*args);
    return nullptr;
  };
}

XLA_FFI_Api MakeApi() {
  XLA_FFI_Api api = {.struct_size = XLA_FFI_Api_STRUCT_SIZE,
                     .api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR,
                                     XLA_FFI_API_MINOR}};
  api.XLA_FFI_Error_Create = [](auto* a) { return new XLA_FFI_Error{a->errc, a->message}; };
  api.XLA_FFI_Error_Destroy = [](auto* a) { delete a->error; };
  api.XLA_FFI_Error_GetDetails = [](auto* a) {
    a->message = a->error->message.c_str();
    if (a->struct_size >= XLA_FFI_Error_GetDetails_Args_STRUCT_SIZE) a->errc = a->error->code;
  };
  Provide(api.XLA_FFI_Type_Register, [](auto& a) {
    Registry::Get().AddType({a.name.ptr, a.name.len}, *a.type_id, a.type_info);
  });
  api.XLA_FFI_State_Set = SetState;
  api.XLA_FFI_State_Get = GetState;
  api.XLA_FFI_DeviceMemory_Allocate = Allocate;
  Provide(api.XLA_FFI_DeviceMemory_Free, [](auto& a) { std::free(a.data); });
  Provide(api.XLA_FFI_ThreadPool_NumThreads,
          [](auto& a) { *a.num_threads = a.ctx->workers.limit(); });
  Provide(api.XLA_FFI_ThreadPool_Schedule,
          [](auto& a) { a.ctx->workers.Schedule(std::bind_front(a.task, a.data)); });
  Provide(api.XLA_FFI_Future_Create, [](auto& a) { a.future = new XLA_FFI_Future; });
  Provide(api.XLA_FFI_Future_SetAvailable, [](auto& a) { a.future->Finish(nullptr); });
  Provide(api.XLA_FFI_Future_SetError, [](auto& a) { a.future->Finish(a.error); });
  Provide(api.XLA_FFI_DeviceOrdinal_Get, [](auto& a) { a.device_ordinal = a.ctx->device_ordinal; });
  Provide(api.XLA_FFI_InvokeContext_FindExtension, [](auto& a) { a.extension = nullptr; });
  api.XLA_FFI_Handler_Register = [](auto*) { return NotAvailable("registry"); };
  api.XLA_FFI_InvokeContext_Get = [](auto*) { return NotAvailable("user data"); };
  api.XLA_FFI_RunId_Get = [](auto*) { return NotAvailable("run id"); };
  api.XLA_FFI_Stream_Get = [](auto*) { return NotAvailable("stream"); };
  return api;
}

const XLA_FFI_Api* Api() {
  // Handlers built with newer headers call newer slots without looking at our version.
  struct Table {
    XLA_FFI_Api api = MakeApi();
    std::array<XLA_FFI_Error* (*)(void*), 32> newer_slots;
  };
  static const Table table = [] {
    Table filled;
    filled.newer_slots.fill([](void*) { return NotAvailable("such context"); });
    return filled;
  }();
  return &table.api;
}

}  // namespace

void FfiWorkers::Schedule(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  if (working_ == limit_) return;
  ++working_;
  try {
    threads_.emplace_back(&FfiWorkers::Work, this);
  } catch (const std::system_error&) {
    // The system has no thread to spare.
    lock.unlock();
    Work();
  }
}

void FfiWorkers::Work() {
  std::unique_lock lock(mutex_);
  while (!tasks_.empty()) {
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
  --working_;
}

FfiWorkers::~FfiWorkers() {
  // A task may schedule others meanwhile.
  for (std::unique_lock lock(mutex_); !threads_.empty(); lock.lock()) {
    std::thread last = std::move(threads_.back());
    threads_.pop_back();
    lock.unlock();
    last.join();
  }
}

std::optional<XLA_FFI_Handler_Bundle> FindFfiHandler(const std::string& target) {
  Registry& registry = Registry::Get();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.handlers.find(target);
  if (found == registry.handlers.end()) return std::nullopt;
  return found->second;
}

absl::Status CallFfiHandler(XLA_FFI_Handler* handler, XLA_FFI_ExecutionStage stage,
                            XLA_FFI_CallFrame frame) {
  if (handler == nullptr) return absl::OkStatus();
  frame.struct_size = XLA_FFI_CallFrame_STRUCT_SIZE;
  frame.api = Api();
  frame.stage = stage;
  std::unique_ptr<XLA_FFI_Error> error(handler(&frame));
  if (const std::unique_ptr<XLA_FFI_Future> future(frame.future); future && !error) {
    error.reset(future->Wait());
  }
  if (error == nullptr) return absl::OkStatus();
  // The plugin keeps kCancelled for interrupts.
  const bool keep = error->code > XLA_FFI_Error_Code_CANCELLED;
  return {keep ? static_cast<absl::StatusCode>(error->code) : absl::StatusCode::kAborted,
          error->message};
}

}  // namespace braze::jax

void braze_jax_register_handler(const char* target, void* instantiate, void* prepare,
                                void* initialize, void* execute) {
  const auto cast = [](void* handler) { return reinterpret_cast<XLA_FFI_Handler*>(handler); };
  braze::jax::Registry::Get().AddHandler(
      target, {cast(instantiate), cast(prepare), cast(initialize), cast(execute)});
}

void braze_jax_register_type(const char* name, void* id, const void* info) {
  braze::jax::Registry::Get().AddType(name, *static_cast<XLA_FFI_TypeId*>(id),
                                      static_cast<const XLA_FFI_TypeInfo*>(info));
}
