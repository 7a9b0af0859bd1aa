// Shardy's attributes, in the forms that shardings.h lists.
#include <utility>

#include "compiler/import/stablehlo/text_attributes.h"

namespace braze::mlir {

// <["a"=2, "b"=2], device_ids=[0, 2, 1, 3]>
const Attribute* AttributeParser::ParseMesh() {
  AttributeList axes;
  in_.Expect("<");
  in_.Expect("[");
  in_.List("]", [&] {
    const Attribute* name = program_.NewAttribute(program_.Intern(in_.String()));
    in_.Expect("=");
    axes.push_back(
        program_.NewAttribute(Dictionary{{"name", name}, {"size", NewInteger(in_.Count())}}));
  });
  Dictionary mesh = {{"axes", program_.NewAttribute(std::move(axes))}};
  if (in_.Take(",")) {
    in_.ExpectWord("device_ids");
    in_.Expect("=");
    mesh.push_back({"device_ids", ParseAttribute()});
  }
  in_.Expect(">");
  return program_.NewAttribute(std::move(mesh));
}

// {"a", "b":(1)2, ?}
const Attribute* AttributeParser::ParseMeshAxes(bool& is_open) {
  AttributeList axes;
  in_.Expect("{");
  in_.List("}", [&] {
    if (in_.Take("?")) {
      is_open = true;
      return;
    }
    Dictionary axis = {{"name", program_.NewAttribute(program_.Intern(in_.String()))}};
    if (in_.Take(":")) {
      in_.Expect("(");
      const Attribute* before = NewInteger(in_.Count());
      in_.Expect(")");
      axis.push_back({"sub_axis", program_.NewAttribute(Dictionary{
                                      {"pre_size", before}, {"size", NewInteger(in_.Count())}})});
    }
    axes.push_back(program_.NewAttribute(std::move(axis)));
  });
  return program_.NewAttribute(std::move(axes));
}

// <@mesh, [{"a"}p1, {}], replicated={"b"}>
const Attribute* AttributeParser::ParseSharding() {
  in_.Expect("<");
  Dictionary sharding = {{"mesh", in_.TakeWord("mesh") ? ParseMesh() : ParseSymbol()}};
  AttributeList dimensions;
  in_.Expect(",");
  in_.Expect("[");
  in_.List("]", [&] {
    bool is_open = false;
    const Attribute* axes = ParseMeshAxes(is_open);
    if (in_.Peek() == 'p') in_.Word();
    dimensions.push_back(program_.NewAttribute(
        Dictionary{{"axes", axes}, {"is_closed", NewInteger(is_open ? 0 : 1)}}));
  });
  sharding.push_back({"dimensions", program_.NewAttribute(std::move(dimensions))});
  while (in_.Take(",")) {
    const std::string_view name = program_.Intern(in_.Word());
    in_.Expect("=");
    if (in_.Peek() != '{') in_.Word();
    bool ignored = false;
    sharding.push_back({name, ParseMeshAxes(ignored)});
  }
  in_.Expect(">");
  return program_.NewAttribute(std::move(sharding));
}

const Attribute* AttributeParser::ParseShardings() {
  AttributeList shardings;
  in_.Expect("[");
  in_.List("]", [&] { shardings.push_back(ParseSharding()); });
  return program_.NewAttribute(std::move(shardings));
}

const Attribute* AttributeParser::ParseManualAxes() {
  AttributeList names;
  in_.Expect("{");
  in_.List("}", [&] { names.push_back(program_.NewAttribute(program_.Intern(in_.String()))); });
  return program_.NewAttribute(std::move(names));
}

// After "#name".
const Attribute* AttributeParser::ParseShardyAttribute(std::string_view name) {
  if (name == "sdy.mesh") return ParseMesh();
  if (name == "sdy.sharding") return ParseSharding();
  const bool is_list = name == "sdy.sharding_per_value";
  if (!is_list && !in_.Sees("<manual_axes")) {
    in_.SkipBrackets();
    return program_.NewAttribute(std::monostate{});
  }
  in_.Expect("<");
  if (!is_list) in_.Word();
  const Attribute* attribute = is_list ? ParseShardings() : ParseManualAxes();
  in_.Expect(">");
  return attribute;
}

}  // namespace braze::mlir
