// The plugin's entry point, with its errors and events.
#include <array>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "api/jax/host.h"
#include "api/jax/pjrt.h"
#include "compiler/import/stablehlo/import.h"
#include "runtime/status.h"

struct PJRT_Event {
  absl::Status status;
};

namespace braze::jax {
namespace {

struct Error : PJRT_Error {
  absl::Status status;
};

const absl::Status& StatusOf(const PJRT_Error* error) {
  return static_cast<const Error*>(error)->status;
}

const PJRT_Error_FunctionTable kErrorFunctions = {
    .struct_size = PJRT_Error_FunctionTable_STRUCT_SIZE,
    .instance_size = PJRT_Error_STRUCT_SIZE,
    .destroy =
        [](PJRT_Error* error) {
          if (error != NoMemoryError()) delete static_cast<Error*>(error);
        },
    .message = [](const PJRT_Error* error, const char** message,
                  size_t* size) { Give(StatusOf(error).message(), *message, *size); },
    .get_code =
        [](const PJRT_Error* error) {
          return static_cast<PJRT_Error_Code>(StatusOf(error).code());
        },
    .for_each_payload = [](const PJRT_Error*, PJRT_Error_PayloadVisitor, void*) {},
};

// All successes share it, which saves an allocation for each result.
PJRT_Event success;

void AddErrorsAndEvents(PJRT_Api& api) {
  api.PJRT_Error_Destroy = [](auto* args) { kErrorFunctions.destroy(args->error); };
  api.PJRT_Error_Message = [](auto* args) {
    kErrorFunctions.message(args->error, &args->message, &args->message_size);
  };
  Implement(api.PJRT_Error_GetCode, [](auto& a) { a.code = kErrorFunctions.get_code(a.error); });
  Implement(api.PJRT_Error_ForEachPayload, [](auto&) {});

  Implement(api.PJRT_Event_Destroy, [](auto& a) {
    if (a.event != &success) delete a.event;
  });
  Implement(api.PJRT_Event_IsReady, [](auto& a) { a.is_ready = true; });
  Implement(api.PJRT_Event_Error, [](auto& a) { return a.event->status; });
  Implement(api.PJRT_Event_Await, [](auto& a) { return a.event->status; });
  Implement(api.PJRT_Event_OnReady,
            [](auto& a) { a.callback(NewError(a.event->status), a.user_arg); });
}

void AddPlugin(PJRT_Api& api) {
  Implement(api.PJRT_Plugin_Initialize, [](auto&) {});
  Implement(api.PJRT_Plugin_Attributes, [](auto& a) {
    // JAX writes programs in this version of StableHLO, or in its own if that is older.
    constexpr std::string_view kName = "stablehlo_current_version";
    static const PJRT_NamedValue version = {.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                                            .name = kName.data(),
                                            .name_size = kName.size(),
                                            .type = PJRT_NamedValue_kInt64List,
                                            .int64_array_value = kStableHloVersion.data(),
                                            .value_size = kStableHloVersion.size()};
    a.attributes = &version;
    a.num_attributes = 1;
  });
}

void RefuseEverything(PJRT_Api& api) {
  PJRT_Error* (*const refuse)(void*) = [](void*) {
    return NewError(Unimplemented("Braze does not support this part of PJRT"));
  };
  for (size_t slot = offsetof(PJRT_Api, PJRT_Error_Destroy); slot < sizeof(api);
       slot += sizeof(refuse)) {
    std::memcpy(reinterpret_cast<std::byte*>(&api) + slot, &refuse, sizeof(refuse));
  }
}

const PJRT_Api* MakeApi() {
  // A newer jaxlib tests some of its newer slots for null without looking at our version.
  static struct {
    PJRT_Api api;
    std::array<void*, 256> newer_slots;
  } table;
  // Its first call does take memory.
  NoMemoryError();
  PJRT_Api& api = table.api;
  api.struct_size = PJRT_Api_STRUCT_SIZE;
  api.pjrt_api_version = {PJRT_Api_Version_STRUCT_SIZE, nullptr, PJRT_API_MAJOR, PJRT_API_MINOR};
  for (const auto add : {RefuseEverything, AddErrorsAndEvents, AddPlugin, AddClient, AddBuffers,
                         AddExecutables, AddExecution, AddLayouts}) {
    add(api);
  }
  return &api;
}

}  // namespace

PJRT_Error* NewError(absl::Status status) {
  return status.ok() ? nullptr : new Error{{&kErrorFunctions}, std::move(status)};
}

PJRT_Error* NoMemoryError() {
  static auto* error = new Error{{&kErrorFunctions}, absl::ResourceExhaustedError("out of memory")};
  return error;
}

PJRT_Event* NewEvent(absl::Status status) {
  return status.ok() ? &success : new PJRT_Event{std::move(status)};
}

}  // namespace braze::jax

const void* GetPjrtApi() {
  static const PJRT_Api* const api = braze::jax::MakeApi();
  return api;
}
