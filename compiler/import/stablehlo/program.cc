#include "compiler/import/stablehlo/program.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/devices/mesh.h"
#include "runtime/status.h"

namespace braze::mlir {
namespace {

// Aliases can tie locations into a cycle, and many ops can share one long name.
constexpr int kMaxLocationLinks = 16;
constexpr size_t kMaxNameLength = 256;

std::string SourceOf(const Location* location) {
  for (int links = 0; location != nullptr && links < kMaxLocationLinks; ++links) {
    if (!location->file.empty()) {
      return absl::StrCat(location->file.substr(0, kMaxNameLength), ":", location->line);
    }
    location = location->next;
  }
  return "";
}

void MakeOrigins(std::vector<Operation>& operations) {
  for (Operation& op : operations) {
    // Of "jit(f)/layer/add", the last part.
    std::string_view name = NameOf(op.location);
    name.remove_prefix(name.rfind('/') + 1);
    Origin origin{std::string(name), op.place, SourceOf(op.location)};
    if (!origin.Where().empty()) op.origin = std::make_shared<const Origin>(std::move(origin));
    for (Region& region : op.regions) MakeOrigins(region.operations);
  }
}

absl::Status CountDevices(const Operation& module, Program& program) {
  const auto count = [&](std::string_view name) {
    const Number* number = As<Number>(Find(module.attributes, name));
    return number == nullptr ? 1 : static_cast<int64_t>(number->bits);
  };
  program.replicas = count("mhlo.num_replicas");
  program.partitions = count("mhlo.num_partitions");
  return DeviceGrid{program.replicas, program.partitions}.Validate();
}

}  // namespace

bool Type::is_static() const {
  return kind == Kind::kTensor && std::ranges::all_of(shape.dims, [](int64_t n) { return n >= 0; });
}

int64_t Type::ArraysBefore(int64_t index) const {
  int64_t count = 0;
  for (int64_t i = 0; i < index; ++i) count += members[i]->arrays;
  return count;
}

bool Type::Admits(const Shape& actual) const {
  if (kind == Kind::kUnrankedTensor) return shape.type == actual.type;
  return kind == Kind::kTensor && shape.type == actual.type &&
         std::ranges::equal(shape.dims, actual.dims,
                            [](int64_t own, int64_t extent) { return own < 0 || own == extent; });
}

std::string Type::ToString() const {
  switch (kind) {
    case Kind::kElement: return std::string(Name(shape.type));
    case Kind::kUnrankedTensor: return absl::StrCat(shape.type, "[...]");
    case Kind::kTuple: return "a tuple";
    case Kind::kOther: return std::string(name);
    case Kind::kTensor: break;
  }
  std::string text = absl::StrCat(shape.type, "[");
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    const int64_t extent = shape.dims[axis];
    absl::StrAppend(&text, axis == 0 ? "" : ",", extent < 0 ? "?" : absl::StrCat(extent));
  }
  return text + "]";
}

void AppendArrayTypes(const Type& type, TypeList& types) {
  if (type.kind != Type::Kind::kTuple) return types.push_back(&type);
  for (const Type* member : type.members) {
    if (member->arrays != 0) AppendArrayTypes(*member, types);
  }
}

const Attribute* Find(const Dictionary& dictionary, std::string_view name) {
  const auto found = std::ranges::find(dictionary, name, &NamedAttribute::name);
  return found == dictionary.end() ? nullptr : found->value;
}

const Type* Program::NewTuple(std::vector<const Type*> members) {
  constexpr int64_t kSaturated = int64_t{1} << 31;
  Type tuple{.kind = Type::Kind::kTuple, .members = std::move(members), .arrays = 0};
  for (const Type* member : tuple.members) {
    tuple.arrays = std::min(tuple.arrays + member->arrays, kSaturated);
    tuple.depth = std::max(tuple.depth, member->depth + 1);
  }
  if (tuple.depth > kMaxNesting) return NewType({.name = "tuples that nest over 100 deep"});
  return NewType(std::move(tuple));
}

const Type* Program::NewTensor(const Dims* dims, const Type& element) {
  if (element.kind == Type::Kind::kOther) return &element;
  if (element.kind != Type::Kind::kElement) return NewType({.name = "tensors of tensors"});
  if (dims == nullptr) return NewType({Type::Kind::kUnrankedTensor, element.shape});
  if (dims->size() > kMaxRank) return NewType({.name = "tensors of a rank over 64"});
  return NewType({Type::Kind::kTensor, element.shape.WithDims(*dims)});
}

ValueId Program::NewValues(absl::Span<const Type* const> value_types) {
  const auto first = static_cast<ValueId>(type_of_value.size());
  type_of_value.insert(type_of_value.end(), value_types.begin(), value_types.end());
  return first;
}

absl::Status Link(Program& program, std::vector<Operation> operations) {
  MakeOrigins(operations);
  if (operations.size() == 1 && operations[0].name == "builtin.module") {
    Operation module = std::move(operations[0]);
    BRAZE_RETURN_IF_ERROR(ErrorAt(program, module, nullptr, CountDevices(module, program)));
    if (const auto* name = As<std::string_view>(Find(module.attributes, "sym_name"))) {
      program.name = *name;
    }
    operations.clear();
    if (!module.regions.empty()) operations = std::move(module.regions[0].operations);
  }
  program.operations = std::move(operations);
  for (const Operation& op : program.operations) {
    const auto* name = As<std::string_view>(Find(op.attributes, "sym_name"));
    if (op.name == "sdy.mesh" && name != nullptr)
      program.meshes[*name] = Find(op.attributes, "mesh");
    if (op.name != "func.func" || op.regions.empty() || op.regions[0].operations.empty()) continue;
    if (name == nullptr || !program.functions.emplace(*name, &op).second) {
      return ErrorAt(program, op, nullptr, InvalidArgument("a function needs a name of its own"));
    }
  }
  return absl::OkStatus();
}

std::string_view NameOf(const Location* location) {
  for (int links = 0; location != nullptr && links < kMaxLocationLinks; ++links) {
    // JAX puts the op's type, such as "add:", in front of its name.
    if (!location->name.empty() && !location->name.ends_with(':')) {
      return location->name.substr(0, kMaxNameLength);
    }
    location = location->next;
  }
  return "";
}

absl::Status ErrorAt(const Program& program, const Operation& op, const Origin* source,
                     const absl::Status& cause) {
  if (cause.ok()) return cause;
  std::string message(cause.message());
  if (source != nullptr && !source->source.empty()) {
    absl::StrAppend(&message, " (from ", source->source, ")");
  }
  if (!op.excerpt.empty()) absl::StrAppend(&message, "\n  ", op.excerpt);
  return At(op.place.empty() ? program.file_name : op.place, {cause.code(), message});
}

}  // namespace braze::mlir
