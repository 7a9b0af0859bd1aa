// A model as it was loaded, before any input shape is known.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "api/saved/saved_file.h"
#include "compiler/ir/graph.h"
#include "runtime/shape.h"

namespace braze {

namespace onnx {
struct ModelDef;
}  // namespace onnx

// What a model asks of one input, or says of one result.
struct ModelParameter {
  // An extent that the input chooses.
  static constexpr int64_t kAnyExtent = -1;

  std::string name;
  ElementType type = ElementType::kF32;
  Dims dims;
  // ONNX alone has these: a name or "" for each extent, and no `dims` where even the rank is open.
  std::vector<std::string> dim_names;
  bool any_rank = false;

  bool is_static() const { return !any_rank && !Contains(dims, kAnyExtent); }
  bool Accepts(const Shape& shape) const;
  // "f32[?,64]" or "s64[batch,128]".
  std::string ToString() const;
};

// What an ONNX file says besides its computation and its parameters.
struct ModelDescription {
  // As declared, which need not be what a run gives.
  std::vector<ModelParameter> results;
  // Inputs that have an initializer. They are constants, unless Model::Override names them.
  std::vector<ModelParameter> overridable;
  // "producer_name", "producer_version", "domain", "model_version", "doc_string", "graph.name" and
  // "graph.doc_string"; and the model's own metadata_props.
  std::map<std::string, std::string> header, properties;
};

// Immutable and cheap to copy. Any number of threads may import it at once.
class Model {
 public:
  // The format is told by content: HLO text, StableHLO text or bytecode, ONNX, or a saved model.
  static absl::StatusOr<Model> Load(const std::string& path);
  // Keeps no reference to `bytes`. `name` stands for the file in error messages.
  static absl::StatusOr<Model> Parse(std::string_view bytes, std::string_view name = "<model>");
  // Any format but a saved model. ONNX's external data may lie beside `path`.
  static absl::StatusOr<Model> FromSource(saved::Source source,
                                          const std::optional<std::string>& path = {});
  explicit Model(Module module);

  const std::vector<ModelParameter>& parameters() const { return parameters_; }
  // Empty for other formats than ONNX.
  const ModelDescription& Describe() const { return *description_; }
  // The same model, with these overridable inputs among its parameters.
  absl::StatusOr<Model> Override(std::vector<std::string> names) const;

  // The error names the parameter, what it takes and what it was given.
  absl::Status Check(int position, const Shape& shape) const;

  // The program for inputs of these shapes, one for each parameter. The error is
  // FailedPrecondition if shapes inside it depend on data; a Program then runs it in stages.
  absl::StatusOr<Module> Import(absl::Span<const Shape> shapes) const;

  // Adds to an error, if inputs of these shapes give one named extent two values. That alone is no
  // error, since exporters reuse names freely.
  absl::Status Explain(absl::Status error, absl::Span<const Shape> shapes) const;

  // Null for other formats.
  std::shared_ptr<const onnx::ModelDef> onnx() const;
  // Null if the model was built in memory.
  const std::shared_ptr<const saved::Source>& source() const { return source_; }
  // The .braze file that it came from, or null. Its source is parsed only once that is needed.
  const std::shared_ptr<const saved::SavedFile>& file() const { return file_; }
  // Whether that file, if there is one, is intact.
  absl::Status CheckFile() const { return file_ != nullptr ? file_->Check() : absl::OkStatus(); }
  // What lets a saved model be loaded without parsing its source.
  void RecordSignature(saved::Records& records) const;

 private:
  // What a front end provides. It is only given shapes that the parameters accept.
  using Importer = std::function<absl::StatusOr<Module>(absl::Span<const Shape>)>;

  Model(std::vector<ModelParameter> parameters, Importer importer)
      : parameters_(std::move(parameters)), importer_(std::move(importer)) {}

  struct Deferred;

  static absl::StatusOr<Model> FromOnnx(saved::Source& source,
                                        const std::optional<std::string>& path);
  static absl::StatusOr<Model> FromProgram(std::string_view bytes, std::string_view name);
  static absl::StatusOr<Model> FromSaved(SharedBytes content, const std::string& name, File mapped);
  // The model of a saved one's source.
  absl::StatusOr<const Model*> Parsed() const;
  // Whether a saved model's weights and input shapes are those of its parameters.
  bool FitsItsFile() const;

  std::vector<ModelParameter> parameters_;
  Importer importer_;
  std::shared_ptr<const ModelDescription> description_ = std::make_shared<ModelDescription>();
  std::shared_ptr<const saved::Source> source_;
  std::shared_ptr<const onnx::ModelDef> onnx_;
  std::shared_ptr<const saved::SavedFile> file_;
  std::shared_ptr<Deferred> deferred_;
};

}  // namespace braze
