#include "compiler/import/hlo/syntax.h"

#include <utility>

#include "compiler/ir/layout.h"
#include "runtime/status.h"

namespace braze::hlo {
namespace {

constexpr int kMaxTupleDepth = 64;

// Tiles and memory spaces follow a colon, and say nothing about the values.
Dims ReadLayout(Scanner& s, const Shape& shape) {
  const std::string_view start = s.Rest();
  Dims layout;
  s.Expect('{');
  while (s.ok() && s.Peek() != '}' && s.Peek() != ':') {
    layout.push_back(s.Integer());
    s.Accept(',');
  }
  if (s.Accept(':')) s.RawValue();
  s.Expect('}');
  s.Fail(start, MajorToMinor(layout, shape).status());
  return layout;
}

void ReadArrayShape(Scanner& s, FlatShape& flat) {
  const std::string_view name = s.Name("a shape");
  const std::optional<ElementType> type = ParseElementType(name);
  if (!type) s.Fail(name, InvalidArgument("unknown element type '", name.substr(0, 40), "'"));
  Shape shape{type.value_or(ElementType::kF32), {}};
  s.List('[', ']', [&] {
    if (s.Peek() == '<' || s.Peek() == '?') {
      s.Fail(s.Rest(), Unimplemented("dynamic dimensions are not supported"));
    }
    shape.dims.push_back(s.Integer());
  });
  s.Fail(name, shape.Validate());
  // A brace after a space opens a computation or a literal.
  const std::string_view rest = s.Rest();
  const bool has_layout = rest.starts_with('{') && *(rest.data() - 1) == ']';
  flat.layouts.push_back(has_layout ? ReadLayout(s, shape) : Dims{});
  flat.arrays.push_back(std::move(shape));
}

Nesting ReadNestedShape(Scanner& s, FlatShape& flat, int depth) {
  Nesting nesting{.first = flat.arrays.size(), .is_tuple = s.Peek() == '('};
  if (!nesting.is_tuple) {
    ReadArrayShape(s, flat);
  } else if (depth == kMaxTupleDepth) {
    s.Fail(s.Rest(), InvalidArgument("tuples may nest at most ", kMaxTupleDepth, " deep"));
  } else {
    s.List('(', ')', [&] { nesting.elements.push_back(ReadNestedShape(s, flat, depth + 1)); });
  }
  nesting.count = flat.arrays.size() - nesting.first;
  return nesting;
}

void ReadLiterals(Scanner& s, const Nesting& nesting, Instruction& constant) {
  if (!nesting.is_tuple) {
    if (s.Peek() != '(' && AtShape(s)) ReadShape(s);
    if (s.ok()) constant.literals.push_back(ReadLiteral(s, constant.shape.arrays[nesting.first]));
    return;
  }
  s.Expect('(');
  for (const Nesting& element : nesting.elements) {
    if (&element != nesting.elements.data()) s.Expect(',');
    ReadLiterals(s, element, constant);
  }
  s.Expect(')');
}

Instruction ReadInstruction(Scanner& scanner) {
  Instruction instruction;
  instruction.is_root = scanner.AcceptWord("ROOT");
  instruction.name = scanner.Name("an instruction");
  scanner.Expect('=');
  if (!AtShape(scanner)) scanner.Expected("a shape such as f32[8,64]");
  instruction.shape = ReadShape(scanner);
  instruction.opcode = scanner.Name("an opcode");
  if (instruction.opcode == "parameter") {
    scanner.Expect('(');
    instruction.parameter_number = scanner.Integer();
    scanner.Expect(')');
  } else if (instruction.opcode == "constant") {
    scanner.Expect('(');
    ReadLiterals(scanner, instruction.shape.nesting, instruction);
    scanner.Expect(')');
  } else {
    scanner.List('(', ')', [&] {
      if (AtShape(scanner)) ReadShape(scanner);
      instruction.operands.push_back({scanner.Name("an operand")});
      while (scanner.Accept('#')) instruction.operands.back().path.push_back(scanner.Integer());
    });
  }
  instruction.attributes = ReadAttributes(scanner);
  return instruction;
}

bool AtInstruction(Scanner ahead) {
  if (ahead.AcceptWord("ROOT")) return true;
  ahead.Accept('%');
  return !ahead.Word().empty() && ahead.Peek() == '=';
}

// It repeats what the instructions say.
void SkipSignature(Scanner& s) {
  s.List('(', ')', [&] {
    s.Name("a parameter");
    s.Expect(':');
    ReadShape(s);
  });
  s.Expect('-');
  s.Expect('>');
  ReadShape(s);
}

}  // namespace

const Nesting* Nesting::Find(DimSpan path) const {
  const Nesting* part = this;
  for (int64_t index : path) {
    if (index < 0 || index >= std::ssize(part->elements)) return nullptr;
    part = &part->elements[index];
  }
  return part;
}

std::optional<std::string_view> Instruction::Find(std::string_view attribute) {
  for (Attribute& candidate : attributes) {
    if (candidate.name != attribute) continue;
    candidate.used = true;
    return candidate.value;
  }
  return std::nullopt;
}

bool AtShape(Scanner scanner) {
  return scanner.Peek() == '(' || (!scanner.Word().empty() && scanner.Peek() == '[');
}

FlatShape ReadShape(Scanner& scanner) {
  FlatShape flat;
  flat.nesting = ReadNestedShape(scanner, flat, 0);
  return flat;
}

std::vector<Attribute> ReadAttributes(Scanner& scanner) {
  std::vector<Attribute> attributes;
  while (scanner.Accept(',')) {
    const std::string_view name = scanner.Name("an attribute");
    scanner.Expect('=');
    std::string_view value = scanner.RawValue();
    // Groups along a mesh go on to their axes, past a space and perhaps a list of devices.
    if (name == "replica_groups" && value.starts_with("mesh[")) {
      if (scanner.Accept(',')) scanner.RawValue();
      if (const std::string_view axes = scanner.RawValue(); scanner.ok())
        value = {&value.front(), axes.data() + axes.size()};
    }
    attributes.push_back({name, value});
  }
  return attributes;
}

Computation ReadComputation(Scanner& scanner) {
  Computation computation{"main", scanner.Rest(), /*is_entry=*/true};
  if (AtInstruction(scanner)) {
    while (!scanner.AtEnd()) computation.instructions.push_back(ReadInstruction(scanner));
    return computation;
  }
  computation.is_entry = scanner.AcceptWord("ENTRY");
  computation.name = computation.place = scanner.Name("a computation or an instruction");
  if (scanner.Peek() == '(') SkipSignature(scanner);
  scanner.Expect('{');
  while (scanner.ok() && !scanner.Accept('}')) {
    computation.instructions.push_back(ReadInstruction(scanner));
  }
  ReadAttributes(scanner);
  if (computation.instructions.empty()) {
    scanner.Fail(computation.place, InvalidArgument(computation.name, " has no instructions"));
  }
  return computation;
}

std::vector<Alias> ReadAliases(Scanner scanner, bool with_outputs) {
  std::vector<Alias> aliases;
  scanner.List('{', '}', [&] {
    Alias& alias = aliases.emplace_back(Alias{.text = scanner.Rest()});
    if (with_outputs) {
      alias.output_path = scanner.Integers();
      scanner.Expect(':');
    }
    scanner.Expect('(');
    alias.operand = scanner.Integer();
    scanner.Expect(',');
    alias.operand_path = scanner.Integers();
    if (scanner.Accept(',')) scanner.Name("may-alias or must-alias");
    scanner.Expect(')');
  });
  return aliases;
}

}  // namespace braze::hlo
