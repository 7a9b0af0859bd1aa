// Keeps Braze's private OpenBLAS from acting as if it owned the process. The linker sends its calls
// of each wrapped function here, some of them before any constructor has run.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/cpu.h"
#include "runtime/headroom.h"

namespace {

// A call borrows one buffer of 128 MB. OpenBLAS keeps them all, and maps another if none is free.
constexpr int64_t kBufferBytes = int64_t{129} << 20;
// What OpenBLAS passes when it asks on behalf of its own threads.
constexpr int kForItsThreads = 2;

constinit std::atomic<int> borrowed = 0;
constinit std::atomic<int> mapped = 0;
constinit std::mutex mapping;
// The first `mapped` of them. Past its end, every further borrower just looks for headroom.
constinit std::array<void*, 256> buffers = {};

}  // namespace

// OpenBLAS reads its settings from the environment as it loads. Ours must start no threads, and by
// itself it takes its AVX2 kernels on AVX-512 processors that it does not know, at 60% of the
// speed.
const char* SystemVariable(const char* name) __asm__("__real_getenv");
const char* PrivateVariable(const char* name) __asm__("__wrap_getenv");
const char* PrivateVariable(const char* name) {
  const std::string_view variable = name;
  if (variable == "OPENBLAS_NUM_THREADS") return "1";
  if (variable != "OPENBLAS_CORETYPE") return SystemVariable(name);
  // This may run before any other constructor.
  __builtin_cpu_init();
  switch (braze::HostIsa()) {
    case braze::Isa::kAvx512: return "SkylakeX";
    case braze::Isa::kAvx2: return "Haswell";
    default: return nullptr;
  }
}

// OpenBLAS calls exit() if it cannot map a buffer.
void* SystemBorrow(int purpose) __asm__("__real_blas_memory_alloc");
void* Borrow(int purpose) __asm__("__wrap_blas_memory_alloc");
void* Borrow(int purpose) {
  if (purpose == kForItsThreads) return nullptr;
  if (++borrowed <= mapped) return SystemBorrow(purpose);
  const std::lock_guard lock(mapping);
  absl::Cleanup undo = [] { --borrowed; };
  braze::RequireHeadroom(kBufferBytes);
  std::move(undo).Cancel();
  void* buffer = SystemBorrow(purpose);
  if (mapped < std::ssize(buffers) && std::ranges::count(buffers, buffer) == 0) {
    buffers[mapped++] = buffer;
  }
  return buffer;
}

void SystemGiveBack(void* buffer) __asm__("__real_blas_memory_free");
void GiveBack(void* buffer) __asm__("__wrap_blas_memory_free");
void GiveBack(void* buffer) {
  SystemGiveBack(buffer);
  --borrowed;
}

// At exit it would unmap its buffers and forget its kernels, which other threads may still be
// using.
void KeepBuffers() __asm__("__wrap_blas_shutdown");
void KeepBuffers() {}
void KeepKernels() __asm__("__wrap_gotoblas_dynamic_quit");
void KeepKernels() {}
