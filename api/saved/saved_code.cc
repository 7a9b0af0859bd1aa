#include "api/saved/saved_code.h"

#include <mutex>
#include <tuple>
#include <utility>

#include "api/inspect/environment.h"
#include "runtime/status.h"

namespace braze::saved {
namespace {

constexpr const char* kOptionsKey = "options";
constexpr const char* kStagePrefix = "stage";

// Every option counts, unless it is named here.
std::string Fingerprint(CompileOptions options) {
  options.name.clear();
  options.dump_directory.clear();
  return Encode(options).bytes;
}

void Describe(const Graph& graph, archive::Encoder& encoder) {
  const auto put_values = [&](ValueSpan values) {
    encoder.Put(values.size());
    for (const Value value : values) encoder.Put(value.id());
  };
  encoder.Put(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    encoder.Put(std::tuple(node.op, node.shapes, node.attributes, node.regions.size()));
    put_values(node.operands);
    for (const GraphPtr& region : node.regions) Describe(*region, encoder);
  }
  put_values(graph.parameters());
  put_values(graph.results());
}

// All of a stage but the values of its constants.
Archive Outline(const Graph& stage) {
  archive::Encoder encoder;
  Describe(stage, encoder);
  return std::move(encoder).Finish();
}

// oneDNN cannot store a primitive for the CPU, so each process creates those that it runs.
struct Preparation {
  Routines routines;
  std::once_flag done;
  absl::Status status;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Executable>> LoadExecutable(
    const std::shared_ptr<const SavedFile>& file, const std::string& key,
    const CustomCallResolver& resolve) {
  Plan plan;
  BRAZE_ASSIGN_OR_RETURN(const bool found, file->Get(key, plan));
  if (!found) return nullptr;
  const auto preparation = std::make_shared<Preparation>();
  BRAZE_RETURN_IF_ERROR(BuildRoutines(plan.steps, resolve, preparation->routines));
  plan.guard = [file, preparation, threads = plan.threads] {
    BRAZE_RETURN_IF_ERROR(file->Check());
    std::call_once(preparation->done,
                   [&] { preparation->status = PrepareRoutines(preparation->routines, threads); });
    return preparation->status;
  };
  return std::make_shared<const Executable>(std::move(plan));
}

std::string KeyOfInputs(absl::Span<const Shape> shapes, bool donating) {
  return "inputs" + Encode(shapes, donating).bytes;
}

std::string KeyOfStage(const Graph& stage) {
  // Larger constants are the model's own weights, which need only be told from each other.
  constexpr int64_t kLargestQuoted = 4096;
  Archive key = Outline(stage);
  for (const Tensor& constant : key.tensors) {
    const std::string_view bytes(reinterpret_cast<const char*>(constant.data()),
                                 constant.shape().bytes());
    key.bytes += Encode(constant.shape(), Checksum(bytes)).bytes;
    if (bytes.size() <= kLargestQuoted) key.bytes += bytes;
  }
  return kStagePrefix + key.bytes;
}

void RecordOptions(const CompileOptions& options, Records& records) {
  records[kOptionsKey] = Encode(options.threads, Fingerprint(options));
}

Archive RecordOf(const Executable& executable) { return Encode(executable.plan()); }

std::string Mismatch(const SavedFile& file, const CompileOptions& options) {
  if (!file.mismatch().empty()) return file.mismatch();
  if (IsInspected(options)) return "it is being inspected";
  int threads = 0;
  std::string fingerprint;
  if (!file.Get(kOptionsKey, threads, fingerprint).value_or(false)) return "it has no machine code";
  if (threads != options.threads) {
    return absl::StrCat("it was compiled for ", threads, threads == 1 ? " thread" : " threads",
                        ", not ", options.threads);
  }
  return fingerprint == Fingerprint(options) ? "" : "it was compiled with other options";
}

absl::StatusOr<std::shared_ptr<const Executable>> LoadForInputs(
    const std::shared_ptr<const SavedFile>& file, absl::Span<const Shape> shapes, bool may_donate,
    const CustomCallResolver& resolve) {
  const bool donating = may_donate && file->HasKeyStartingWith(KeyOfInputs(shapes, true));
  return LoadExecutable(file, KeyOfInputs(shapes, donating), resolve);
}

absl::StatusOr<std::shared_ptr<const Executable>> LoadStage(
    const std::shared_ptr<const SavedFile>& file, const Graph& stage,
    const CustomCallResolver& resolve) {
  // The whole key takes a pass over the weights.
  if (!file->HasKeyStartingWith(kStagePrefix + Outline(stage).bytes)) return nullptr;
  return LoadExecutable(file, KeyOfStage(stage), resolve);
}

std::shared_ptr<const Executable> Guarded(const Executable& executable,
                                          std::shared_ptr<const SavedFile> file) {
  Plan plan = executable.plan();
  plan.guard = [file = std::move(file)] { return file->Check(); };
  return std::make_shared<const Executable>(std::move(plan));
}

}  // namespace braze::saved
