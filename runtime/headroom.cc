#include "runtime/headroom.h"

#include <sys/mman.h>

#include <new>

namespace braze {

void RequireHeadroom(int64_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  munmap(pages, bytes);
}

}  // namespace braze
