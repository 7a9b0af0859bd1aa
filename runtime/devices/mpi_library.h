// The few functions of MPI that Braze calls, from a library that is loaded on demand.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"

namespace braze {

// A handle is an int in MPICH's ABI, and a pointer in Open MPI's and in the standard one. On x86-64
// a word passes for either, and a zeroed word receives either.
struct MpiLibrary {
  using Handle = uintptr_t;

  // Takes the one that BRAZE_MPI_LIBRARY names, that is loaded already, or that is the launcher's.
  static absl::StatusOr<MpiLibrary> Load();

  Handle world = 0;
  Handle byte = 0;
  Handle errors_return = 0;
  int thread_serialized = 2;

  int (*initialized)(int* flag) = nullptr;
  int (*init_thread)(int* argc, char*** argv, int required, int* provided) = nullptr;
  int (*finalized)(int* flag) = nullptr;
  int (*finalize)() = nullptr;
  int (*comm_dup)(Handle comm, Handle* copy) = nullptr;
  int (*comm_rank)(Handle comm, int* rank) = nullptr;
  int (*comm_size)(Handle comm, int* size) = nullptr;
  int (*comm_set_errhandler)(Handle comm, Handle handler) = nullptr;
  int (*error_string)(int code, char* text, int* length) = nullptr;
  int (*isend)(const void* data, int count, Handle type, int peer, int tag, Handle comm,
               Handle* request) = nullptr;
  int (*irecv)(void* data, int count, Handle type, int peer, int tag, Handle comm,
               Handle* request) = nullptr;
  int (*test)(Handle* request, int* flag, void* status) = nullptr;
};

}  // namespace braze
