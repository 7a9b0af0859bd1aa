// What the parts of the PJRT plugin share. Every call is synchronous, so every event is ready.
#pragma once

#include <new>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "xla/pjrt/c/pjrt_c_api.h"

namespace braze::jax {

// Null for success.
PJRT_Error* NewError(absl::Status status);
// Takes no memory.
PJRT_Error* NoMemoryError();
PJRT_Event* NewEvent(absl::Status status = absl::OkStatus());

// Each fills its slots of the table.
void AddClient(PJRT_Api& api);
void AddBuffers(PJRT_Api& api);
void AddExecutables(PJRT_Api& api);
void AddExecution(PJRT_Api& api);
void AddLayouts(PJRT_Api& api);

// Points `slot` at a lambda that takes the call's arguments and returns a Status or nothing.
template <typename Args, typename Body>
void Implement(PJRT_Error* (*&slot)(Args*), Body) {
  slot = [](Args* args) -> PJRT_Error* {
    try {
      if constexpr (std::is_void_v<std::invoke_result_t<Body, Args&>>) {
        Body{}(*args);
        return nullptr;
      } else {
        return NewError(Body{}(*args));
      }
    } catch (const std::bad_alloc&) {
      return NoMemoryError();
    }
  };
}

template <typename Extension>
Extension& AddExtension(PJRT_Api& api, PJRT_Extension_Type type) {
  static Extension extension = {.base = {sizeof(Extension), type, api.extension_start}};
  api.extension_start = &extension.base;
  return extension;
}

// Hands out a string or a list that outlives the call.
template <typename Items, typename Pointer>
void Give(const Items& items, Pointer& data, size_t& size) {
  data = items.data();
  size = items.size();
}

// Hands out `bytes` with the object that holds them and the function that frees it.
template <typename Args, typename Holder>
void GiveOwned(std::string bytes, Args& args, Holder*& holder, void (*&deleter)(Holder*)) {
  auto* owned = new std::string(std::move(bytes));
  Give(*owned, args.serialized_bytes, args.serialized_bytes_size);
  holder = reinterpret_cast<Holder*>(owned);
  deleter = [](Holder* given) { delete reinterpret_cast<std::string*>(given); };
}

}  // namespace braze::jax
