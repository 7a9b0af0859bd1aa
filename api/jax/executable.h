// A program that JAX has compiled.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "api/jax/assignment.h"
#include "api/jax/pjrt.h"
#include "braze/c_api.h"
#include "compiler/options.h"
#include "runtime/executable.h"
#include "xla/pjrt/c/pjrt_c_api_layouts_extension.h"

// Every array is row-major, so its rank says it all.
struct PJRT_Layouts_MemoryLayout {
  int64_t rank = 0;
};

namespace braze::jax {

PJRT_Layouts_MemoryLayout* RowMajorLayout(int64_t rank);

// The results of a program, in the lists that PJRT asks for.
struct ResultLists {
  void Append(const Shape& shape, int memory_kind);

  std::vector<PJRT_Buffer_Type> types;
  std::vector<int64_t> dims;
  std::vector<size_t> ranks;
  std::vector<PJRT_Layouts_MemoryLayout*> layouts;
  // Positions in kMemoryKinds.
  std::vector<int> memories;
  std::vector<const char*> memory_kinds;
  std::vector<size_t> memory_kind_sizes;
};

// What is known of a program once it has been parsed. It is plain data, and is saved with the code.
struct Facts {
  std::string name;
  std::vector<std::string> result_memory_kinds;
  // Empty for one device.
  std::vector<Sharding> parameter_shardings, result_shardings;
  int64_t flops = 0;
};

struct Compiled {
  std::shared_ptr<const Executable> executable;
  braze_interrupt* interrupt = nullptr;
  Facts facts;
  CompileOptions compile_options;
  std::string fingerprint;
  // As JAX gave them: StableHLO bytecode and a CompileOptionsProto.
  std::string program;
  std::string options;
  std::vector<PJRT_Layouts_MemoryLayout*> parameter_layouts;
  Assignment assignment;
  Stacks parameter_stacks, result_stacks;
  ResultLists results;
  std::array<PJRT_NamedValue, 2> costs;
};

}  // namespace braze::jax

struct PJRT_Executable {
  std::shared_ptr<braze::jax::Compiled> compiled;
};

struct PJRT_LoadedExecutable {
  std::shared_ptr<braze::jax::Compiled> compiled;
  std::atomic<bool> deleted = false;
};
