// What a model says of its inputs, its outputs and itself.
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "api/c/handles.h"

namespace braze {
namespace {

// A description, and what it points to.
class Description : public braze_description {
 public:
  explicit Description(const Model& model)
      : braze_description{}, parameters_(model.parameters()), described_(model.Describe()) {
    inputs = View(parameters_);
    outputs = View(described_.results);
    overridable = View(described_.overridable);
    header = View(described_.header);
    metadata = View(described_.properties);
  }

 private:
  braze_declarations View(const std::vector<ModelParameter>& parameters) {
    std::vector<braze_declaration>& views = declarations_.emplace_back();
    for (const ModelParameter& parameter : parameters) {
      std::vector<const char*>& names = extent_names_.emplace_back();
      for (const std::string& name : parameter.dim_names) names.push_back(name.c_str());
      names.resize(parameter.dims.size(), "");
      views.push_back({parameter.name.c_str(), ViewOf(parameter.type, parameter.dims), names.data(),
                       parameter.any_rank ? 1 : 0});
    }
    return {views.data(), views.size()};
  }

  braze_properties View(const std::map<std::string, std::string>& entries) {
    std::vector<braze_property>& views = properties_.emplace_back();
    for (const auto& [key, value] : entries) views.push_back({key.c_str(), value.c_str()});
    return {views.data(), views.size()};
  }

  std::vector<ModelParameter> parameters_;
  ModelDescription described_;
  std::deque<std::vector<braze_declaration>> declarations_;
  std::deque<std::vector<const char*>> extent_names_;
  std::deque<std::vector<braze_property>> properties_;
};

}  // namespace
}  // namespace braze

braze_description* braze_model_describe(const braze_model* model) {
  return new braze::Description(model->model);
}

void braze_description_free(braze_description* description) {
  delete static_cast<braze::Description*>(description);
}

braze_error* braze_model_override(const braze_model* model, const char* const* names, size_t count,
                                  braze_model** overridden) {
  return braze::Attempt([&] {
    const absl::StatusOr<braze::Model> result = model->model.Override({names, names + count});
    if (result.ok()) *overridden = new braze_model(*result);
    return result.status();
  });
}
