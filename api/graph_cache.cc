#include "api/graph_cache.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/queries.h"

namespace braze {

std::shared_ptr<GraphCache::Entry> GraphCache::Touch(const Module& module, uint64_t family) {
  std::list<std::shared_ptr<Entry>>& entries = families_[family];
  const auto found = std::ranges::find_if(entries, [&](const auto& entry) {
    return entry->module.donations == module.donations &&
           SameStructure(*entry->module.entry, *module.entry);
  });
  if (found == entries.end()) return nullptr;
  entries.splice(entries.begin(), entries, found);
  return entries.front();
}

std::shared_ptr<const Executable> GraphCache::Find(const Module& module, uint64_t family) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Entry> entry = Touch(module, family);
  return entry != nullptr && entry->ready ? entry->executable.value_or(nullptr) : nullptr;
}

absl::StatusOr<std::shared_ptr<const Executable>> GraphCache::Get(const Module& module,
                                                                  uint64_t family,
                                                                  Compiler compile) {
  std::unique_lock lock(mutex_);
  std::list<std::shared_ptr<Entry>>& entries = families_[family];
  if (Touch(module, family) == nullptr)
    entries.emplace_front(std::make_shared<Entry>())->module = module;
  const std::shared_ptr<Entry> entry = entries.front();
  lock.unlock();
  std::call_once(entry->compiled, [&] {
    entry->executable = compile(module);
    // An entry is freed outside the lock.
    std::list<std::shared_ptr<Entry>> evicted;
    const std::scoped_lock relock(mutex_);
    entry->ready = true;
    if (!entry->executable.ok()) entries.remove(entry);
    while (entries.size() > capacity_) evicted.splice(evicted.end(), entries, --entries.end());
  });
  return entry->executable;
}

std::vector<std::pair<GraphPtr, std::shared_ptr<const Executable>>> GraphCache::List(
    uint64_t but_family) {
  std::vector<std::pair<GraphPtr, std::shared_ptr<const Executable>>> all;
  const std::scoped_lock lock(mutex_);
  for (const auto& [family, entries] : families_) {
    for (const auto& entry : entries) {
      if (entry->ready && family != but_family)
        all.emplace_back(entry->module.entry, *entry->executable);
    }
  }
  return all;
}

}  // namespace braze
