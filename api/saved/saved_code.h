// Executables as records of a .braze file.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "api/saved/saved_file.h"
#include "compiler/ir/graph.h"
#include "compiler/options.h"
#include "runtime/executable.h"

namespace braze::saved {

// The keys of executables: a whole model's for these inputs, and that of one stage of a model.
std::string KeyOfInputs(absl::Span<const Shape> shapes, bool donating);
std::string KeyOfStage(const Graph& stage);

// Says what the executables among the records were compiled with.
void RecordOptions(const CompileOptions& options, Records& records);
Archive RecordOf(const Executable& executable);

// Why the file's executables cannot stand for those that `options` would give, or "".
std::string Mismatch(const SavedFile& file, const CompileOptions& options);

// Null if the file has no such executable. Its first run creates its primitives.
absl::StatusOr<std::shared_ptr<const Executable>> LoadExecutable(
    const std::shared_ptr<const SavedFile>& file, const std::string& key,
    const CustomCallResolver& resolve);
absl::StatusOr<std::shared_ptr<const Executable>> LoadForInputs(
    const std::shared_ptr<const SavedFile>& file, absl::Span<const Shape> shapes, bool may_donate,
    const CustomCallResolver& resolve);
absl::StatusOr<std::shared_ptr<const Executable>> LoadStage(
    const std::shared_ptr<const SavedFile>& file, const Graph& stage,
    const CustomCallResolver& resolve);

// The same executable, which gives no result unless the file that holds its constants is intact.
std::shared_ptr<const Executable> Guarded(const Executable& executable,
                                          std::shared_ptr<const SavedFile> file);

}  // namespace braze::saved
