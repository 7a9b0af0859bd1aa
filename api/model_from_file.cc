// The part of Model that deals with .braze files.
#include <algorithm>
#include <mutex>
#include <utility>

#include "api/model.h"
#include "runtime/status.h"

namespace braze {
namespace {

constexpr const char* kSignatureKey = "signature";

}  // namespace

struct Model::Deferred {
  std::once_flag parsed;
  absl::StatusOr<Model> model;
};

void Model::RecordSignature(saved::Records& records) const {
  records[kSignatureKey] = Encode(parameters_, *description_);
}

absl::StatusOr<Model> Model::FromSaved(SharedBytes content, const std::string& name, File mapped) {
  Model model({}, nullptr);
  BRAZE_ASSIGN_OR_RETURN(model.file_,
                         saved::SavedFile::Open(std::move(content), name, std::move(mapped)));
  model.source_ = {model.file_, &model.file_->portable().source};
  model.deferred_ = std::make_shared<Deferred>();
  ModelDescription description;
  BRAZE_ASSIGN_OR_RETURN(const bool recorded,
                         model.file_->Get(kSignatureKey, model.parameters_, description));
  if (!recorded) {
    BRAZE_ASSIGN_OR_RETURN(const Model* parsed, model.Parsed());
    model.parameters_ = parsed->parameters_;
    description = parsed->Describe();
  }
  // They have been compiled in.
  description.overridable.clear();
  model.description_ = std::make_shared<ModelDescription>(std::move(description));
  if (!model.FitsItsFile()) return At(name, saved::Damaged("its arrays do not fit its program"));
  return model;
}

bool Model::FitsItsFile() const {
  const saved::Portable& portable = file_->portable();
  const auto is_parameter = [&](const auto& frozen) {
    const auto& [position, weight] = frozen;
    return position >= 0 && position < std::ssize(parameters_) &&
           parameters_[position].Accepts(weight.shape());
  };
  const auto covers_inputs = [&](const std::vector<Shape>& shapes) {
    return shapes.size() + portable.frozen.size() == parameters_.size();
  };
  return std::ranges::all_of(portable.frozen, is_parameter) &&
         std::ranges::all_of(portable.shapes, covers_inputs);
}

absl::StatusOr<const Model*> Model::Parsed() const {
  BRAZE_RETURN_IF_ERROR(file_->Check());
  std::call_once(deferred_->parsed, [&] { deferred_->model = FromSource(*source_); });
  if (!deferred_->model.ok()) return At(file_->name(), deferred_->model.status());
  return &*deferred_->model;
}

std::shared_ptr<const onnx::ModelDef> Model::onnx() const {
  return file_ != nullptr ? Parsed().value_or(this)->onnx_ : onnx_;
}

}  // namespace braze
