#include "api/shape_cache.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"

namespace braze {
namespace {

// Shapes that share a padded executable cost a few kilobytes each, so more of them are kept.
constexpr size_t kShapesPerExecutable = 8;

const Shape& ShapeOf(const Shape& shape) { return shape; }
void ShapeOf(Shape&&) = delete;
const Shape& ShapeOf(const Tensor& tensor) { return tensor.shape(); }

template <typename Array>
size_t HashShapes(absl::Span<const Array> arrays) {
  size_t hash = 0;
  for (const Array& array : arrays) hash = absl::HashOf(hash, ShapeOf(array));
  return hash;
}

}  // namespace

template <typename Array>
std::shared_ptr<ShapeCache::Entry> ShapeCache::Touch(absl::Span<const Array> arrays) {
  const auto matches = [&](const std::shared_ptr<Entry>& entry) {
    return std::ranges::equal(entry->shapes, arrays, [](const Shape& own, const Array& given) {
      return own == ShapeOf(given);
    });
  };
  if (!entries_.empty() && matches(entries_.front())) return entries_.front();
  const auto found = by_hash_.find(HashShapes(arrays));
  if (found == by_hash_.end() || !matches(*found->second)) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return entries_.front();
}

std::shared_ptr<ShapeCache::Entry> ShapeCache::Insert(absl::Span<const Shape> shapes,
                                                      Entries& dropped) {
  auto entry = std::make_shared<Entry>();
  entry->shapes.assign(shapes.begin(), shapes.end());
  entry->hash = HashShapes(shapes);
  Drop(entry->hash, dropped);
  by_hash_[entry->hash] = entries_.insert(entries_.begin(), entry);
  return entry;
}

void ShapeCache::Drop(size_t hash, Entries& dropped) {
  const auto found = by_hash_.extract(hash);
  if (found.empty()) return;
  Entry& entry = **found.mapped();
  entry.listed = false;
  if (entry.ready && --users_[entry.code()] == 0) users_.erase(entry.code());
  dropped.splice(dropped.end(), entries_, found.mapped());
}

// Evicting only now lets the new executable take over the packed weights of the old one, and a
// failure, which may not recur, displaces nothing.
void ShapeCache::Finish(Entry& entry, Made made, Entries& dropped) {
  entry.made = std::move(made);
  entry.ready = true;
  if (!entry.listed) return;
  ++users_[entry.code()];
  const absl::Status& status = entry.made.executable.status();
  if (!status.ok() && !absl::IsFailedPrecondition(status)) Drop(entry.hash, dropped);
  while (!users_.empty() &&
         (users_.size() > capacity_ || (entries_.size() - 1) / kShapesPerExecutable >= capacity_)) {
    Drop(entries_.back()->hash, dropped);
  }
}

ShapeCache::Outcome ShapeCache::Get(absl::Span<const Shape> shapes, bool exact,
                                    absl::FunctionRef<Made()> make) {
  // Another caller's entry may turn out to be padded.
  for (Entries dropped;;) {
    std::unique_lock lock(mutex_);
    std::shared_ptr<Entry> entry = Touch(shapes);
    if (entry == nullptr || (exact && entry->made.padded != nullptr))
      entry = Insert(shapes, dropped);
    entry->asked_for = true;
    if (entry->ready) return entry->made.executable;
    lock.unlock();
    std::call_once(entry->once, [&] {
      Made made = make();
      const std::scoped_lock relock(mutex_);
      Finish(*entry, std::move(made), dropped);
    });
    if (!exact || entry->made.padded == nullptr) return entry->made.executable;
  }
}

std::optional<ShapeCache::Outcome> ShapeCache::Find(absl::Span<const Tensor> arguments) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Entry> entry = Touch(arguments);
  if (entry == nullptr || !entry->ready) return std::nullopt;
  entry->asked_for = true;
  return entry->made.executable;
}

void ShapeCache::Add(absl::Span<const Shape> shapes, Made made) {
  Entries dropped;
  const std::scoped_lock lock(mutex_);
  if (Touch(shapes) == nullptr) Finish(*Insert(shapes, dropped), std::move(made), dropped);
}

std::vector<std::vector<Shape>> ShapeCache::List() {
  std::vector<std::vector<Shape>> all;
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<Entry>& entry : entries_) {
    if (entry->asked_for) all.push_back(entry->shapes);
  }
  std::ranges::reverse(all);
  return all;
}

}  // namespace braze
