#include "compiler/import/onnx/tensors.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "compiler/import/onnx/fields.h"
#include "compiler/import/onnx/refusal.h"
#include "runtime/element_bits.h"

namespace braze::onnx {
namespace {

using enum ElementType;

// Smaller tensors are copied, which aligns them.
constexpr int64_t kSmallestShared = 16384;

// Whether several elements share a byte in a file.
bool IsPacked(ElementType type) { return type != kPred && BitWidth(type) < 8; }

int64_t StoredBytes(const Shape& shape) {
  return IsPacked(shape.type) ? CeilDiv(shape.size() * BitWidth(shape.type), 8) : shape.bytes();
}

// The elements are one stream of bits, lowest first.
Tensor Unpack(const Shape& shape, std::string_view packed) {
  Tensor tensor = Checked(Tensor::Allocate(shape));
  const int width = BitWidth(shape.type);
  const char* next = packed.data();
  uint32_t bits = 0;
  int held = 0;
  for (uint8_t& element : tensor.elements<uint8_t>()) {
    if (held < width) {
      bits |= uint32_t{static_cast<uint8_t>(*next++)} << held;
      held += 8;
    }
    element = bits & ((1 << width) - 1);
    bits >>= width;
    held -= width;
  }
  return tensor;
}

Tensor FromBytes(const Shape& shape, const SharedBytes& stored) {
  const std::string_view bytes = stored.bytes;
  Require(std::ssize(bytes) == StoredBytes(shape), shape, " takes ", StoredBytes(shape),
          " bytes, but the file has ", bytes.size());
  if (IsPacked(shape.type)) {
    Tensor tensor = Unpack(shape, bytes);
    ReleaseMappedPages(reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes));
    return tensor;
  }
  if (shape.bytes() >= kSmallestShared && shape.type != kPred) {
    return {shape, stored.AsConstant()};
  }
  Tensor tensor = Checked(Tensor::CopyOf(shape, bytes.data()));
  if (shape.type == kPred) {
    for (uint8_t& element : tensor.elements<uint8_t>()) element = element != 0 ? 1 : 0;
  }
  return tensor;
}

// The field that lists numbers of a type, and their width there; 0 stands for varints.
std::pair<int, int> NumbersField(ElementType type) {
  switch (RealType(type)) {
    case kF32: return {field::tensor::kFloats, 4};
    case kF64: return {field::tensor::kDoubles, 8};
    case kS64: return {field::tensor::kInt64s, 0};
    case kU32:
    case kU64: return {field::tensor::kUint64s, 0};
    default: return {field::tensor::kInt32s, 0};
  }
}

Tensor FromNumbers(const Shape& shape, const Message& tensor, const SharedBytes& file) {
  const auto [number, width] = NumbersField(shape.type);
  if (width != 0 && std::ssize(tensor.String(number)) == shape.bytes()) {
    return FromBytes(shape, {tensor.String(number), file.owner});
  }
  std::string bytes;
  const int element_bytes = ByteWidth(RealType(shape.type));
  // A number holds several elements where they divide a byte.
  const bool one_each = 8 % BitWidth(shape.type) != 0 && IsPacked(shape.type);
  tensor.ForEachNumber(number, width, [&](uint64_t bits) {
    if (one_each) bits &= (1 << BitWidth(shape.type)) - 1;
    bytes.append(reinterpret_cast<const char*>(&bits), element_bytes);
  });
  return FromBytes(one_each ? shape.WithType(kU8) : shape, Checked(SharedBytes::CopyOf(bytes)))
      .Reinterpret(shape);
}

}  // namespace

ElementType TypeFromCode(int64_t code) {
  constexpr int64_t kString = 8;
  constexpr ElementType kTypes[] = {
      kToken,      kF32, kU8,  kS8,       kU16,       kS16,  kS32,  kS64,      kToken,      kPred,
      kF16,        kF64, kU32, kU64,      kC64,       kC128, kBF16, kF8E4M3FN, kF8E4M3FNUZ, kF8E5M2,
      kF8E5M2FNUZ, kU4,  kS4,  kF4E2M1FN, kF8E8M0FNU, kU2,   kS2,   kF6E2M3FN, kF6E3M2FN};
  RequireSupported(code != kString, "the type string");
  Require(code > 0 && code < std::ssize(kTypes), "there is no element type number ", code);
  return kTypes[code];
}

Tensor Zeros(Shape shape) {
  Tensor tensor = Checked(Tensor::Allocate(std::move(shape)));
  std::memset(tensor.data(), 0, tensor.shape().bytes());
  return tensor;
}

Tensor IntTensor(DimSpan values) {
  return Checked(Tensor::CopyOf({kS64, {std::ssize(values)}}, values.data()));
}

Tensor FloatTensor(ElementType type, absl::Span<const double> values) {
  Require(IsFloat(type), "needs a float type, not ", type);
  Tensor tensor = Checked(Tensor::Allocate({type, {std::ssize(values)}}));
  for (int64_t i = 0; i < std::ssize(values); ++i) tensor.set_bits(i, EncodeFloat(type, values[i]));
  return tensor;
}

Dims ToInts(const Tensor& tensor) {
  Dims ints(tensor.shape().size());
  for (int64_t i = 0; i < std::ssize(ints); ++i) {
    if (IsFloat(RealType(tensor.type()))) {
      Require(std::abs(tensor.number(i)) < 0x1p63, tensor.number(i), " is not an integer");
      ints[i] = static_cast<int64_t>(tensor.number(i));
    } else {
      ints[i] = DecodeInteger(tensor.type(), tensor.bits(i));
    }
  }
  return ints;
}

Tensor TensorReader::Read(const Message& tensor) {
  Tensor& known = read_[tensor.bytes().data()];
  if (!known.has_storage()) {
    const std::string place = absl::StrCat("tensor '", tensor.String(field::tensor::kName), "'");
    known = Within(place, [&] { return Decode(tensor); });
    known.storage()->set_stability(Storage::Stability::kConstant);
  }
  return known;
}

Tensor TensorReader::Decode(const Message& tensor) {
  const Shape shape{TypeFromCode(tensor.Int(field::tensor::kType)),
                    tensor.Ints(field::tensor::kDims)};
  Check(shape.Validate());
  if (tensor.Int(field::tensor::kLocation) != 0) {
    return FromBytes(shape, ExternalBytes(tensor, StoredBytes(shape)));
  }
  if (!tensor.Has(field::tensor::kRaw)) return FromNumbers(shape, tensor, model_);
  return FromBytes(shape, {tensor.String(field::tensor::kRaw), model_.owner});
}

Tensor TensorReader::ReadSparse(const Message& sparse) {
  constexpr int64_t kMostBytes = int64_t{1} << 32;
  const Tensor values = Read(sparse.Child(field::sparse::kValues));
  const Dims indices = ToInts(Read(sparse.Child(field::sparse::kIndices)));
  const Shape shape{values.type(), sparse.Ints(field::sparse::kDims)};
  Check(shape.Validate());
  RequireSupported(shape.bytes() <= kMostBytes, "a sparse tensor of more than 4 GB");
  const int64_t count = values.shape().size();
  const Dims extents = std::ssize(indices) == count ? Dims{shape.size()} : shape.dims;
  Require(indices.size() == count * extents.size(),
          "a sparse tensor needs an index for each value");
  Tensor dense = Zeros(shape);
  const int width = ByteWidth(shape.type);
  const int64_t* index = indices.data();
  for (int64_t i = 0; i < count; ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      Require(*index >= 0 && *index < extent, "a sparse tensor has an index outside ", shape);
      position = position * extent + *index++;
    }
    std::memcpy(dense.data() + position * width, values.data() + i * width, width);
  }
  dense.storage()->set_stability(Storage::Stability::kConstant);
  return dense;
}

SharedBytes TensorReader::ExternalBytes(const Message& tensor, int64_t expected) {
  std::string_view location;
  uint64_t offset = 0;
  uint64_t length = expected;
  for (const Message& entry : tensor.Children(field::tensor::kExternalData)) {
    const std::string_view key = entry.String(field::entry::kKey);
    const std::string_view value = entry.String(field::entry::kValue);
    if (key == "location") location = value;
    if (key != "offset" && key != "length") continue;
    Require(absl::SimpleAtoi(value, key == "offset" ? &offset : &length), "its ", key, " is '",
            value, "', which is not a count of bytes");
  }
  SharedBytes& file = files_[std::string(location)];
  if (file.owner == nullptr) {
    file = Within(absl::StrCat("external data '", location, "'"), [&] { return Open(location); });
  }
  Require(offset <= file.bytes.size() && length <= file.bytes.size() - offset, "it needs ", length,
          " bytes from offset ", offset, ", but '", location, "' has only ", file.bytes.size());
  return {file.bytes.substr(offset, length), file.owner};
}

SharedBytes TensorReader::Open(std::string_view location) const {
  namespace fs = std::filesystem;
  Require(path_.has_value(), "a model that has external data must be loaded by its path");
  const auto resolve = [](const fs::path& path) {
    std::error_code error;
    fs::path resolved = fs::canonical(path, error);
    if (error) Refuse(absl::ErrnoToStatus(error.value(), path.string()));
    return resolved;
  };
  const auto is_inside = [](const fs::path& relative) {
    return !relative.empty() && relative.is_relative() && *relative.begin() != "..";
  };
  constexpr std::string_view kOutside = "it must be inside the model's folder";
  Require(is_inside(fs::path(location).lexically_normal()), kOutside);
  const fs::path folder = resolve(path_->has_parent_path() ? path_->parent_path() : ".");
  const fs::path path = resolve(folder / location);
  // A download cache links the model and its data to two files in one other folder.
  Require(is_inside(path.lexically_relative(folder)) ||
              path.parent_path() == resolve(*path_).parent_path(),
          kOutside);
  std::error_code error;
  Require(fs::is_regular_file(path, error), "it is not a regular file");
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
  if (descriptor < 0) Refuse(absl::ErrnoToStatus(errno, path.string()));
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  return Checked(SharedBytes::CopyOfFile(descriptor));
}

}  // namespace braze::onnx
