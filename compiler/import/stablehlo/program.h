// An MLIR program, as much of it as StableHLO needs. The readers of text and of bytecode both make
// one, under the same names: ops are called as in StableHLO's text, and attributes as in VHLO,
// which has an attribute for each field of StableHLO's dimension numbers.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/ir/graph.h"
#include "runtime/tensor.h"

namespace braze::mlir {

// How deeply regions, attributes and types may nest.
inline constexpr int kMaxNesting = 100;

struct Type {
  enum class Kind : uint8_t { kElement, kTensor, kUnrankedTensor, kTuple, kOther };

  Kind kind = Kind::kOther;
  // A negative extent is dynamic. A token is a tensor of rank 0.
  Shape shape;
  std::vector<const Type*> members;
  // How many arrays a value of this type flattens to. Saturates.
  int64_t arrays = 1;
  int depth = 0;
  // For kOther, what to refuse it as.
  std::string_view name;

  bool is_static() const;
  // How many arrays the members before `index` flatten to.
  int64_t ArraysBefore(int64_t index) const;
  // Whether an array of `actual` is of this type.
  bool Admits(const Shape& actual) const;
  std::string ToString() const;
};

using TypeList = absl::InlinedVector<const Type*, 4>;

// The types of the arrays that a value of `type` flattens to.
void AppendArrayTypes(const Type& type, TypeList& types);

struct Attribute;

struct NamedAttribute {
  std::string_view name;
  const Attribute* value = nullptr;
};

using AttributeList = std::vector<const Attribute*>;
using Dictionary = std::vector<NamedAttribute>;

// Booleans and the unit attribute are of type pred.
struct Number {
  ElementType type = ElementType::kS64;
  uint64_t bits = 0;
};

struct Elements {
  Shape shape;
  // Has `shape`, or rank 0 for a splat.
  Tensor literal;
};

// Symbols and the cases of enums are strings. What we have no use for is left empty.
struct Attribute {
  std::variant<std::monostate, Number, std::string_view, Elements, AttributeList, Dictionary,
               const Type*>
      value;
};

// Null unless the attribute is there and holds a T.
template <typename T>
const T* As(const Attribute* attribute) {
  return attribute == nullptr ? nullptr : std::get_if<T>(&attribute->value);
}

const Attribute* Find(const Dictionary& dictionary, std::string_view name);

// A link in the chain from an op's name to the innermost frame of the code that made it.
struct Location {
  std::string_view name;
  std::string_view file;
  uint64_t line = 0;
  const Location* next = nullptr;
};

// Values are numbered throughout the program, in the order of their definitions.
using ValueId = int32_t;

struct Operation;

// One block, whose last op returns its results.
struct Region {
  struct Argument {
    // Without the "%".
    std::string_view name;
    const Location* location = nullptr;
  };

  std::vector<Argument> arguments;
  std::vector<Operation> operations;
  // The values defined inside, the arguments first.
  ValueId first_value = 0;
  ValueId end_value = 0;
};

struct Operation {
  std::string_view name;
  absl::InlinedVector<ValueId, 4> operands;
  ValueId first_result = 0;
  int result_count = 0;
  Dictionary attributes;
  std::vector<Region> regions;
  const Location* location = nullptr;
  // Made from the location. Null where nothing is known.
  OriginPtr origin;
  // For an op that was read from text: "model.mlir:14:3", and how it begins.
  std::string place;
  std::string excerpt;
};

// Everything points into the program, so it stays where it was made.
struct Program {
  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  std::string_view Intern(std::string_view text) { return *strings.emplace(text).first; }
  template <typename T>
  const Attribute* NewAttribute(T value) {
    return &attributes.emplace_back(Attribute{std::move(value)});
  }
  const Type* NewType(Type type) { return &types.emplace_back(std::move(type)); }
  const Type* NewTuple(std::vector<const Type*> members);
  // Unranked where `dims` is null.
  const Type* NewTensor(const Dims* dims, const Type& element);
  // Gives the id of the first.
  ValueId NewValues(absl::Span<const Type* const> value_types);

  std::string file_name;
  std::string name;
  // The module's ops, among them its functions.
  std::vector<Operation> operations;
  // The func.func ops that have a body.
  absl::flat_hash_map<std::string_view, const Operation*> functions;
  // What the sdy.mesh ops define.
  absl::flat_hash_map<std::string_view, const Attribute*> meshes;
  int64_t replicas = 1;
  int64_t partitions = 1;
  std::vector<const Type*> type_of_value;

  absl::node_hash_set<std::string> strings;
  std::deque<Attribute> attributes;
  std::deque<Type> types;
  std::deque<Location> locations;
};

// A reader's last step. `operations` are a module or the contents of one.
absl::Status Link(Program& program, std::vector<Operation> operations);

// The name that a chain of locations gives, or "".
std::string_view NameOf(const Location* location);

// `cause` with the place of `op` before it. `source`, if given, has the source line to name.
absl::Status ErrorAt(const Program& program, const Operation& op, const Origin* source,
                     const absl::Status& cause);

}  // namespace braze::mlir
