#include <limits>

#include "api/c/handles.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"

braze_options* braze_options_new() { return new braze_options; }

void braze_options_free(braze_options* options) { delete options; }

braze_error* braze_options_set_threads(braze_options* options, int32_t threads) {
  if (threads < 0 || threads > braze::kMaxThreads) {
    return braze::ToError(braze::InvalidArgument("the thread count must be from 0 to ",
                                                 braze::kMaxThreads, ", not ", threads));
  }
  options->program.compile.threads = threads == 0 ? braze::DefaultThreadCount() : threads;
  return nullptr;
}

void braze_options_set_bf16(braze_options* options, int32_t allowed) {
  options->program.compile.precision =
      allowed != 0 ? braze::Precision::kBf16 : braze::Precision::kExact;
  options->program.precision_is_chosen = true;
}

void braze_options_set_seed(braze_options* options, uint64_t seed) {
  options->program.compile.seed = seed;
}

void braze_options_set_donate(braze_options* options, int32_t allowed) {
  options->program.donate = allowed != 0;
}

void braze_options_set_pad_shapes(braze_options* options, int32_t allowed) {
  options->program.pad_shapes = allowed != 0;
}

void braze_options_disable_pass(braze_options* options, const char* name) {
  options->program.compile.disabled_passes.emplace_back(name);
}

void braze_options_set_dump_directory(braze_options* options, const char* path) {
  options->program.compile.dump_directory = path;
}

void braze_options_set_interrupt(braze_options* options, braze_interrupt* interrupt) {
  options->interrupt = interrupt;
}

braze_error* braze_options_freeze(braze_options* options, size_t position, braze_array value) {
  return braze::Attempt([&] {
    if (position > std::numeric_limits<int>::max()) {
      return braze::InvalidArgument("there is no parameter ", position);
    }
    auto copy = braze::CopyOf(value);
    if (copy.ok()) options->program.frozen[static_cast<int>(position)] = *copy;
    return copy.status();
  });
}

void braze_options_add_custom_call(braze_options* options, const char* target,
                                   braze_custom_call* function, void* user_data,
                                   void (*release)(void*)) {
  if (release == nullptr) release = [](void*) {};
  options->custom_calls[target] = {function, std::shared_ptr<void>(user_data, release)};
}
