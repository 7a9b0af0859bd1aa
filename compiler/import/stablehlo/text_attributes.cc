#include "compiler/import/stablehlo/text_attributes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "compiler/import/stablehlo/readers.h"
#include "runtime/status.h"

namespace braze::mlir {
namespace {

// The attributes that are written "#name<field = value, ...>" and that we need.
constexpr std::string_view kStructs[] = {
    "chlo.ragged_dot",
    "stablehlo.axis_ref",
    "stablehlo.channel_handle",
    "stablehlo.conv",
    "stablehlo.dot",
    "stablehlo.dot_algorithm",
    "stablehlo.gather",
    "stablehlo.scatter",
    "stablehlo.output_operand_alias",
    "stablehlo.replica_group_mesh_axes",
};

// One of the three arrays in a convolution's dimension numbers.
struct AxisRoles {
  std::string_view before;
  std::array<std::string_view, 2> letters;
  std::array<std::string_view, 2> fields;
  std::string_view spatial_field;
};

constexpr AxisRoles kConvolutionRoles[] = {
    {"",
     {"b", "f"},
     {"input_batch_dimension", "input_feature_dimension"},
     "input_spatial_dimensions"},
    {"x",
     {"i", "o"},
     {"kernel_input_feature_dimension", "kernel_output_feature_dimension"},
     "kernel_spatial_dimensions"},
    {"->",
     {"b", "f"},
     {"output_batch_dimension", "output_feature_dimension"},
     "output_spatial_dimensions"},
};

}  // namespace

AttributeParser::Nested::Nested(AttributeParser& parser) : parser_(parser) {
  if (++parser.depth_ <= kMaxNesting) return;
  parser.in_.FailAt(parser.in_.offset(), InvalidArgument("this nests too deeply; the limit is ",
                                                         kMaxNesting, " levels"));
}

const Attribute* AttributeParser::ParseBareAttribute() {
  if (in_.Peek() == '-' || absl::ascii_isdigit(in_.Peek())) return ParseNumber(false);
  return ParseAttribute();
}

const Attribute* AttributeParser::ParseAttribute() {
  const Nested nested(*this);
  switch (in_.Peek()) {
    case '"': return program_.NewAttribute(program_.Intern(in_.String()));
    case '@': return ParseSymbol();
    case '#': return ParseDialectAttribute();
    case '!': return program_.NewAttribute(ParseType());
    case '<': in_.SkipBrackets(); return program_.NewAttribute(std::monostate{});
    case '[': {
      AttributeList items;
      in_.Expect("[");
      in_.List("]", [&] { items.push_back(ParseAttribute()); });
      return program_.NewAttribute(std::move(items));
    }
    case '{': {
      Dictionary entries;
      ParseDictionary(entries);
      return program_.NewAttribute(std::move(entries));
    }
    case '(':  // A function's type, which its body repeats.
      ParseTypes();
      in_.Expect("->");
      ParseTypes();
      return program_.NewAttribute(std::monostate{});
    default: break;
  }
  if (in_.Peek() == '-' || absl::ascii_isdigit(in_.Peek())) return ParseNumber(true);
  if (in_.TakeWord("dense")) return ParseDense();
  if (in_.TakeWord("array")) return ParseDenseArray();
  if (in_.TakeWord("dense_resource")) return ParseDenseResource();
  if (ParseOptionalLocation() != nullptr) return program_.NewAttribute(std::monostate{});
  const std::string_view word = in_.PeekWord();
  if (word.empty()) in_.FailExpecting("an attribute");
  if (word == "true" || word == "false" || word == "unit") {
    return program_.NewAttribute(Number{ElementType::kPred, in_.Word() != "false"});
  }
  // The cases of enums are in capitals, and types are not.
  if (absl::ascii_isupper(in_.Peek())) return program_.NewAttribute(program_.Intern(in_.Word()));
  return program_.NewAttribute(ParseType());
}

const Attribute* AttributeParser::ParseSymbol() {
  if (!in_.Sees("@\"")) return program_.NewAttribute(program_.Intern(in_.Name('@')));
  in_.Expect("@");
  return program_.NewAttribute(program_.Intern(in_.String()));
}

const Attribute* AttributeParser::ParseDialectAttribute() {
  const size_t start = in_.offset();
  const std::string_view name = in_.Name('#');
  if (in_.Peek() != '<') {
    const auto alias = attribute_aliases_.find(name);
    if (alias != attribute_aliases_.end()) return alias->second;
    if (name.find('.') == name.npos && !location_aliases_.contains(name)) {
      in_.FailAt(start, InvalidArgument("#", name, " is not defined"));
    }
  } else if (name == "stablehlo" || name == "chlo") {  // "<precision DEFAULT>"
    in_.Expect("<");
    in_.Word();
    const std::string_view value = program_.Intern(in_.Word());
    in_.Expect(">");
    return program_.NewAttribute(value);
  } else if (name == "sdy" || name.starts_with("sdy.")) {
    return ParseShardyAttribute(name);
  } else if (std::ranges::count(kStructs, name) != 0) {
    Dictionary fields;
    if (name == "stablehlo.conv") {
      in_.Expect("<");
      ParseConvolutionAxes(fields);
      in_.Expect(">");
    } else {
      ParseFields(fields);
    }
    return program_.NewAttribute(std::move(fields));
  } else {
    in_.SkipBrackets();
  }
  return program_.NewAttribute(std::monostate{});
}

void AttributeParser::ParseDictionary(Dictionary& entries) {
  in_.Expect("{");
  in_.List("}", [&] {
    const std::string_view name =
        in_.Peek() == '"' ? program_.Intern(in_.String()) : program_.Intern(in_.Word());
    const Attribute* value =
        in_.Take("=") ? ParseAttribute() : program_.NewAttribute(Number{ElementType::kPred, 1});
    entries.push_back({name, value});
  });
}

void AttributeParser::ParseFields(Dictionary& entries) {
  in_.Expect("<");
  while (in_.ok() && !in_.Take(">")) {
    const std::string_view name = program_.Intern(in_.Word());
    in_.Expect("=");
    entries.push_back({name, ParseAttribute()});
    in_.Take(",");
  }
}

void AttributeParser::ParseConvolutionAxes(Dictionary& entries) {
  if (in_.TakeWord("raw")) {
    do {
      const std::string_view name = program_.Intern(in_.Word());
      in_.Expect("=");
      entries.push_back({name, ParseAttribute()});
    } while (in_.Take(",") && !in_.Sees(">"));
    return;
  }
  for (const AxisRoles& roles : kConvolutionRoles) {
    in_.Expect(roles.before);
    const size_t start = in_.offset();
    // (number, axis) of each spatial dimension.
    std::vector<std::pair<int64_t, int64_t>> numbered;
    int64_t axis = 0;
    in_.Expect("[");
    in_.List("]", [&] {
      if (in_.TakeWord(roles.letters[0])) {
        entries.push_back({roles.fields[0], NewInteger(axis++)});
      } else if (in_.TakeWord(roles.letters[1])) {
        entries.push_back({roles.fields[1], NewInteger(axis++)});
      } else {
        numbered.emplace_back(in_.Count(), axis++);
      }
    });
    std::ranges::sort(numbered);
    AttributeList spatial;
    for (const auto& [number, position] : numbered) {
      if (number != std::ssize(spatial)) {
        in_.FailAt(start, InvalidArgument("spatial dimensions are numbered 0, 1, ..., each once"));
      }
      spatial.push_back(NewInteger(position));
    }
    entries.push_back({roles.spatial_field, program_.NewAttribute(std::move(spatial))});
  }
}

const Location* AttributeParser::ParseOptionalLocation() {
  if (!in_.TakeWord("loc")) return nullptr;
  in_.Expect("(");
  const Location* location = ParseLocation();
  in_.Expect(")");
  return location;
}

const Location* AttributeParser::ParseLocation() {
  const Nested nested(*this);
  if (in_.Peek() == '#') return LocationAlias(in_.Name('#'));
  Location location;
  if (in_.Peek() == '"') {
    const std::string_view text = program_.Intern(in_.String());
    if (in_.Take(":")) {
      location.file = text;
      location.line = in_.Count();
      if (in_.Take(":")) in_.Count();
      if (in_.TakeWord("to")) {
        if (in_.Peek() != ':') in_.Count();
        in_.Expect(":");
        in_.Count();
      }
    } else {
      location.name = text;
      if (in_.Take("(")) {
        location.next = ParseLocation();
        in_.Expect(")");
      }
    }
  } else if (in_.TakeWord("callsite")) {
    // The callers do not matter, and without aliases they nest as deeply as the stack did.
    const size_t start = in_.offset();
    in_.Expect("(");
    location.next = ParseLocation();
    in_.Seek(start);
    in_.SkipBrackets();
  } else if (in_.TakeWord("fused")) {
    if (in_.Peek() == '<') in_.SkipBrackets();
    in_.Expect("[");
    in_.List("]", [&] {
      const Location* part = ParseLocation();
      if (location.next == nullptr) location.next = part;
    });
  } else if (!in_.TakeWord("unknown")) {
    in_.FailExpecting("a location");
  }
  return &program_.locations.emplace_back(location);
}

// These alone may be used before they are defined.
Location* AttributeParser::LocationAlias(std::string_view name) {
  Location*& location = location_aliases_[name];
  if (location == nullptr) location = &program_.locations.emplace_back();
  return location;
}

void AttributeParser::ParseAlias() {
  const bool is_type = in_.Peek() == '!';
  const std::string_view name = in_.Name(in_.Peek());
  in_.Expect("=");
  if (is_type) {
    const Type* type = ParseType();
    type_aliases_[name] = type;
  } else if (const Location* location = ParseOptionalLocation()) {
    *LocationAlias(name) = *location;
  } else {
    const Attribute* attribute = ParseAttribute();
    attribute_aliases_[name] = attribute;
  }
}

absl::StatusOr<const Attribute*> ReadAttributeText(std::string_view text, Program& program) {
  TextScanner in(text, program.file_name);
  const Attribute* attribute = AttributeParser(in, program).ParseAttribute();
  if (!in.AtEnd()) in.FailExpecting("the end");
  BRAZE_RETURN_IF_ERROR(in.status());
  return attribute;
}

}  // namespace braze::mlir
