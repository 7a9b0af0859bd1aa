// ONNX's element types, and the ways in which a file stores a tensor.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/import/onnx/message.h"
#include "runtime/mapped_file.h"
#include "runtime/tensor.h"

namespace braze::onnx {

// For a TensorProto.DataType.
ElementType TypeFromCode(int64_t code);

Tensor Zeros(Shape shape);
Tensor IntTensor(DimSpan values);
Tensor FloatTensor(ElementType type, absl::Span<const double> values);
// The elements of a real tensor.
Dims ToInts(const Tensor& tensor);

// Gives constants. Large ones share the bytes of the file that holds them.
class TensorReader {
 public:
  // External data comes from `files`, by location, or else from inside the folder of `path`, if the
  // model has one.
  TensorReader(SharedBytes model, std::optional<std::filesystem::path> path,
               std::map<std::string, SharedBytes> files)
      : model_(std::move(model)), path_(std::move(path)), files_(std::move(files)) {}

  // With those that it has opened.
  const std::map<std::string, SharedBytes>& files() const { return files_; }

  Tensor Read(const Message& tensor);
  Tensor ReadSparse(const Message& sparse);

 private:
  Tensor Decode(const Message& tensor);
  SharedBytes ExternalBytes(const Message& tensor, int64_t expected);
  SharedBytes Open(std::string_view location) const;

  SharedBytes model_;
  std::optional<std::filesystem::path> path_;
  std::map<std::string, SharedBytes> files_;
  // By the address of the message, since each call of a function reads its body again.
  absl::flat_hash_map<const char*, Tensor> read_;
};

}  // namespace braze::onnx
