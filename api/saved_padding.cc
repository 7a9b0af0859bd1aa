#include "api/saved_padding.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/saved/saved_code.h"
#include "runtime/status.h"

namespace braze {
namespace {

std::string KeyOfCall(absl::Span<const Shape> shapes) { return "call" + Encode(shapes).bytes; }

std::string KeyOfPadded(size_t index) { return absl::StrCat("padded", index); }

}  // namespace

void PaddingRecorder::Record(const Padding& padding, saved::Records& records) {
  const auto [entry, is_new] = indices_.try_emplace(padding.padded, indices_.size());
  if (is_new) records[KeyOfPadded(entry->second)] = saved::RecordOf(*padding.padded);
  records[KeyOfCall(padding.parameters)] = Encode(entry->second, padding.results, padding.numbers);
}

absl::StatusOr<std::shared_ptr<const Executable>> PaddingLoader::Load(
    const std::shared_ptr<const saved::SavedFile>& file, absl::Span<const Shape> shapes,
    const CustomCallResolver& resolve) {
  Padding padding{.parameters = {shapes.begin(), shapes.end()}};
  size_t index = 0;
  BRAZE_ASSIGN_OR_RETURN(const bool found,
                         file->Get(KeyOfCall(shapes), index, padding.results, padding.numbers));
  if (!found) return nullptr;
  const std::scoped_lock lock(mutex_);
  padding.padded = loaded_[index].lock();
  if (padding.padded == nullptr) {
    BRAZE_ASSIGN_OR_RETURN(padding.padded,
                           saved::LoadExecutable(file, KeyOfPadded(index), resolve));
    if (padding.padded == nullptr) return nullptr;
    loaded_[index] = padding.padded;
  }
  return MakePaddedCall(std::move(padding));
}

}  // namespace braze
