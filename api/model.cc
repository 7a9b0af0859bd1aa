#include "api/model.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "api/file.h"
#include "compiler/import/hlo/parser.h"
#include "compiler/import/onnx/load.h"
#include "compiler/import/onnx/stage.h"
#include "compiler/import/stablehlo/import.h"
#include "runtime/status.h"

namespace braze {
namespace {

static_assert(ModelParameter::kAnyExtent == kDynamicExtent);

// What follows the byte-order mark, blank space and line comments at the top of a text.
std::string_view SkipPreamble(std::string_view text) {
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  while ((text = absl::StripLeadingAsciiWhitespace(text)).starts_with("//")) {
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
  return text;
}

// MLIR opens with a module or a function, an op in the generic form, an alias or resources.
bool IsMlirText(std::string_view text) {
  constexpr std::string_view kOpenings[] = {"module", "builtin.", "func.", "\"", "#", "!", "{-#"};
  return std::ranges::any_of(kOpenings, [&](auto opening) { return text.starts_with(opening); });
}

bool IsBinary(std::string_view bytes) { return bytes.substr(0, 1024).find('\0') != bytes.npos; }

std::vector<ModelParameter> ParametersOf(const std::vector<onnx::Declaration>& declarations) {
  std::vector<ModelParameter> parameters;
  for (const auto& [name, type, dims, dim_names] : declarations) {
    parameters.push_back(
        {name, type.value_or(ElementType::kF32), dims.value_or(Dims{}), dim_names, !dims});
  }
  return parameters;
}

}  // namespace

bool ModelParameter::Accepts(const Shape& shape) const {
  if (any_rank) return shape.type == type;
  return shape.type == type && std::ranges::equal(dims, shape.dims, [](int64_t own, int64_t given) {
           return own == kAnyExtent || own == given;
         });
}

std::string ModelParameter::ToString() const {
  const auto append = [&](std::string* out, const int64_t& extent) {
    const std::string name = dim_names.empty() ? "" : dim_names[&extent - dims.data()];
    absl::StrAppend(out, extent != kAnyExtent ? absl::StrCat(extent) : name.empty() ? "?" : name);
  };
  return absl::StrCat(type, "[", any_rank ? "..." : absl::StrJoin(dims, ",", append), "]");
}

absl::StatusOr<Model> Model::Load(const std::string& path) {
  BRAZE_ASSIGN_OR_RETURN(File file, OpenForReading(path));
  absl::StatusOr<SharedBytes> content = MapFile(fileno(file.get()));
  if (content.ok() && saved::IsSavedModel(content->bytes)) {
    if (content->is_copy) file.reset();
    return FromSaved(*content, path, std::move(file));
  }
  // The source stays in use, and its file may be written again meanwhile.
  if (content.ok() && !content->is_copy) content = SharedBytes::CopyOfFile(fileno(file.get()));
  if (!content.ok()) return At(path, content.status());
  return FromSource({*content, path}, path);
}

absl::StatusOr<Model> Model::Parse(std::string_view bytes, std::string_view name) {
  BRAZE_ASSIGN_OR_RETURN(SharedBytes copy, SharedBytes::CopyOf(bytes));
  if (saved::IsSavedModel(bytes))
    return FromSaved(std::move(copy), std::string(name), {nullptr, nullptr});
  return FromSource({std::move(copy), std::string(name)});
}

absl::StatusOr<Model> Model::FromSource(saved::Source source,
                                        const std::optional<std::string>& path) {
  const std::string_view bytes = source.file.bytes;
  BRAZE_ASSIGN_OR_RETURN(Model model, onnx::LooksLikeOnnx(bytes) ? FromOnnx(source, path)
                                                                 : FromProgram(bytes, source.name));
  ReleaseMappedPages(reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes));
  for (size_t i = 0; i < std::min(source.parameter_names.size(), model.parameters_.size()); ++i) {
    model.parameters_[i].name = source.parameter_names[i];
  }
  model.source_ = std::make_shared<const saved::Source>(std::move(source));
  return model;
}

absl::StatusOr<Model> Model::FromOnnx(saved::Source& source,
                                      const std::optional<std::string>& path) {
  onnx::Source files{source.file, source.name, path, source.overridden, source.external};
  BRAZE_ASSIGN_OR_RETURN(const auto loaded, onnx::Load(files));
  source.external = std::move(files.external);
  Model model(ParametersOf(loaded->inputs),
              [loaded](auto shapes) { return onnx::ImportWhole(*loaded, shapes); });
  model.onnx_ = loaded;
  model.description_ = std::make_shared<ModelDescription>(
      ParametersOf(loaded->graph.declared_outputs), ParametersOf(loaded->overridable),
      loaded->header, loaded->properties);
  return model;
}

absl::StatusOr<Model> Model::Override(std::vector<std::string> names) const {
  const std::vector<ModelParameter>& overridable = Describe().overridable;
  for (const std::string& name : names) {
    if (std::ranges::count(overridable, name, &ModelParameter::name) != 0) continue;
    return InvalidArgument("the model has no input '", name, "' with an initializer");
  }
  if (names.empty()) return *this;
  saved::Source source = *source_;
  source.overridden.insert(source.overridden.end(), names.begin(), names.end());
  return FromSource(std::move(source));
}

absl::StatusOr<Model> Model::FromProgram(std::string_view bytes, std::string_view name) {
  const std::string_view text = SkipPreamble(bytes);
  if (IsMlirBytecode(bytes) || IsMlirText(text)) {
    BRAZE_ASSIGN_OR_RETURN(StableHloProgram program, StableHloProgram::Parse(bytes, name));
    if (program.may_be_per_device() && !program.is_polymorphic()) {
      BRAZE_ASSIGN_OR_RETURN(Module module, program.Convert());
      return Model(std::move(module));
    }
    std::vector<ModelParameter> parameters;
    for (const auto& [parameter, shape] : program.parameters()) {
      parameters.push_back({parameter, shape.type, shape.dims});
    }
    return Model(std::move(parameters),
                 [program = std::move(program)](auto shapes) { return program.Convert(shapes); });
  }
  if (text.empty()) return InvalidArgument(name, ": the model is empty");
  if (IsBinary(bytes)) {
    return InvalidArgument(name, ": not a model; expected HLO or StableHLO text in UTF-8, ",
                           "StableHLO bytecode, ONNX or a .braze file");
  }
  BRAZE_ASSIGN_OR_RETURN(Module module, ParseHlo(bytes, name));
  return Model(std::move(module));
}

Model::Model(Module module) {
  for (const Value parameter : module.entry->parameters()) {
    const OriginPtr& origin = parameter.node->origin;
    const bool named = origin != nullptr && !origin->name.empty();
    parameters_.push_back({named ? origin->name : absl::StrCat("arg", parameters_.size()),
                           parameter.type(), parameter.dims()});
  }
  importer_ = [module = std::move(module)](absl::Span<const Shape>) { return module; };
}

absl::Status Model::Check(int position, const Shape& shape) const {
  const ModelParameter& parameter = parameters_[position];
  const std::string place = absl::StrCat("parameter ", position, " (", parameter.name, ")");
  if (parameter.Accepts(shape)) return At(place, shape.Validate());
  return InvalidArgument(place, " expects ", parameter.ToString(), " but was given ", shape);
}

absl::StatusOr<Module> Model::Import(absl::Span<const Shape> shapes) const {
  if (shapes.size() != parameters_.size()) {
    return InvalidArgument("the model takes ", parameters_.size(), " inputs but was given ",
                           shapes.size());
  }
  for (int i = 0; i < shapes.size(); ++i) BRAZE_RETURN_IF_ERROR(Check(i, shapes[i]));
  if (file_ != nullptr) {
    BRAZE_ASSIGN_OR_RETURN(const Model* parsed, Parsed());
    return parsed->Import(shapes);
  }
  absl::StatusOr<Module> module = importer_(shapes);
  return module.ok() ? std::move(module) : Explain(module.status(), shapes);
}

absl::Status Model::Explain(absl::Status error, absl::Span<const Shape> shapes) const {
  if (!absl::IsInvalidArgument(error)) return error;
  std::map<std::string_view, std::pair<int64_t, std::string_view>> first_uses;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const ModelParameter& parameter = parameters_[i];
    for (size_t axis = 0; const std::string& name : parameter.dim_names) {
      const int64_t extent = shapes[i].dims[axis++];
      const auto [first, owner] =
          first_uses.try_emplace(name, extent, parameter.name).first->second;
      if (name.empty() || extent == first) continue;
      return InvalidArgument("the dimension '", name, "' is ", first, " in '", owner, "' but ",
                             extent, " in '", parameter.name, "'; ", error.message());
    }
  }
  return error;
}

}  // namespace braze
