// Loading, compiling and running.
#include "api/program.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "api/c/handles.h"
#include "api/inspect/formats.h"
#include "api/inspect/inspected_program.h"
#include "api/save.h"
#include "runtime/executable.h"
#include "runtime/status.h"

struct braze_program {
  std::shared_ptr<const braze::Program> program;
  std::vector<braze_parameter> inputs;
  braze_interrupt* interrupt;
};

struct braze_executable {
  std::shared_ptr<const braze::Executable> executable;
  braze_interrupt* interrupt;
  std::vector<braze_shape> outputs;
  std::vector<braze_donation> donations;
};

struct braze_results {
  std::vector<braze::Tensor> tensors;
  std::vector<braze_array> arrays;
};

namespace braze {
namespace {

using Tensors = absl::InlinedVector<Tensor, 8>;

absl::Status NewModel(const absl::StatusOr<Model>& loaded, braze_model** model) {
  if (loaded.ok()) *model = new braze_model(*loaded);
  return loaded.status();
}

absl::Status NewProgram(const braze_model& model, const braze_options& given,
                        braze_program** handle) {
  ProgramOptions options = given.program;
  options.compile.name = model.name;
  options.compile.resolve_custom_call =
      [functions =
           given.custom_calls](const CallSite& site) -> absl::StatusOr<std::shared_ptr<Routine>> {
    const auto found = functions.find(site.target);
    if (found != functions.end()) return MakeHostCall(found->second, site);
    return Unimplemented("no function is registered for the custom call '", site.target, "'");
  };
  BRAZE_ASSIGN_OR_RETURN(auto program, Program::Create(model.model, std::move(options)));
  if (std::ranges::all_of(program->inputs(), &ModelParameter::is_static)) {
    std::vector<Shape> shapes;
    for (const ModelParameter& input : program->inputs())
      shapes.push_back({input.type, input.dims});
    absl::Status status = program->Specialize(shapes).status();
    if (!status.ok() && !absl::IsFailedPrecondition(status)) return status;
  }
  *handle = new braze_program{program, ViewOf(program->inputs()), given.interrupt};
  return absl::OkStatus();
}

absl::Status NewExecutable(const braze_program& program, absl::Span<const braze_shape> inputs,
                           bool exact, braze_executable** handle) {
  absl::InlinedVector<Shape, 8> shapes;
  for (const braze_shape& input : inputs) {
    auto shape = ToShape(input);
    if (!shape.ok()) return At(absl::StrCat("input ", shapes.size()), shape.status());
    shapes.push_back(*std::move(shape));
  }
  BRAZE_ASSIGN_OR_RETURN(auto executable, exact ? program.program->Specialize(shapes)
                                                : program.program->Prepare(shapes));
  *handle = new braze_executable{executable, program.interrupt};
  std::vector<braze_donation>& donations = (*handle)->donations;
  for (int32_t i = 0; i < std::ssize(shapes); ++i) {
    if (executable->parameters()[i].donated) donations.push_back({i, -1});
  }
  for (int32_t i = 0; const Result& result : executable->results()) {
    (*handle)->outputs.push_back(ViewOf(result.shape));
    if (result.donor) {
      std::ranges::lower_bound(donations, *result.donor, {}, &braze_donation::input)->output = i;
    }
    ++i;
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensors> BorrowAll(absl::Span<const braze_array> arrays, std::string_view role) {
  Tensors tensors;
  for (const braze_array& array : arrays) {
    auto tensor = Borrow(array);
    if (!tensor.ok()) return At(absl::StrCat(role, " ", tensors.size()), tensor.status());
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

bool Overlap(const Tensor& a, const Tensor& b) {
  return std::max(a.data(), b.data()) <
         std::min(a.data() + a.shape().bytes(), b.data() + b.shape().bytes());
}

// Running `x = f(x)` in place would silently give a wrong result.
absl::Status CheckOverlaps(const Executable& executable, const Tensors& inputs,
                           const Tensors& outputs) {
  struct Use {
    const Tensor* tensor;
    bool written;
    std::string_view role;
    size_t position;
  };
  absl::InlinedVector<Use, 16> uses;
  for (size_t i = 0; i < inputs.size(); ++i) {
    uses.push_back({&inputs[i], executable.parameters()[i].donated, "input ", i});
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<int> donor = executable.results()[i].donor;
    if (donor && inputs[*donor].data() == outputs[i].data()) continue;
    uses.push_back({&outputs[i], true, "output ", i});
  }
  std::ranges::sort(uses, {}, [](const Use& use) { return use.tensor->data(); });
  const auto end = [](const Use* use) {
    return use->tensor->data() + use->tensor->shape().bytes();
  };
  // A written array that overlaps anything overlaps the one before it that reaches furthest, or is
  // that one for a later array.
  const Use* furthest = nullptr;
  for (const Use& use : uses) {
    if (furthest != nullptr && (use.written || furthest->written) &&
        Overlap(*use.tensor, *furthest->tensor)) {
      return InvalidArgument(use.role, use.position, " overlaps ", furthest->role,
                             furthest->position);
    }
    if (furthest == nullptr || end(&use) > end(furthest)) furthest = &use;
  }
  return absl::OkStatus();
}

absl::Status Run(const Executable& executable, const Tensors& inputs,
                 absl::Span<const braze_array> arrays, const RunOptions& options) {
  BRAZE_ASSIGN_OR_RETURN(Tensors outputs, BorrowAll(arrays, "output"));
  // The executable reports wrong counts.
  if (inputs.size() == executable.parameters().size() &&
      outputs.size() == executable.results().size()) {
    BRAZE_RETURN_IF_ERROR(CheckOverlaps(executable, inputs, outputs));
  }
  return executable.Run(inputs, absl::MakeSpan(outputs), options);
}

absl::Status RunInStages(const braze_program& program, const Tensors& inputs,
                         absl::Span<const braze_array> arrays) {
  BRAZE_ASSIGN_OR_RETURN(const Tensors outputs, BorrowAll(arrays, "output"));
  BRAZE_ASSIGN_OR_RETURN(const auto results,
                         program.program->Run(inputs, MakeRunOptions(program.interrupt, nullptr)));
  if (results.size() != outputs.size()) {
    return InvalidArgument("the model gives ", results.size(), " results, but got room for ",
                           outputs.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].shape() != outputs[i].shape()) {
      return InvalidArgument("result ", i, " is ", results[i].shape(), ", but got room for ",
                             outputs[i].shape());
    }
    std::copy_n(results[i].data(), results[i].shape().bytes(), outputs[i].data());
  }
  return absl::OkStatus();
}

absl::Status Call(const braze_program& program, absl::Span<const braze_array> arrays,
                  braze_results** handle) {
  BRAZE_ASSIGN_OR_RETURN(const Tensors inputs, BorrowAll(arrays, "input"));
  BRAZE_ASSIGN_OR_RETURN(auto results,
                         program.program->Run(inputs, MakeRunOptions(program.interrupt, nullptr)));
  for (Tensor& result : results) {
    // One that reuses a donated input lies in the caller's memory.
    if (std::ranges::count(inputs, result.storage(), &Tensor::storage) == 0) continue;
    BRAZE_ASSIGN_OR_RETURN(result, Tensor::CopyOf(result.shape(), result.data()));
  }
  *handle = new braze_results{std::move(results)};
  for (const Tensor& result : (*handle)->tensors)
    (*handle)->arrays.push_back({ViewOf(result.shape()), result.data()});
  return absl::OkStatus();
}

absl::StatusOr<Profile> Inspect(const braze_program& handle, absl::Span<const braze_array> arrays,
                                std::optional<double> seconds) {
  std::vector<Shape> shapes;
  for (const braze_array& array : arrays) {
    BRAZE_ASSIGN_OR_RETURN(shapes.emplace_back(), ToShape(array.shape));
  }
  BRAZE_ASSIGN_OR_RETURN(const auto program, InspectedProgram::Create(*handle.program, shapes));
  if (!seconds && !program.runs_in_stages()) return Profile::Explain(program.inspections());
  const absl::StatusOr<Tensors> inputs = BorrowAll(arrays, "input");
  if (!inputs.ok()) return At("the model has to run for this", inputs.status());
  const RunOptions options = MakeRunOptions(handle.interrupt, nullptr);
  if (seconds) return program.Measure(*inputs, *seconds, options);
  BRAZE_RETURN_IF_ERROR(program.Call(*inputs, options));
  return Profile::Explain(program.inspections());
}

absl::Status NewReport(const braze_program& program, absl::Span<const braze_array> inputs,
                       std::optional<double> seconds, std::string_view format, char** text) {
  BRAZE_ASSIGN_OR_RETURN(const Format write, FindFormat(format));
  BRAZE_ASSIGN_OR_RETURN(const Profile profile, Inspect(program, inputs, seconds));
  *text = strdup(write(profile).c_str());
  return *text != nullptr ? absl::OkStatus() : absl::ResourceExhaustedError("out of memory");
}

}  // namespace
}  // namespace braze

braze_error* braze_model_load(const char* path, braze_model** model) {
  return braze::Attempt([&] {
    absl::Status status = braze::NewModel(braze::Model::Load(path), model);
    if (status.ok()) (*model)->name = std::filesystem::path(path).filename();
    return status;
  });
}

braze_error* braze_model_parse(const void* bytes, size_t size, braze_model** model) {
  const std::string_view view(static_cast<const char*>(bytes), size);
  return braze::Attempt([&] { return braze::NewModel(braze::Model::Parse(view), model); });
}

const braze_parameter* braze_model_parameters(const braze_model* model, size_t* count) {
  *count = model->parameters.size();
  return model->parameters.data();
}

void braze_model_free(braze_model* model) { delete model; }

braze_error* braze_compile(const braze_model* model, const braze_options* options,
                           braze_program** program) {
  return braze::Attempt([&] {
    const braze_options defaults;
    return braze::NewProgram(*model, options == nullptr ? defaults : *options, program);
  });
}

const braze_parameter* braze_program_inputs(const braze_program* program, size_t* count) {
  *count = program->inputs.size();
  return program->inputs.data();
}

braze_error* braze_program_run(const braze_program* program, const braze_array* inputs,
                               size_t input_count, const braze_array* outputs,
                               size_t output_count) {
  return braze::Attempt([&] {
    BRAZE_ASSIGN_OR_RETURN(const auto tensors, braze::BorrowAll({inputs, input_count}, "input"));
    const auto executable = program->program->Prepare(tensors);
    if (absl::IsFailedPrecondition(executable.status())) {
      return braze::RunInStages(*program, tensors, {outputs, output_count});
    }
    BRAZE_RETURN_IF_ERROR(executable.status());
    return braze::Run(**executable, tensors, {outputs, output_count},
                      braze::MakeRunOptions(program->interrupt, nullptr));
  });
}

braze_error* braze_program_call(const braze_program* program, const braze_array* inputs,
                                size_t input_count, braze_results** results) {
  return braze::Attempt([&] { return braze::Call(*program, {inputs, input_count}, results); });
}

const braze_array* braze_results_arrays(const braze_results* results, size_t* count) {
  *count = results->arrays.size();
  return results->arrays.data();
}

braze_buffer* braze_results_buffer(const braze_results* results, size_t position) {
  return new braze_buffer{results->tensors[position].storage()};
}

void braze_results_free(braze_results* results) { delete results; }

braze_error* braze_program_specialize(const braze_program* program, const braze_shape* shapes,
                                      size_t count, braze_executable** executable) {
  return braze::Attempt(
      [&] { return braze::NewExecutable(*program, {shapes, count}, true, executable); });
}

braze_error* braze_program_prepare(const braze_program* program, const braze_shape* shapes,
                                   size_t count, braze_executable** executable) {
  return braze::Attempt(
      [&] { return braze::NewExecutable(*program, {shapes, count}, false, executable); });
}

braze_error* braze_program_save(const braze_program* program, const char* path) {
  return braze::Attempt([&] { return braze::Save(*program->program, path); });
}

const char* braze_program_recompile_reason(const braze_program* program) {
  const std::string& reason = program->program->recompile_reason();
  return reason.empty() ? nullptr : reason.c_str();
}

braze_error* braze_program_explain(const braze_program* program, const braze_array* inputs,
                                   size_t input_count, const char* format, char** text) {
  return braze::Attempt(
      [&] { return braze::NewReport(*program, {inputs, input_count}, {}, format, text); });
}

braze_error* braze_program_profile(const braze_program* program, const braze_array* inputs,
                                   size_t input_count, double seconds, const char* format,
                                   char** text) {
  return braze::Attempt(
      [&] { return braze::NewReport(*program, {inputs, input_count}, seconds, format, text); });
}

void braze_text_free(char* text) { std::free(text); }

void braze_program_free(braze_program* program) { delete program; }

const braze_shape* braze_executable_outputs(const braze_executable* executable, size_t* count) {
  *count = executable->outputs.size();
  return executable->outputs.data();
}

const braze_donation* braze_executable_donations(const braze_executable* executable,
                                                 size_t* count) {
  *count = executable->donations.size();
  return executable->donations.data();
}

braze_error* braze_executable_run(const braze_executable* executable, const braze_array* inputs,
                                  size_t input_count, const braze_array* outputs,
                                  size_t output_count, void* context) {
  return braze::Attempt([&] {
    BRAZE_ASSIGN_OR_RETURN(const auto tensors, braze::BorrowAll({inputs, input_count}, "input"));
    return braze::Run(*executable->executable, tensors, {outputs, output_count},
                      braze::MakeRunOptions(executable->interrupt, context));
  });
}

void braze_executable_free(braze_executable* executable) { delete executable; }
