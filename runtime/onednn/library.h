// What the rest of Braze may know about oneDNN without including it.
#pragma once

#include <cstdint>
#include <string>

namespace braze {

// "3.13.4".
std::string OneDnnVersion();

// The instruction sets that oneDNN uses, as its own mask.
uint32_t OneDnnIsa();

struct PrimitiveCacheCounts {
  int64_t hits = 0;
  int64_t misses = 0;
  int64_t evictions = 0;
  int64_t size = 0;
  int64_t capacity = 0;
};

// Of the process-wide cache, since the process began.
PrimitiveCacheCounts GetPrimitiveCacheCounts();

// Evicts the least recently used primitives beyond `capacity`. Executables keep those they hold.
void SetPrimitiveCacheCapacity(int64_t capacity);

// Whether this processor multiplies bf16 without widening it first.
bool HasNativeBf16();

// Whether its 8-bit products are summed in 32 bits. Without VNNI pairs of them saturate in 16.
bool HasExactInt8();

}  // namespace braze
