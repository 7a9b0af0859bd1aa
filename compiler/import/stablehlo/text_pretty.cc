// The pretty forms. All but a few are a row of operands and clauses followed by types, so one
// grammar reads those, and a table says which attribute a clause stands for.
#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "compiler/import/stablehlo/text_operations.h"
#include "runtime/status.h"

namespace braze::mlir {
namespace {

struct Clause {
  // Empty for any op.
  std::string_view op;
  std::string_view keyword;
  std::string_view attribute;
};

// The first match counts. Other keywords are their attribute's name.
constexpr Clause kClauses[] = {
    {"stablehlo.broadcast", "sizes", "broadcast_sizes"},
    {"stablehlo.dynamic_iota", "dim", "iota_dimension"},
    {"stablehlo.iota", "dim", "iota_dimension"},
    {"stablehlo.reverse", "dims", "dimensions"},
    {"stablehlo.transpose", "dims", "permutation"},
    {"", "algorithm", "rng_algorithm"},
    {"", "config", "einsum_config"},
    {"", "dim", "dimension"},
    {"", "dims", "broadcast_dimensions"},
    {"", "distribution", "rng_distribution"},
    {"", "high", "edge_padding_high"},
    {"", "interior", "interior_padding"},
    {"", "length", "fft_length"},
    {"", "lhs_dilate", "lhs_dilation"},
    {"", "low", "edge_padding_low"},
    {"", "pad", "padding"},
    {"", "reverse", "window_reversal"},
    {"", "rhs_dilate", "rhs_dilation"},
    {"", "sizes", "slice_sizes"},
    {"", "stride", "window_strides"},
    {"", "type", "fft_type"},
};

std::string_view AttributeFor(std::string_view op, std::string_view keyword) {
  for (const Clause& clause : kClauses) {
    if (clause.keyword == keyword && (clause.op.empty() || clause.op == op)) {
      return clause.attribute;
    }
  }
  return keyword;
}

// Whether `next` follows the `punctuation` that comes next.
bool SeesBefore(TextScanner& in, std::string_view punctuation, char next) {
  const size_t start = in.offset();
  const bool seen = in.Take(punctuation) && in.Peek() == next;
  in.Seek(start);
  return seen;
}

// Whether "(%name:" comes next.
bool SeesArguments(TextScanner& in) {
  if (!SeesBefore(in, "(", '%')) return false;
  const size_t start = in.offset();
  in.Take("(");
  in.Name('%');
  const bool seen = in.Peek() == ':';
  in.Seek(start);
  return seen;
}

// As opposed to a dictionary.
bool SeesRegion(TextScanner& in) { return SeesBefore(in, "{", '^') || SeesBefore(in, "{", '%'); }

}  // namespace

TypeList OperationParser::ParsePretty(Operation& op, int64_t results) {
  const size_t start = in_.offset();
  if (in_.PeekWord().empty()) in_.FailExpecting("an op");
  std::string_view name = in_.Word();
  if (name == "module") name = "builtin.module";
  if (name == "call") name = "func.call";
  if (name == "return") name = "func.return";
  op.name = program_.Intern(name);

  if (name == "stablehlo.while") return ParseWhile(op);
  if (name == "stablehlo.reduce") return ParseReduce(op);
  if (name == "builtin.module") {
    ParseModule(op);
  } else if (name == "func.func") {
    ParseFunction(op);
  } else if (name.ends_with(".return")) {
    ParseOptionalAttributes(op);
    if (in_.Peek() == '%') ParseClauses(op, 0);
  } else if (name == "sdy.mesh") {
    op.attributes.push_back({"sym_name", attributes_.ParseSymbol()});
    in_.Expect("=");
    op.attributes.push_back({"mesh", attributes_.ParseMesh()});
    ParseOptionalAttributes(op);
  } else if (name == "stablehlo.optimization_barrier" && in_.Take("(")) {
    in_.Expect(")");
  } else if (name.find('.') == name.npos) {
    in_.FailAt(start, InvalidArgument("expected an op, not '", name, "'"));
  } else {
    return ParseClauses(op, results);
  }
  return {};
}

TypeList OperationParser::ParseClauses(Operation& op, int64_t results) {
  const auto add = [&](std::string_view name, const Attribute* value) {
    op.attributes.push_back({name, value});
  };
  while (in_.ok() && !in_.Take(":")) {
    if (in_.Take(",")) continue;
    switch (in_.Peek()) {
      case '%': op.operands.push_back(ParseOperand()); continue;
      case '(': ParseParenthesized(op); continue;
      case '"': add("name", attributes_.ParseAttribute()); continue;
      case '@':
        add(op.name == "func.call" ? "callee" : "call_target_name", attributes_.ParseSymbol());
        continue;
      case '{':
        SeesRegion(in_) ? op.regions.push_back(ParseRegion()) : ParseOptionalAttributes(op);
        continue;
      case '<':
        if (op.name == "sdy.sharding_constraint" || op.name == "sdy.reshard") {
          add("sharding", attributes_.ParseSharding());
        } else {
          SeesBefore(in_, "<", '{') ? ParseProperties(op) : in_.SkipBrackets();
        }
        continue;
      case '[':
        if (op.name == "stablehlo.slice") {
          ParseSliceRanges(op);
        } else if (op.name == "stablehlo.get_tuple_element") {
          in_.Expect("[");
          add("index", attributes_.ParseAttribute());
          in_.Expect("]");
        } else {
          in_.SkipBrackets();
        }
        continue;
      default: break;
    }
    const std::string_view word = in_.PeekWord();
    if (word.empty()) in_.FailExpecting(absl::StrCat("':' and the types of ", op.name));
    if (word == "dense" || word == "dense_resource") {
      // The literal's type ends the op, and is its result's.
      add("value", attributes_.ParseAttribute());
      const Elements* elements = As<Elements>(op.attributes.back().value);
      ParseOptionalAttributes(op);
      if (results == 0 || elements == nullptr) return {};
      return {program_.NewType({Type::Kind::kTensor, elements->shape})};
    }
    in_.Word();
    if (in_.Take("=")) {
      ParseKeywordClause(op, word);
    } else if (op.name == "stablehlo.compare") {
      const bool first = Find(op.attributes, "comparison_direction") == nullptr;
      add(first ? "comparison_direction" : "compare_type",
          program_.NewAttribute(program_.Intern(word)));
    }
  }
  TypeList types = ParseSignature(results);
  ParseOptionalAttributes(op);
  return types;
}

// "(a, b) -> c" or "a, b -> c". In a list without an arrow the results come last.
TypeList OperationParser::ParseSignature(int64_t results) {
  TypeList types = attributes_.ParseTypes();
  while (in_.Take(",")) types.push_back(attributes_.ParseType());
  if (in_.Take("->") || in_.TakeWord("to")) return attributes_.ParseTypes();
  types.erase(types.begin(), types.end() - std::min(results, std::ssize(types)));
  return types;
}

void OperationParser::ParseParenthesized(Operation& op) {
  if (SeesArguments(in_)) return op.regions.push_back(ParseRegion(ParseArguments()));
  in_.Expect("(");
  in_.List(")", [&] {
    if (in_.Peek() == '%') return op.operands.push_back(ParseOperand());
    if (in_.Peek() == '{') return op.regions.push_back(ParseRegion());
    const std::string_view keyword = in_.Word();
    in_.Expect("=");
    ParseKeywordClause(op, keyword);
  });
}

void OperationParser::ParseKeywordClause(Operation& op, std::string_view keyword) {
  const auto add = [&](std::string_view name, const Attribute* value) {
    op.attributes.push_back({program_.Intern(name), value});
  };
  if (keyword == "dim_numbers") {
    attributes_.ParseConvolutionAxes(op.attributes);
  } else if (keyword == "in_shardings" || keyword == "out_shardings") {
    add(keyword, attributes_.ParseShardings());
  } else if (keyword == "manual_axes") {
    add(keyword, attributes_.ParseManualAxes());
  } else if (keyword == "window") {
    Dictionary fields;
    attributes_.ParseDictionary(fields);
    for (const auto& [name, value] : fields) add(AttributeFor(op.name, name), value);
  } else if (keyword == "algorithm" && in_.Peek() == '<') {
    attributes_.ParseFields(op.attributes);
  } else if (keyword == "batching_dims" || keyword == "contracting_dims") {
    const std::string_view role = absl::StripSuffix(keyword, "_dims");
    add(absl::StrCat("lhs_", role, "_dimensions"), attributes_.ParseAttribute());
    in_.Expect("x");
    add(absl::StrCat("rhs_", role, "_dimensions"), attributes_.ParseAttribute());
  } else if (keyword == "format") {  // "e5m10"
    in_.Expect("e");
    add("exponent_bits", attributes_.NewInteger(in_.Count()));
    in_.Expect("m");
    add("mantissa_bits", attributes_.NewInteger(in_.Count()));
  } else {
    add(AttributeFor(op.name, keyword), attributes_.ParseBareAttribute());
  }
}

// "[start:limit:stride, ...]".
void OperationParser::ParseSliceRanges(Operation& op) {
  AttributeList starts, limits, strides;
  in_.Expect("[");
  in_.List("]", [&] {
    starts.push_back(attributes_.ParseBareAttribute());
    in_.Expect(":");
    limits.push_back(attributes_.ParseBareAttribute());
    strides.push_back(in_.Take(":") ? attributes_.ParseBareAttribute() : attributes_.NewInteger(1));
  });
  op.attributes.push_back({"start_indices", program_.NewAttribute(std::move(starts))});
  op.attributes.push_back({"limit_indices", program_.NewAttribute(std::move(limits))});
  op.attributes.push_back({"strides", program_.NewAttribute(std::move(strides))});
}

void OperationParser::ParseModule(Operation& op) {
  if (in_.Peek() == '@') op.attributes.push_back({"sym_name", attributes_.ParseSymbol()});
  if (in_.TakeWord("attributes")) attributes_.ParseDictionary(op.attributes);
  op.regions.push_back(ParseRegion());
}

void OperationParser::ParseFunction(Operation& op) {
  if (in_.Peek() != '@') {
    op.attributes.push_back({"sym_visibility", program_.NewAttribute(program_.Intern(in_.Word()))});
  }
  op.attributes.push_back({"sym_name", attributes_.ParseSymbol()});
  Arguments arguments = ParseArguments();
  AttributeList argument_attributes;
  for (Argument& argument : arguments) {
    argument_attributes.push_back(program_.NewAttribute(std::move(argument.attributes)));
  }
  op.attributes.push_back({"arg_attrs", program_.NewAttribute(std::move(argument_attributes))});
  if (in_.Take("->")) {
    if (in_.Peek() == '(') {
      ParseArguments();
    } else {
      attributes_.ParseType();
    }
  }
  if (in_.TakeWord("attributes")) attributes_.ParseDictionary(op.attributes);
  if (in_.Peek() == '{' && !in_.Sees("{-#"))
    op.regions.push_back(ParseRegion(std::move(arguments)));
}

// "(%a = %x, ...) : types cond {...} do {...}".
TypeList OperationParser::ParseWhile(Operation& op) {
  Arguments arguments;
  in_.Expect("(");
  in_.List(")", [&] {
    const size_t offset = in_.offset();
    arguments.push_back({.name = in_.Name('%'), .offset = offset});
    in_.Expect("=");
    op.operands.push_back(ParseOperand());
  });
  TypeList types;
  for (Argument& argument : arguments) {
    in_.Expect(types.empty() ? ":" : ",");
    argument.type = types.emplace_back(attributes_.ParseType());
  }
  if (in_.TakeWord("attributes")) attributes_.ParseDictionary(op.attributes);
  for (std::string_view keyword : {"cond", "do"}) {
    in_.ExpectWord(keyword);
    op.regions.push_back(ParseRegion(arguments));
  }
  return types;
}

// "(%x init: %i), ... [applies op] across dimensions = [...] : types [reducer(%a, %b) ... {...}]".
TypeList OperationParser::ParseReduce(Operation& op) {
  absl::InlinedVector<ValueId, 2> initial_values;
  do {
    in_.Expect("(");
    op.operands.push_back(ParseOperand());
    in_.ExpectWord("init");
    in_.Expect(":");
    initial_values.push_back(ParseOperand());
    in_.Expect(")");
  } while (in_.Take(","));
  op.operands.insert(op.operands.end(), initial_values.begin(), initial_values.end());
  const std::string_view applied = in_.TakeWord("applies") ? in_.Word() : "";
  in_.ExpectWord("across");
  in_.ExpectWord("dimensions");
  in_.Expect("=");
  op.attributes.push_back({"dimensions", attributes_.ParseAttribute()});
  ParseOptionalAttributes(op);
  in_.Expect(":");
  TypeList types = ParseSignature(std::ssize(initial_values));
  if (!applied.empty() && !types.empty()) {
    op.regions.push_back(BinaryRegion(op, applied, types[0]->shape.type));
    return types;
  }
  in_.ExpectWord("reducer");
  Arguments accumulators, inputs;
  while (in_.Take("(")) {
    accumulators.push_back(ParseArgument());
    in_.Expect(",");
    inputs.push_back(ParseArgument());
    in_.Expect(")");
  }
  accumulators.insert(accumulators.end(), inputs.begin(), inputs.end());
  op.regions.push_back(ParseRegion(std::move(accumulators)));
  return types;
}

Region OperationParser::BinaryRegion(const Operation& parent, std::string_view name,
                                     ElementType type) {
  const Type* scalar = program_.NewType({Type::Kind::kTensor, {type, {}}});
  const ValueId first = program_.NewValues({scalar, scalar, scalar});
  Region region{.arguments = {{}, {}}, .first_value = first, .end_value = first + 3};
  region.operations.push_back({.name = program_.Intern(name),
                               .operands = {first, first + 1},
                               .first_result = first + 2,
                               .result_count = 1,
                               .place = parent.place,
                               .excerpt = parent.excerpt});
  region.operations.push_back({.name = "stablehlo.return", .operands = {first + 2}});
  return region;
}

}  // namespace braze::mlir
