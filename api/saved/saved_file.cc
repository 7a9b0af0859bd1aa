#include "api/saved/saved_file.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "api/saved/build_id.h"
#include "api/version.h"
#include "compiler/codegen/llvm/loader.h"
#include "compiler/import/stablehlo/import.h"
#include "runtime/cpu.h"
#include "runtime/onednn/library.h"
#include "runtime/status.h"

namespace braze::saved {
namespace {

// These three structs are the index of version 1, field for field. Changing one makes a new
// version.

struct StoredShape {
  std::string type;
  std::vector<int64_t> dims;
};

struct StoredArray {
  StoredShape shape;
  Extent data;
};

struct Index {
  std::string release;
  std::string source_name;
  Extent source;
  std::map<std::string, Extent> external;
  std::vector<std::string> overridden;
  std::vector<std::string> parameter_names;
  std::map<int, StoredArray> frozen;
  std::string precision;
  uint64_t seed = 0;
  std::vector<std::string> disabled_passes;
  std::vector<std::vector<StoredShape>> shapes;
  std::map<std::string, std::string> notes;
  std::string build;
  std::string processor;
  std::map<std::string, std::string> records;
};

// An Archive, with its tensors in the data and its code in object files.
struct StoredRecord {
  std::string bytes;
  std::vector<StoredArray> tensors;
  std::vector<std::string> objects;
  // An object and a symbol in it.
  std::vector<std::pair<size_t, std::string>> code;
};

// oneDNN's instruction set decides which primitives are fast and exact, and the cache their tiles.
const std::string& Processor() {
  static const auto* processor = new std::string(
      absl::StrCat(Name(HostIsa()), ", ", L2CacheBytes() >> 10, " KB of L2, oneDNN ",
                   OneDnnVersion(), " at level ", absl::Hex(OneDnnIsa())));
  return *processor;
}

std::vector<int> ReleaseNumbers(std::string_view release) {
  std::vector<int> numbers;
  for (const std::string_view part : absl::StrSplit(release, '.')) {
    if (int number = 0; absl::SimpleAtoi(part, &number)) numbers.push_back(number);
  }
  return numbers;
}

StoredShape Store(const Shape& shape) {
  return {std::string(Name(shape.type)), {shape.dims.begin(), shape.dims.end()}};
}

absl::StatusOr<Shape> Restore(const StoredShape& stored) {
  const std::optional<ElementType> type = ParseElementType(stored.type);
  Shape shape{type.value_or(ElementType::kF32), {stored.dims.begin(), stored.dims.end()}};
  if (!type || !shape.Validate().ok()) return Damaged("a shape is not valid");
  return shape;
}

absl::StatusOr<Tensor> Restore(const StoredArray& stored, const Container& container) {
  BRAZE_ASSIGN_OR_RETURN(Shape shape, Restore(stored.shape));
  BRAZE_ASSIGN_OR_RETURN(const SharedBytes data, container.At(stored.data));
  if (std::ssize(data.bytes) != shape.bytes()) return Damaged("an array has the wrong size");
  return Tensor(std::move(shape), data.AsConstant());
}

// Puts what a file holds into its data.
class Storer {
 public:
  Storer(ContainerWriter& writer, std::string_view source)
      : writer_(writer),
        source_(source),
        search_budget_(IsMlirBytecode(source) ? kSearchPasses * std::ssize(source) : 0) {}

  StoredArray Array(const Tensor& tensor) {
    const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()),
                                 tensor.shape().bytes());
    auto [entry, is_new] = extents_.try_emplace({bytes.data(), bytes.size()});
    if (is_new) entry->second = writer_.Add(FindInSource(bytes));
    return {Store(tensor.shape()), entry->second};
  }

  std::string Record(const Archive& archive) {
    StoredRecord record{archive.bytes};
    for (const Tensor& tensor : archive.tensors) record.tensors.push_back(Array(tensor));
    absl::flat_hash_map<const codegen::LoadedObject*, size_t> objects;
    for (const auto& code : archive.code) {
      const auto [object, is_new] = objects.try_emplace(code->object.get(), objects.size());
      if (is_new) record.objects.push_back(code->object->file);
      const auto symbol = std::ranges::find(code->object->entries, code->entry,
                                            [](const auto& entry) { return entry.second; });
      record.code.emplace_back(object->second, symbol->first);
    }
    return Encode(record).bytes;
  }

 private:
  static constexpr int64_t kSmallestSought = 16384;
  static constexpr int64_t kSearchPasses = 16;

  // ONNX's constants point into their file, but those of MLIR's bytecode are copies. They mostly
  // come in the file's order, and the budget keeps the search linear where they do not.
  std::string_view FindInSource(std::string_view bytes) {
    if (std::ssize(bytes) < kSmallestSought) return bytes;
    for (const size_t from : {searched_, size_t{0}}) {
      if (search_budget_ <= 0) break;
      const std::string_view rest = source_.substr(from);
      const auto* found =
          static_cast<const char*>(memmem(rest.data(), rest.size(), bytes.data(), bytes.size()));
      search_budget_ -= found != nullptr ? found - rest.data() : std::ssize(rest);
      if (found == nullptr) continue;
      searched_ = found - source_.data() + bytes.size();
      return {found, bytes.size()};
    }
    return bytes;
  }

  ContainerWriter& writer_;
  std::string_view source_;
  int64_t search_budget_;
  size_t searched_ = 0;
  absl::flat_hash_map<std::pair<const void*, size_t>, Extent> extents_;
};

}  // namespace

const std::string& Target() {
  static const auto* target = new std::string(absl::StrCat("build ", kBuildId, ", ", Processor()));
  return *target;
}

absl::Status Write(const Portable& portable, const Records& records, ByteSink sink) {
  const auto& [source, frozen, precision, seed, disabled_passes, shapes, notes] = portable;
  ContainerWriter writer;
  Index index{.release = kVersion,
              .source_name = source.name,
              .source = writer.Add(source.file.bytes),
              .overridden = source.overridden,
              .parameter_names = source.parameter_names,
              .precision = precision == Precision::kBf16 ? "bf16" : "exact",
              .seed = seed,
              .disabled_passes = disabled_passes,
              .notes = notes,
              .build = kBuildId,
              .processor = Processor()};
  for (const auto& [location, file] : source.external) {
    index.external[location] = writer.Add(file.bytes);
  }
  for (const std::vector<Shape>& inputs : shapes) {
    std::ranges::transform(inputs, std::back_inserter(index.shapes.emplace_back()), Store);
  }
  for (const auto& [position, weight] : frozen) {
    // These must be aligned, so they are not sought in the source.
    index.frozen[position] = Storer(writer, "").Array(weight);
  }
  Storer storer(writer, source.file.bytes);
  for (const auto& [key, archive] : records) index.records[key] = storer.Record(archive);
  return writer.Write(Encode(index).bytes, sink);
}

absl::StatusOr<std::shared_ptr<const SavedFile>> SavedFile::Open(SharedBytes content,
                                                                 std::string name, File mapped) {
  auto container = Container::Open(std::move(content), std::move(mapped));
  if (!container.ok()) return At(name, container.status());
  std::shared_ptr<SavedFile> file(new SavedFile);
  file->name_ = std::move(name);
  file->container_ = *std::move(container);
  BRAZE_RETURN_IF_ERROR(file->Named(file->ReadIndex()));
  return file;
}

absl::Status SavedFile::ReadIndex() {
  Index index;
  const bool decoded = Decode({container_->index()}, index);
  if (ReleaseNumbers(index.release) > ReleaseNumbers(kVersion)) {
    return Unimplemented("the file is from Braze ", index.release,
                         ", a newer release than this one, ", kVersion);
  }
  if (!decoded || (index.precision != "bf16" && index.precision != "exact")) {
    return Damaged("its index is malformed");
  }
  portable_ = {.source = {.name = std::move(index.source_name),
                          .overridden = std::move(index.overridden),
                          .parameter_names = std::move(index.parameter_names)},
               .precision = index.precision == "bf16" ? Precision::kBf16 : Precision::kExact,
               .seed = index.seed,
               .disabled_passes = std::move(index.disabled_passes),
               .notes = std::move(index.notes)};
  BRAZE_ASSIGN_OR_RETURN(portable_.source.file, container_->At(index.source));
  for (const auto& [location, extent] : index.external) {
    BRAZE_ASSIGN_OR_RETURN(portable_.source.external[location], container_->At(extent));
  }
  for (const auto& [position, array] : index.frozen) {
    BRAZE_ASSIGN_OR_RETURN(portable_.frozen[position], Restore(array, *container_));
  }
  for (const std::vector<StoredShape>& inputs : index.shapes) {
    std::vector<Shape>& shapes = portable_.shapes.emplace_back();
    for (const StoredShape& input : inputs) {
      BRAZE_ASSIGN_OR_RETURN(shapes.emplace_back(), Restore(input));
    }
  }

  if (index.build != kBuildId) {
    mismatch_ = absl::StrCat("it was compiled by another build of Braze (", index.release, ")");
  } else if (index.processor != Processor()) {
    mismatch_ = absl::StrCat("it was compiled for another processor (", index.processor, ")");
  } else {
    records_ = std::move(index.records);
  }
  return absl::OkStatus();
}

bool SavedFile::HasKeyStartingWith(const std::string& prefix) const {
  const auto found = records_.lower_bound(prefix);
  return found != records_.end() && found->first.starts_with(prefix);
}

absl::StatusOr<Archive> SavedFile::Link(const std::string& record) const {
  StoredRecord stored;
  if (!Decode({record}, stored)) return Damaged("a record is malformed");
  Archive archive{std::move(stored.bytes)};
  for (const StoredArray& array : stored.tensors) {
    BRAZE_ASSIGN_OR_RETURN(archive.tensors.emplace_back(), Restore(array, *container_));
  }
  std::vector<std::shared_ptr<const codegen::LoadedObject>> objects;
  for (std::string& object : stored.objects) {
    BRAZE_ASSIGN_OR_RETURN(objects.emplace_back(), codegen::LoadObject(std::move(object)));
  }
  for (const auto& [object, symbol] : stored.code) {
    if (object >= objects.size() || !objects[object]->entries.contains(symbol)) {
      return Damaged("a kernel is missing");
    }
    archive.code.push_back(
        std::make_shared<MachineCode>(objects[object]->entries.at(symbol), objects[object]));
  }
  return archive;
}

absl::Status SavedFile::Named(const absl::Status& status) const { return At(name_, status); }

}  // namespace braze::saved
