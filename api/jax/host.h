// What the Python package calls to set the plugin up. It is private to one release.
#pragma once

#include "braze/c_api.h"

// The `const PJRT_Api*`, under the name that every PJRT client looks for.
BRAZE_API const void* GetPjrtApi();

// Programs that are compiled from now on use a copy of `options`. Their custom calls get, as their
// context, the user data that jaxlib passes with the run.
BRAZE_API void braze_jax_set_options(const braze_options* options);

// Connects to the other processes of an MPI launcher. Without one, this is rank 0 of 1.
BRAZE_API braze_error* braze_jax_join(int* rank, int* size);

// Every process gives `bytes` at `own`, and gets those of all at `all`, by rank.
BRAZE_API braze_error* braze_jax_share(const void* own, int64_t bytes, void* all);

// Tells the other processes that this one is done, and waits for them.
BRAZE_API void braze_jax_leave();

// Each handler is an `XLA_FFI_Handler*`, and all but `execute` may be null.
BRAZE_API void braze_jax_register_handler(const char* target, void* instantiate, void* prepare,
                                          void* initialize, void* execute);

// Takes an `XLA_FFI_TypeId*`, which gets a number if it has none, and an `XLA_FFI_TypeInfo*` or
// null.
BRAZE_API void braze_jax_register_type(const char* name, void* id, const void* info);
