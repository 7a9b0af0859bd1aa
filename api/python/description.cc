#include "api/python/description.h"

#include <span>

#include "api/python/arrays.h"

namespace braze::python {
namespace {

nb::object ExtentsOf(const braze_declaration& declared) {
  if (declared.any_rank != 0) return nb::none();
  nb::list extents;
  for (size_t axis = 0; axis < declared.shape.dims.size; ++axis) {
    if (const int64_t extent = declared.shape.dims.data[axis]; extent != BRAZE_ANY_EXTENT) {
      extents.append(extent);
    } else {
      const std::string_view name = declared.extent_names[axis];
      extents.append(name.empty() ? nb::none() : Text(name));
    }
  }
  return extents;
}

nb::list ToPython(braze_declarations declarations) {
  nb::list list;
  for (const braze_declaration& declared : std::span(declarations.data, declarations.size)) {
    list.append(
        nb::make_tuple(Text(declared.name), Dtype(declared.shape.type), ExtentsOf(declared)));
  }
  return list;
}

nb::dict ToPython(braze_properties properties) {
  const nb::dict dict;
  for (const auto [key, value] : std::span(properties.data, properties.size)) {
    dict[Text(key)] = Text(value);
  }
  return dict;
}

}  // namespace

nb::dict DescribeModel(const Model& model) {
  const auto description = model.Describe();
  const nb::dict dict;
  dict["inputs"] = ToPython(description->inputs);
  dict["outputs"] = ToPython(description->outputs);
  dict["overridable"] = ToPython(description->overridable);
  dict["header"] = ToPython(description->header);
  dict["metadata"] = ToPython(description->metadata);
  return dict;
}

}  // namespace braze::python
