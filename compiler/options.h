// What a user can choose about a compilation.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/cpu.h"
#include "runtime/custom_call.h"
#include "runtime/thread_pool.h"

namespace braze {

struct Inspection;
class Remarks;

// The names in BRAZE_DISABLE.
std::vector<std::string> PassesDisabledByEnvironment();

enum class Precision : uint8_t { kExact, kBf16 };

struct CompileOptions {
  int threads = DefaultThreadCount();
  // For generated code. It may be narrower than the host's.
  Isa isa = HostIsa();
  // kBf16 rounds the operands of f32 contractions to bf16.
  Precision precision = Precision::kExact;
  // Where the sequence of each rng op starts.
  uint64_t seed = 0;
  CustomCallResolver resolve_custom_call;
  // This process's rank among those that run the program together, and their number.
  int process = 0;
  int processes = 1;
  // The process of each of the program's devices. If it is empty, they get equal runs of devices.
  Dims process_of_device;

  // Passes to leave out, by name.
  std::vector<std::string> disabled_passes = PassesDisabledByEnvironment();
  // If not empty, the IR is written here after each pass.
  std::string dump_directory;
  // What reports call the program.
  std::string name;
  // If set, it is given an account of each compilation, and the runs of that executable are timed.
  std::function<void(std::shared_ptr<Inspection>)> inspect;
  // Where passes say why they left something undone. Compile() sets it if anyone will read that.
  Remarks* remarks = nullptr;

  // For tests: verifies the IR after each pass and the plan's use of buffers; sends even tiny
  // contractions to oneDNN; puts guard pages behind arena buffers.
  bool verify = false;
  bool force_onednn = false;
  bool guard_pages = false;
};

}  // namespace braze
