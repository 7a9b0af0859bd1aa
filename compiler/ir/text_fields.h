// Attributes as text. One description of an attribute struct, as a list of named fields, serves
// both to print it and to parse it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "compiler/ir/attributes.h"
#include "compiler/ir/ops.h"

namespace braze {

std::string ToText(bool value);
std::string ToText(int64_t value);
std::string ToText(double value);
std::string ToText(ElementType value);
std::string ToText(const Dims& value);    // {1,0}
std::string ToText(const Window& value);  // {size=3x3 stride=2x2 pad=1_1x0_1}

// False if the text is malformed.
bool FromText(std::string_view text, bool& value);
bool FromText(std::string_view text, int64_t& value);
bool FromText(std::string_view text, double& value);
bool FromText(std::string_view text, ElementType& value);
bool FromText(std::string_view text, Dims& value);
bool FromText(std::string_view text, Window& value);

// Reads integers with `separator` between them.
bool SplitIntegers(std::string_view text, char separator, Dims& values);

// The printer and the parser each implement Field.
class TextFields {
 public:
  using Print = absl::FunctionRef<std::string()>;
  using Parse = absl::FunctionRef<bool(std::string_view)>;

  virtual ~TextFields() = default;

  // A field that `print` gives no text for is left out. `parse` is called if the field is there.
  virtual void Field(std::string_view name, bool required, Print print, Parse parse) = 0;

  template <typename T>
  void Required(std::string_view name, T& value) {
    Field(
        name, true, [&] { return ToText(value); },
        [&](std::string_view text) { return FromText(text, value); });
  }

  // Left out where it is `usual`.
  template <typename T>
  void Optional(std::string_view name, T& value, const T& usual = {}) {
    T parsed = usual;
    bool printing = false;
    Field(
        name, false,
        [&] {
          printing = true;
          return value == usual ? "" : ToText(value);
        },
        [&](std::string_view text) { return FromText(text, parsed); });
    if (!printing) value = parsed;
  }

  // `names` are in the order of the enumerators.
  template <typename Enum>
  void Choice(std::string_view name, Enum& value, absl::Span<const std::string_view> names,
              bool required = true) {
    value = static_cast<Enum>(Choose(name, static_cast<size_t>(value), names, required));
  }

 private:
  size_t Choose(std::string_view name, size_t index, absl::Span<const std::string_view> names,
                bool required);
};

// The attributes of `op` with their initial values.
Attributes DefaultAttributes(Op op);

// Presents the attributes under the names that XLA gives them. Constants and custom calls have a
// syntax of their own, and no fields here.
void DescribeAttributes(Op op, Attributes& attributes, TextFields& fields);
void DescribeOneDnn(Op op, OneDnnAttrs& attrs, TextFields& fields);
void DescribeCollective(Op op, CollectiveAttrs& attrs, TextFields& fields);
void DescribeManual(ManualAttrs& attrs, TextFields& fields);

// The attributes that name the regions of `op`, one for each; for a conditional, the one list.
absl::Span<const std::string_view> RegionFields(Op op);

}  // namespace braze
