#include "compiler/import/stablehlo/import.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "compiler/devices/replicas.h"
#include "compiler/import/stablehlo/converter.h"
#include "compiler/import/stablehlo/inlining_limits.h"
#include "compiler/import/stablehlo/op_rules.h"
#include "compiler/import/stablehlo/readers.h"
#include "compiler/import/stablehlo/shardings.h"
#include "runtime/status.h"

namespace braze {
namespace {

using mlir::As;
using mlir::Find;

absl::StatusOr<const mlir::Operation*> FindEntry(const mlir::Program& program) {
  if (const auto main = program.functions.find("main"); main != program.functions.end()) {
    return main->second;
  }
  std::vector<const mlir::Operation*> candidates;
  for (const auto& [name, function] : program.functions) {
    const auto* visibility = As<std::string_view>(Find(function->attributes, "sym_visibility"));
    if (visibility == nullptr || *visibility != "private") candidates.push_back(function);
  }
  if (candidates.size() == 1) return candidates[0];
  return At(program.file_name,
            InvalidArgument("the program needs a function @main, or exactly one public function; ",
                            "it has ", candidates.size()));
}

// `list` is "arg_attrs" or "res_attrs".
const mlir::Attribute* ListedAttribute(const mlir::Operation& function, std::string_view list,
                                       size_t index, std::string_view name) {
  const auto* all = As<mlir::AttributeList>(Find(function.attributes, list));
  if (all == nullptr || index >= all->size()) return nullptr;
  const auto* own = As<mlir::Dictionary>((*all)[index]);
  return own == nullptr ? nullptr : Find(*own, name);
}

const mlir::Attribute* ArgumentAttribute(const mlir::Operation& function, size_t index,
                                         std::string_view name) {
  return ListedAttribute(function, "arg_attrs", index, name);
}

// Empty where the program has no better name than a number.
std::string_view ArgumentName(const mlir::Operation& function, size_t index) {
  constexpr size_t kMaxLength = 256;
  for (std::string_view key :
       {"jax.arg_info", "jax.global_constant", "mhlo.name", "tf._user_specified_name"}) {
    if (const auto* name = As<std::string_view>(ArgumentAttribute(function, index, key))) {
      return name->substr(0, kMaxLength);
    }
  }
  const mlir::Region::Argument& argument = function.regions[0].arguments[index];
  if (const std::string_view name = NameOf(argument.location); !name.empty()) return name;
  const std::string_view number = absl::StripPrefix(argument.name, "arg");
  return std::ranges::all_of(number, absl::ascii_isdigit) ? "" : argument.name;
}

// The entry of a shape-polymorphic export is a wrapper, and the function that it wraps has the
// names.
std::vector<std::string_view> ArgumentNames(const mlir::Program& program,
                                            const mlir::Operation& entry) {
  const mlir::Region& body = entry.regions[0];
  std::vector<std::string_view> names;
  while (names.size() < body.arguments.size()) names.push_back(ArgumentName(entry, names.size()));
  const auto wrapped = program.functions.find("_wrapped_jax_export_main");
  if (wrapped == program.functions.end()) return names;
  const size_t count = wrapped->second->regions[0].arguments.size();
  // It takes the sizes first.
  for (size_t from_end = 1; from_end <= std::min(count, names.size()); ++from_end) {
    const std::string_view name = ArgumentName(*wrapped->second, count - from_end);
    std::string_view& own = names[names.size() - from_end];
    if (own.empty()) own = name;
  }
  return names;
}

absl::StatusOr<std::vector<StableHloProgram::Parameter>> ListParameters(
    const mlir::Program& program, const mlir::Operation& function) {
  const mlir::Region& body = function.regions[0];
  std::vector<StableHloProgram::Parameter> parameters;
  const std::vector<std::string_view> names = ArgumentNames(program, function);
  absl::flat_hash_set<std::string> taken;
  for (size_t index = 0; index < body.arguments.size(); ++index) {
    mlir::TypeList types;
    AppendArrayTypes(*program.type_of_value[body.first_value + index], types);
    for (const mlir::Type* type : types) {
      std::string name(types.size() == 1 ? names[index] : "");
      if (name.empty() || taken.contains(name)) name = absl::StrCat("arg", parameters.size());
      while (!taken.insert(name).second) name += '_';
      if (type->kind == mlir::Type::Kind::kOther) {
        return Unimplemented("the parameter ", name, ": ", type->name, " are not supported");
      }
      if (type->kind != mlir::Type::Kind::kTensor) {
        return Unimplemented("the parameter ", name, " must be a tensor of known rank");
      }
      if (type->is_static()) BRAZE_RETURN_IF_ERROR(type->shape.Validate());
      parameters.push_back({std::move(name), type->shape});
    }
  }
  return parameters;
}

// Tuples take no part.
std::vector<std::pair<int, int>> ListDonations(const mlir::Program& program,
                                               const mlir::Operation& function,
                                               const Graph& graph) {
  const mlir::Region& body = function.regions[0];
  const bool flat_results = body.operations.back().operands.size() == graph.results().size();
  std::vector<std::pair<int, int>> donations;
  absl::flat_hash_set<uint64_t> taken;
  int position = 0;
  for (size_t index = 0; index < body.arguments.size(); ++index) {
    const mlir::Type& type = *program.type_of_value[body.first_value + index];
    const int parameter = std::exchange(position, position + static_cast<int>(type.arrays));
    if (type.kind != mlir::Type::Kind::kTensor) continue;
    const auto* result = As<mlir::Number>(ArgumentAttribute(function, index, "tf.aliasing_output"));
    const auto* donor = As<mlir::Number>(ArgumentAttribute(function, index, "jax.buffer_donor"));
    if (result != nullptr && flat_results && result->bits < graph.results().size() &&
        graph.results()[result->bits].shape().bytes() ==
            graph.parameters()[parameter].shape().bytes() &&
        taken.insert(result->bits).second) {
      donations.emplace_back(parameter, static_cast<int>(result->bits));
    } else if (result != nullptr || (donor != nullptr && donor->bits != 0)) {
      donations.emplace_back(parameter, -1);
    }
  }
  return donations;
}

absl::StatusOr<std::vector<Sharding>> ListShardings(const mlir::Program& program,
                                                    const mlir::Operation& function,
                                                    std::string_view list, ValueSpan arrays) {
  std::vector<Sharding> shardings;
  for (Value array : arrays) {
    const size_t index = shardings.size();
    if (ListedAttribute(function, list, index, "mhlo.sharding") != nullptr) {
      return Unimplemented(
          "GSPMD's shardings are not supported; leave jax_use_shardy_partitioner on");
    }
    BRAZE_ASSIGN_OR_RETURN(
        const mlir::MeshSharding read,
        ReadSharding(program, ListedAttribute(function, list, index, "sdy.sharding"),
                     array.rank()));
    BRAZE_ASSIGN_OR_RETURN(const Sharding sharding, read.Resolve());
    if (sharding.WholeOf(sharding.TileOf(array.shape())) != array.shape()) {
      return InvalidArgument("the sharding of ", array.shape(), " does not give equal tiles");
    }
    shardings.push_back(sharding);
  }
  return shardings;
}

}  // namespace

bool IsMlirBytecode(std::string_view contents) {
  return contents.starts_with(mlir::kBytecodeMagic);
}

absl::StatusOr<StableHloProgram> StableHloProgram::Parse(std::string_view contents,
                                                         std::string_view file_name) {
  StableHloProgram parsed;
  BRAZE_ASSIGN_OR_RETURN(parsed.program_, IsMlirBytecode(contents)
                                              ? mlir::ReadBytecode(contents, file_name)
                                              : mlir::ReadText(contents, file_name));
  const mlir::Program& program = *parsed.program_;
  BRAZE_ASSIGN_OR_RETURN(parsed.entry_, FindEntry(program));
  BRAZE_RETURN_IF_ERROR(CheckInliningLimits(program, *parsed.entry_));
  absl::StatusOr<std::vector<Parameter>> parameters = ListParameters(program, *parsed.entry_);
  BRAZE_RETURN_IF_ERROR(ErrorAt(program, *parsed.entry_, nullptr, parameters.status()));
  parsed.parameters_ = *std::move(parameters);
  return parsed;
}

const std::string& StableHloProgram::name() const { return program_->name; }

bool StableHloProgram::is_polymorphic() const {
  return std::ranges::any_of(parameters_, [](const Parameter& parameter) {
    return Contains(parameter.shape.dims, kDynamicExtent);
  });
}

std::string_view StableHloProgram::ResultMemoryKind(size_t index) const {
  const auto* kind =
      As<std::string_view>(ListedAttribute(*entry_, "res_attrs", index, "mhlo.memory_kind"));
  return kind == nullptr ? "" : *kind;
}

absl::StatusOr<Module> StableHloProgram::Convert(absl::Span<const Shape> shapes) const {
  if (shapes.size() != parameters_.size() && (!shapes.empty() || is_polymorphic())) {
    return InvalidArgument("the program needs the shapes of its ", parameters_.size(),
                           " arguments, but was given ", shapes.size());
  }
  std::vector<mlir::Input> inputs;
  inputs.reserve(parameters_.size());
  for (const auto& [name, declared] : parameters_) {
    const Shape& shape = shapes.empty() ? declared : shapes[inputs.size()];
    if (const mlir::Type type{mlir::Type::Kind::kTensor, declared}; !type.Admits(shape)) {
      return InvalidArgument("the parameter ", name, " is ", type.ToString(), ", but was given ",
                             shape);
    }
    inputs.push_back({name, shape});
  }
  BRAZE_ASSIGN_OR_RETURN(GraphPtr graph, ConvertFunction(*program_, *entry_, inputs));
  BRAZE_ASSIGN_OR_RETURN(Module module,
                         ReplicateIfPerDevice({graph, ListDonations(*program_, *entry_, *graph)},
                                              {program_->replicas, program_->partitions}));
  if (module.replicas == 1 || !is_polymorphic()) return module;
  return Unimplemented("a program for several replicas must have static shapes");
}

int64_t StableHloProgram::device_count() const { return program_->replicas * program_->partitions; }

std::vector<Sharding> StableHloProgram::MeshAxes() const { return ListMeshAxes(*program_); }

bool StableHloProgram::may_be_per_device() const {
  const auto is_used = [&](const mlir::OpRule& rule) {
    return program_->strings.contains(rule.name);
  };
  return program_->replicas > 1 || std::ranges::any_of(mlir::CollectiveRules(), is_used);
}

absl::StatusOr<Module> StableHloProgram::ConvertSharded() const {
  BRAZE_ASSIGN_OR_RETURN(Module module, Convert());
  if (module.replicas > 1) {
    return Unimplemented("on several devices, Braze takes programs in Shardy's form; this one has ",
                         "replicas, or collectives outside sdy.manual_computation");
  }
  BRAZE_ASSIGN_OR_RETURN(module.parameter_shardings, ListShardings(*program_, *entry_, "arg_attrs",
                                                                   module.entry->parameters()));
  BRAZE_ASSIGN_OR_RETURN(module.result_shardings,
                         ListShardings(*program_, *entry_, "res_attrs", module.entry->results()));
  return module;
}

}  // namespace braze
