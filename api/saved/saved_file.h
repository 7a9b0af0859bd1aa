// What a .braze file holds: a portable program that every later release can compile, and records
// that serve only the build and the kind of processor that made them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/file.h"
#include "api/saved/container.h"
#include "compiler/options.h"
#include "runtime/archive.h"
#include "runtime/mapped_file.h"
#include "runtime/tensor.h"

namespace braze::saved {

// A model as the user gave it, in any format that Braze imports.
struct Source {
  SharedBytes file;
  // Stands for the file in messages.
  std::string name;
  // ONNX alone has these: its external data by location, and the initializers that are inputs.
  std::map<std::string, SharedBytes> external;
  std::vector<std::string> overridden;
  // For the first parameters, where the file cannot spell their names.
  std::vector<std::string> parameter_names;
};

struct Portable {
  Source source;
  // By position among the model's parameters.
  std::map<int, Tensor> frozen;
  Precision precision = Precision::kExact;
  uint64_t seed = 0;
  std::vector<std::string> disabled_passes;
  // Each set of input shapes that it was compiled for.
  std::vector<std::vector<Shape>> shapes;
  // For whoever wrote the file.
  std::map<std::string, std::string> notes;
};

using Records = std::map<std::string, Archive>;

// The build and the processor, as far as they matter to machine code.
const std::string& Target();

absl::Status Write(const Portable& portable, const Records& records, ByteSink sink);

// Any number of threads may use it at once. Its errors name the file.
class SavedFile {
 public:
  // See Container::Open.
  static absl::StatusOr<std::shared_ptr<const SavedFile>> Open(SharedBytes content,
                                                               std::string name,
                                                               File mapped = {nullptr, nullptr});

  const std::string& name() const { return name_; }
  // Its bytes and tensors lie in the file, and may be read once Check() has passed.
  const Portable& portable() const { return portable_; }
  // Why there are no records for this process, or "".
  const std::string& mismatch() const { return mismatch_; }

  bool HasKeyStartingWith(const std::string& prefix) const;
  // False if there is no such record.
  template <typename... Ts>
  absl::StatusOr<bool> Get(const std::string& key, Ts&... values) const {
    if (!records_.contains(key)) return false;
    const absl::StatusOr<Archive> record = Link(records_.at(key));
    if (record.ok() && Decode(*record, values...)) return true;
    return Named(record.ok() ? Damaged("a record is malformed") : record.status());
  }

  // See Container::Check.
  absl::Status Check() const { return Named(container_->Check()); }

 private:
  SavedFile() = default;

  absl::Status ReadIndex();
  absl::StatusOr<Archive> Link(const std::string& record) const;
  absl::Status Named(const absl::Status& status) const;

  std::string name_;
  std::unique_ptr<const Container> container_;
  Portable portable_;
  std::string mismatch_;
  std::map<std::string, std::string> records_;
};

}  // namespace braze::saved
