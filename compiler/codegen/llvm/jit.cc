#include "compiler/codegen/llvm/jit.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/codegen/llvm/loader.h"
#include "compiler/codegen/llvm/object_code.h"
#include "runtime/status.h"

namespace braze::codegen {
namespace {

// Recently compiled kernels, in two generations: when the young one is full it replaces the old.
class KernelCache {
 public:
  static KernelCache& Get() {
    static auto* cache = new KernelCache;
    return *cache;
  }

  std::shared_ptr<const MachineCode> Find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    if (const auto found = young_.find(key); found != young_.end()) return found->second;
    const auto found = old_.find(key);
    return found == old_.end() ? nullptr : found->second;
  }

  void Insert(const std::string& key, std::shared_ptr<const MachineCode> code) {
    constexpr int64_t kGenerationBytes = 8 << 20;
    constexpr int64_t kPage = 4096;
    const std::lock_guard lock(mutex_);
    if ((young_bytes_ += std::ssize(key) + kPage) > kGenerationBytes) {
      old_ = std::exchange(young_, {});
      young_bytes_ = 0;
    }
    young_[key] = std::move(code);
  }

 private:
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<const MachineCode>> young_, old_;
  int64_t young_bytes_ = 0;
};

}  // namespace

Jit::Jit(Isa isa, std::string dump_directory)
    : isa_(isa), dump_directory_(std::move(dump_directory)) {}

std::shared_ptr<const MachineCode> Jit::Add(lir::Function function) {
  std::string key = absl::StrCat(Name(isa_), lir::Fingerprint(function));
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const MachineCode>& code = by_key_[key];
  if (code == nullptr) code = KernelCache::Get().Find(key);
  if (code == nullptr) {
    kernels_.push_back({std::move(key), std::move(function), std::make_shared<MachineCode>()});
    code = kernels_.back().code;
  }
  return code;
}

int64_t Jit::FormBatches(int threads) {
  // Setting LLVM up for a function costs about as much as compiling this many instructions.
  constexpr size_t kOverhead = 20;
  constexpr size_t kBatchesPerThread = 3;
  const auto size = [](const Kernel& kernel) { return kernel.function.instructions.size(); };
  std::ranges::stable_sort(kernels_, std::greater(), size);
  batches_.assign(std::min(kernels_.size(), threads * kBatchesPerThread), {});
  std::vector<size_t> loads(batches_.size());
  for (const Kernel& kernel : kernels_) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += size(kernel) + kOverhead;
    batches_[lightest - loads.begin()].push_back(&kernel);
  }
  return std::ssize(batches_);
}

absl::Status Jit::CompileBatch(int64_t batch) {
  std::vector<NamedFunction> functions;
  for (const Kernel* kernel : batches_[batch]) {
    functions.push_back({absl::StrCat("kernel", kernel - kernels_.data()), &kernel->function});
  }
  const std::string dump_stem =
      dump_directory_.empty() ? "" : absl::StrCat(dump_directory_, "/kernels", batch);
  BRAZE_ASSIGN_OR_RETURN(std::string object, CompileToObject(functions, isa_, dump_stem));
  BRAZE_ASSIGN_OR_RETURN(const auto loaded, LoadObject(std::move(object)));
  for (size_t i = 0; i < functions.size(); ++i) {
    const Kernel& kernel = *batches_[batch][i];
    *kernel.code = {loaded->entries.at(functions[i].name), loaded};
    KernelCache::Get().Insert(kernel.key, kernel.code);
  }
  return absl::OkStatus();
}

}  // namespace braze::codegen
