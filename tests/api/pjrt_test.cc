// What PJRT's header promises to any client, where JAX never asks.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "api/jax/host.h"
#include "xla/pjrt/c/pjrt_c_api.h"

namespace braze {
namespace {

using ::testing::HasSubstr;

class PjrtTest : public testing::Test {
 protected:
  PjrtTest() {
    PJRT_Client_Create_Args create = {};
    EXPECT_EQ(Call(api_.PJRT_Client_Create, create), "");
    PJRT_Client_Devices_Args list = {.client = client_ = create.client};
    EXPECT_EQ(Call(api_.PJRT_Client_Devices, list), "");
    device_ = list.devices[0];
  }

  // The error's message, or "".
  template <typename Args>
  std::string Call(PJRT_Error* (*function)(Args*), Args& args) {
    args.struct_size = sizeof(args);
    PJRT_Error_Message_Args read = {.error = function(&args)};
    if (read.error == nullptr) return "";
    api_.PJRT_Error_Message(&read);
    std::string message(read.message, read.message_size);
    PJRT_Error_Destroy_Args destroy = {.error = const_cast<PJRT_Error*>(read.error)};
    api_.PJRT_Error_Destroy(&destroy);
    return message;
  }

  template <typename Args>
  std::string Call(PJRT_Error* (*function)(Args*), std::type_identity_t<Args>&& args) {
    return Call(function, args);
  }

  // Makes `buffer_` an f32[2,3].
  std::string NewBuffer(const std::vector<int64_t>& minor_to_major) {
    constexpr std::array<int64_t, 2> kDims = {2, 3};
    PJRT_Buffer_MemoryLayout layout = {.tiled = {.minor_to_major = minor_to_major.data(),
                                                 .minor_to_major_size = minor_to_major.size()},
                                       .type = PJRT_Buffer_MemoryLayout_Type_Tiled};
    PJRT_Client_CreateUninitializedBuffer_Args args = {.client = client_,
                                                       .shape_dims = kDims.data(),
                                                       .shape_num_dims = kDims.size(),
                                                       .shape_element_type = PJRT_Buffer_Type_F32,
                                                       .shape_layout = &layout,
                                                       .device = device_};
    std::string error = Call(api_.PJRT_Client_CreateUninitializedBuffer, args);
    buffer_ = args.buffer;
    return error;
  }

  const PJRT_Api& api_ = *static_cast<const PJRT_Api*>(GetPjrtApi());
  PJRT_Client* client_ = nullptr;
  PJRT_Device* device_ = nullptr;
  PJRT_Buffer* buffer_ = nullptr;
};

TEST_F(PjrtTest, RefusesLayoutsThatItWouldNotKeep) {
  EXPECT_THAT(NewBuffer({0, 1}), HasSubstr("row-major"));
  EXPECT_THAT(NewBuffer({0}), HasSubstr("each dimension once"));
  EXPECT_THAT(NewBuffer({7, 0}), HasSubstr("each dimension once"));
}

TEST_F(PjrtTest, ADeletedBufferIsNotReadyThoughItsMemoryIsKept) {
  ASSERT_EQ(NewBuffer({1, 0}), "");
  EXPECT_EQ(Call(api_.PJRT_Buffer_IncreaseExternalReferenceCount, {.buffer = buffer_}), "");
  EXPECT_EQ(Call(api_.PJRT_Buffer_Delete, {.buffer = buffer_}), "");
  PJRT_Buffer_ReadyEvent_Args ready = {.buffer = buffer_};
  ASSERT_EQ(Call(api_.PJRT_Buffer_ReadyEvent, ready), "");
  EXPECT_THAT(Call(api_.PJRT_Event_Await, {.event = ready.event}), HasSubstr("deleted"));
  Call(api_.PJRT_Event_Destroy, {.event = ready.event});
  Call(api_.PJRT_Buffer_Destroy, {.buffer = buffer_});
}

TEST_F(PjrtTest, WritesNoAssignmentWithoutRoomForIt) {
  EXPECT_THAT(Call(api_.PJRT_Client_DefaultDeviceAssignment,
                   {.client = client_, .num_replicas = 1, .num_partitions = 1}),
              HasSubstr("no room"));
}

}  // namespace
}  // namespace braze
