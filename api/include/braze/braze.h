// The C++ interface of Braze: load a model, compile it and run it. It is all inline, over the C
// interface, so it needs only C++17 and works with any compiler and standard library.
//
// Models, programs and executables are immutable and cheap to copy, and any number of threads may
// use them at once. Nothing throws.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "braze/array.h"
#include "braze/c_api.h"
#include "braze/status.h"

namespace braze {
inline namespace v1 {

struct Parameter {
  std::string name;
  // May hold BRAZE_ANY_EXTENT.
  Shape shape;
};

namespace detail {

template <typename Handle>
std::vector<Parameter> ListParameters(const braze_parameter* (*list)(const Handle*, size_t*),
                                      const Handle* handle) {
  size_t count = 0;
  const braze_parameter* given = list(handle, &count);
  std::vector<Parameter> parameters;
  parameters.reserve(count);
  for (size_t i = 0; i < count; ++i) parameters.push_back({given[i].name, Shape(given[i].shape)});
  return parameters;
}

}  // namespace detail

// HLO text, StableHLO text or bytecode, ONNX, what a Builder made, or a saved program. The last
// holds native code: load only one that you would run as an executable.
class Model {
 public:
  static Result<Model> Load(const std::string& path) {
    return detail::Make<Model, braze_model>(braze_model_load, path.c_str());
  }
  static Result<Model> Parse(std::string_view bytes) {
    return detail::Make<Model, braze_model>(braze_model_parse, bytes.data(), bytes.size());
  }
  explicit Model(braze_model* owned) : handle_(owned, braze_model_free) {}

  std::vector<Parameter> parameters() const {
    return detail::ListParameters(braze_model_parameters, handle());
  }
  std::shared_ptr<braze_description> Describe() const {
    return {braze_model_describe(handle()), braze_description_free};
  }
  // The same model, with these overridable inputs among its parameters.
  Result<Model> Override(const std::vector<std::string>& names) const {
    std::vector<const char*> texts;
    texts.reserve(names.size());
    for (const std::string& name : names) texts.push_back(name.c_str());
    return detail::Make<Model, braze_model>(braze_model_override, handle(), texts.data(),
                                            texts.size());
  }
  const braze_model* handle() const { return handle_.get(); }

 private:
  std::shared_ptr<braze_model> handle_;
};

// Fills `call.results`. It must not throw, and concurrent runs call it concurrently.
using CustomCall = std::function<Status(const braze_call& call)>;

struct Options {
  // 0 follows BRAZE_NUM_THREADS, the affinity mask and the cgroup's quota.
  int threads = 0;
  // Rounds the operands of f32 contractions to bf16. Unset means no, or as a saved program has it.
  std::optional<bool> bf16;
  // Where the sequence of each rng op starts.
  uint64_t seed = 0;
  // Lets a run overwrite the inputs that the model marks as donated.
  bool donate = false;
  // Pads extents that differ from the first call's, so that similar shapes share their code.
  bool pad_shapes = true;
  // Constant weights, by position among the model's parameters. They are copied and packed once.
  std::map<size_t, Input> frozen;
  std::map<std::string, CustomCall> custom_calls;
  // Polled now and then by loops.
  braze_interrupt* interrupt = nullptr;
  std::vector<std::string> disabled_passes;
  // If not empty, the IR is written here after each pass.
  std::string dump_directory;

  Result<std::shared_ptr<braze_options>> ToHandle() const;
};

// A program compiled for one set of input shapes.
class Executable {
 public:
  explicit Executable(braze_executable* owned) : handle_(owned, braze_executable_free) {}

  std::vector<Shape> outputs() const {
    size_t count = 0;
    const braze_shape* shapes = braze_executable_outputs(handle_.get(), &count);
    return {shapes, shapes + count};
  }

  std::vector<braze_donation> donations() const {
    size_t count = 0;
    const braze_donation* donations = braze_executable_donations(handle_.get(), &count);
    return {donations, donations + count};
  }

  // Runs on the caller's memory. `context` goes to custom calls and to the interrupt.
  Status Run(const std::vector<Input>& inputs, const std::vector<Output>& outputs,
             void* context = nullptr) const {
    return Status(braze_executable_run(handle_.get(), detail::ToC(inputs).data(), inputs.size(),
                                       detail::ToC(outputs).data(), outputs.size(), context));
  }

 private:
  std::shared_ptr<braze_executable> handle_;
};

// Holds a model's weights, and an executable for each set of input shapes in use.
class Program {
 public:
  explicit Program(braze_program* owned) : handle_(owned, braze_program_free) {}

  // The model's parameters that are not frozen.
  std::vector<Parameter> inputs() const {
    return detail::ListParameters<braze_program>(braze_program_inputs, handle_.get());
  }

  // The executable that a call with these shapes runs, which may pad them.
  Result<Executable> Prepare(const std::vector<Shape>& shapes) const {
    return detail::Make<Executable, braze_executable>(braze_program_prepare, handle_.get(),
                                                      detail::ToC(shapes).data(), shapes.size());
  }

  // Compiles for exactly these shapes. Calls use that executable too while the program keeps it.
  Result<Executable> Specialize(const std::vector<Shape>& shapes) const {
    return detail::Make<Executable, braze_executable>(braze_program_specialize, handle_.get(),
                                                      detail::ToC(shapes).data(), shapes.size());
  }

  // Runs on the caller's memory.
  Status Run(const std::vector<Input>& inputs, const std::vector<Output>& outputs) const {
    return Status(braze_program_run(handle_.get(), detail::ToC(inputs).data(), inputs.size(),
                                    detail::ToC(outputs).data(), outputs.size()));
  }

  // Allocates the results.
  Result<std::vector<Array>> Run(const std::vector<Input>& inputs) const {
    braze_results* given = nullptr;
    if (braze_error* error =
            braze_program_call(handle_.get(), detail::ToC(inputs).data(), inputs.size(), &given)) {
      return Status(error);
    }
    const std::shared_ptr<braze_results> owner(given, braze_results_free);
    size_t count = 0;
    const braze_array* arrays = braze_results_arrays(given, &count);
    std::vector<Array> results;
    results.reserve(count);
    for (size_t i = 0; i < count; ++i)
      results.push_back({Shape(arrays[i].shape), braze_results_buffer(given, i)});
    return results;
  }

  // Describes the steps that run for these inputs, as "text", "json", "html" or "dot". Their data
  // may be null unless the model runs in stages.
  Result<std::string> Explain(const std::vector<Input>& inputs, const char* format = "text") const {
    char* text = nullptr;
    braze_error* error = braze_program_explain(handle_.get(), detail::ToC(inputs).data(),
                                               inputs.size(), format, &text);
    return Take(error, text);
  }

  // The same with the time of each step, from calls that go on for `seconds`. Also as "trace".
  Result<std::string> Profile(const std::vector<Input>& inputs, double seconds = 1,
                              const char* format = "text") const {
    char* text = nullptr;
    braze_error* error = braze_program_profile(handle_.get(), detail::ToC(inputs).data(),
                                               inputs.size(), seconds, format, &text);
    return Take(error, text);
  }

  // Writes a .braze file, atomically, with machine code for each set of input shapes in use.
  Status Save(const std::string& path) const {
    return Status(braze_program_save(handle_.get(), path.c_str()));
  }

  // If it came from a .braze file whose machine code does not serve here, why; else empty.
  std::string recompile_reason() const {
    const char* reason = braze_program_recompile_reason(handle_.get());
    return reason != nullptr ? reason : "";
  }

 private:
  static Result<std::string> Take(braze_error* error, char* text) {
    if (error != nullptr) return Status(error);
    const std::unique_ptr<char, void (*)(char*)> owner(text, braze_text_free);
    return std::string(text);
  }

  std::shared_ptr<braze_program> handle_;
};

// Where input shapes are open, compiling waits until they are known.
inline Result<Program> Compile(const Model& model, const Options& options = {}) {
  const auto handle = options.ToHandle();
  if (!handle.ok()) return handle.status();
  return detail::Make<Program, braze_program>(braze_compile, model.handle(), handle->get());
}

inline Result<std::shared_ptr<braze_options>> Options::ToHandle() const {
  std::shared_ptr<braze_options> handle(braze_options_new(), braze_options_free);
  braze_options* options = handle.get();
  if (braze_error* error = braze_options_set_threads(options, threads)) return Status(error);
  if (bf16) braze_options_set_bf16(options, *bf16 ? 1 : 0);
  braze_options_set_seed(options, seed);
  braze_options_set_donate(options, donate ? 1 : 0);
  braze_options_set_pad_shapes(options, pad_shapes ? 1 : 0);
  braze_options_set_interrupt(options, interrupt);
  braze_options_set_dump_directory(options, dump_directory.c_str());
  for (const std::string& name : disabled_passes) braze_options_disable_pass(options, name.c_str());
  for (const auto& [position, value] : frozen) {
    if (braze_error* e = braze_options_freeze(options, position, value.ToC())) return Status(e);
  }
  for (const auto& [target, function] : custom_calls) {
    braze_options_add_custom_call(
        options, target.c_str(),
        [](void* self, const braze_call* call) {
          return (*static_cast<CustomCall*>(self))(*call).ToC();
        },
        new CustomCall(function), [](void* self) { delete static_cast<CustomCall*>(self); });
  }
  return handle;
}

}  // namespace v1
}  // namespace braze
