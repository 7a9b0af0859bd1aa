// Imports StableHLO: the pretty and generic text forms, and portable artifacts (VHLO bytecode).
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/import/stablehlo/version.h"
#include "compiler/ir/graph.h"

namespace braze {
namespace mlir {
struct Operation;
struct Program;
}  // namespace mlir

// The extent of an axis that a shape-polymorphic program leaves open.
inline constexpr int64_t kDynamicExtent = -1;

bool IsMlirBytecode(std::string_view contents);

// A parsed program. It is immutable, and copies share it.
class StableHloProgram {
 public:
  // An array that the entry takes; tuples are flattened. A token has the shape token[].
  struct Parameter {
    // From the program's locations or attributes, and failing that "arg0", "arg1", ...
    std::string name;
    // May hold kDynamicExtent.
    Shape shape;
  };

  // Reads text or bytecode, and keeps no reference to it. `file_name` is for messages.
  static absl::StatusOr<StableHloProgram> Parse(std::string_view contents,
                                                std::string_view file_name = "");

  // The module's name, such as "jit_f". It may be empty.
  const std::string& name() const;
  // Of `main`, or of the only public function.
  const std::vector<Parameter>& parameters() const { return parameters_; }
  // Whether any parameter has a dynamic extent.
  bool is_polymorphic() const;
  int64_t device_count() const;
  // Whether Convert might replicate it, and so add an axis to its parameters.
  bool may_be_per_device() const;
  // Where JAX wants a result, such as "pinned_host". Empty if the program does not say.
  std::string_view ResultMemoryKind(size_t index) const;

  // Specializes the program for arguments of `shapes`, which may be left out unless it is
  // polymorphic. All conversions share the program's constants. Thread-safe.
  absl::StatusOr<Module> Convert(absl::Span<const Shape> shapes = {}) const;
  // The same for several devices that each hold their own tiles: the module has the shardings that
  // the program asks for. They are open where it leaves the choice.
  absl::StatusOr<Module> ConvertSharded() const;
  // For PropagateShardings.
  std::vector<Sharding> MeshAxes() const;

 private:
  StableHloProgram() = default;

  std::shared_ptr<const mlir::Program> program_;
  const mlir::Operation* entry_ = nullptr;
  std::vector<Parameter> parameters_;
};

}  // namespace braze
