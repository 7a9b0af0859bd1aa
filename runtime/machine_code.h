// A generated function, loaded into the process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace braze {

namespace codegen {
struct LoadedObject;
}  // namespace codegen

// `arguments` say which part of the work to do; their meaning is up to the kind of kernel. The
// code holds no addresses: everything reaches it through these parameters.
using KernelEntry = void (*)(void* const* buffers, const int64_t* arguments, std::byte* scratch);

struct MachineCode {
  // Set by the time compilation ends.
  KernelEntry entry = nullptr;
  // What it was linked from. Keeps the executable pages mapped.
  std::shared_ptr<const codegen::LoadedObject> object;
};

// Finishes one tile of a contraction whose result is seen as a matrix of rows by columns.
//   buffers:   the epilogue's parameters, then its result. Parameter 0 is the tile of the product
//              alone, with the row stride that the kernel was compiled for; all others are whole.
//   arguments: first row, row count, first column, column count.
struct EpilogueKernel {
  std::shared_ptr<const MachineCode> code;
  int64_t scratch_bytes = 0;
};

}  // namespace braze
