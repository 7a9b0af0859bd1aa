#include "api/jax/saved.h"

#include <vector>

#include "api/saved/saved_code.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"

namespace braze::jax {
namespace {

constexpr const char* kOptionsNote = "xla.CompileOptionsProto";
constexpr const char* kFactsKey = "jax";

}  // namespace

std::string CacheKey() {
  return absl::StrCat(saved::Target(), ", ", DefaultThreadCount(), " threads");
}

absl::StatusOr<std::string> Serialize(const Compiled& compiled) {
  std::vector<Shape> shapes;
  for (const Parameter& each : compiled.executable->parameters()) shapes.push_back(each.shape);
  const CompileOptions& options = compiled.compile_options;
  const saved::Portable portable{
      .source = {.file = {compiled.program}, .name = compiled.facts.name},
      .precision = options.precision,
      .seed = options.seed,
      .shapes = {shapes},
      .notes = {{kOptionsNote, compiled.options}}};
  saved::Records records = {{kFactsKey, Encode(compiled.facts)}};
  saved::RecordOptions(options, records);
  records[saved::KeyOfInputs(shapes, true)] = saved::RecordOf(*compiled.executable);
  std::string bytes;
  BRAZE_RETURN_IF_ERROR(saved::Write(portable, records, [&](std::string_view part) {
    bytes += part;
    return absl::OkStatus();
  }));
  return bytes;
}

absl::StatusOr<SavedProgram> SavedProgram::Open(std::string_view bytes) {
  if (!saved::IsSavedModel(bytes)) return InvalidArgument("this executable was not saved by Braze");
  BRAZE_ASSIGN_OR_RETURN(const SharedBytes copy, SharedBytes::CopyOf(bytes));
  BRAZE_ASSIGN_OR_RETURN(const auto file, saved::SavedFile::Open(copy, "a saved executable"));
  const saved::Portable& portable = file->portable();
  if (!portable.notes.contains(kOptionsNote) || portable.shapes.size() != 1) {
    return InvalidArgument("this .braze file was not saved from JAX");
  }
  return SavedProgram{file, portable.source.file.bytes, portable.notes.at(kOptionsNote)};
}

absl::Status SavedProgram::Restore(const CompileOptions& options, Compiled& compiled) const {
  if (!saved::Mismatch(*file, options).empty()) return absl::OkStatus();
  BRAZE_ASSIGN_OR_RETURN(const bool found, file->Get(kFactsKey, compiled.facts));
  if (!found) return absl::OkStatus();
  BRAZE_ASSIGN_OR_RETURN(
      compiled.executable,
      saved::LoadForInputs(file, file->portable().shapes[0], true, options.resolve_custom_call));
  return absl::OkStatus();
}

}  // namespace braze::jax
