#include "runtime/onednn/contraction.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "runtime/element_bits.h"

namespace braze {

namespace {

void RunKernel(const Epilogue& epilogue, const Invocation& call, const TileBounds& bounds,
               void* first, void* last, std::byte* scratch) {
  absl::InlinedVector<void*, 32> addresses = {first};
  for (const int buffer : epilogue.buffers) addresses.push_back(call.buffers[buffer]);
  addresses.push_back(last);
  const std::array arguments = {bounds.first_row, bounds.rows, bounds.first_column, bounds.columns};
  epilogue.kernel.code->entry(addresses.data(), arguments.data(), scratch);
}

}  // namespace

std::byte* OperandAddress::Resolve(const Invocation& call) const {
  std::byte* address = call.Buffer<std::byte>(buffer) + offset;
  for (const Index& index : indices) {
    uint64_t bits = 0;
    std::memcpy(&bits, call.buffers[index.buffer], ByteWidth(index.type));
    const int64_t value = DecodeInteger(index.type, bits);
    if (value < 0 && IsSigned(index.type)) continue;
    address += index.stride * static_cast<int64_t>(std::min<uint64_t>(value, index.limit));
  }
  return address;
}

void Epilogue::Run(const Invocation& call, std::byte* tile, const TileBounds& bounds,
                   std::byte* scratch) const {
  if (kernel.code != nullptr) RunKernel(*this, call, bounds, tile, nullptr, scratch);
}

void Prologue::Run(const Invocation& call, int64_t offset, int64_t bytes, std::byte* panel,
                   std::byte* scratch) const {
  RunKernel(generator, call, {offset / row_bytes, bytes / row_bytes, 0, columns}, nullptr,
            panel - offset, scratch);
}

}  // namespace braze
