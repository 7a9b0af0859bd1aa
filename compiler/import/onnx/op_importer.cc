#include "compiler/import/onnx/op_importer.h"

#include <algorithm>
#include <limits>
#include <memory>

#include "compiler/import/onnx/tensors.h"
#include "runtime/kernels/index_check.h"

namespace braze::onnx {

std::vector<Symbol> OpImporter::Import() && {
  if (node_.rule->run != nullptr) {
    RunOnHost();
  } else {
    for (const Expr output : node_.rule->import(*this))
      outputs_.push_back({Form::kTensor, {output}});
  }
  Check(b().status());
  for (size_t i = outputs_.size(); i < output_count(); ++i)
    RequireSupported(!Wants(i), "its output ", i);
  outputs_.resize(output_count());
  return std::move(outputs_);
}

void OpImporter::RunOnHost() {
  std::vector<Tensor> inputs(size());
  for (size_t i = 0; i < size(); ++i) {
    if (!Has(i)) continue;
    const std::optional<Tensor> known = scope_.Known((*this)[i]);
    if (!known) throw Postponed{.to_host = true};
    inputs[i] = *known;
  }
  for (const Tensor& output : node_.rule->run(node_, inputs)) {
    outputs_.push_back({Form::kTensor, {Constant(output)}});
  }
}

const Symbol& OpImporter::Any(size_t input) const {
  Require(input < size(), "lacks its input ", input);
  return inputs_[input];
}

Expr OpImporter::operator[](size_t input) const {
  Require(Any(input).form == Form::kTensor, "needs a tensor as its input ", input);
  return inputs_[input].items[0];
}

Expr OpImporter::OfRank(size_t input, int64_t rank) const {
  const Expr x = (*this)[input];
  Require(Rank(x) == rank, "needs rank ", rank, " in its input ", input, ", not ", x.shape());
  return x;
}

OptionalExpr OpImporter::Optional(size_t input) const {
  return Has(input) ? OptionalExpr((*this)[input]) : std::nullopt;
}

Exprs OpImporter::All() const {
  Exprs all = {(*this)[0]};
  for (size_t i = 1; i < size(); ++i) all.push_back((*this)[i]);
  return all;
}

Exprs OpImporter::Sequence(size_t input) const {
  Require(Any(input).form == Form::kSequence, "needs a sequence as its input ", input);
  return {inputs_[input].items.begin(), inputs_[input].items.end()};
}

Dims OpImporter::KnownInts(size_t input) const { return ToInts(scope_.Demand((*this)[input])); }

int64_t OpImporter::KnownInt(size_t input) const {
  const Dims ints = KnownInts(input);
  Require(ints.size() == 1, "needs one number as its input ", input);
  return ints[0];
}

std::vector<double> OpImporter::KnownFloats(size_t input) const {
  const Tensor tensor = scope_.Demand((*this)[input]);
  std::vector<double> numbers(tensor.shape().size());
  for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = tensor.number(i);
  return numbers;
}

double OpImporter::KnownFloat(size_t input) const {
  const std::vector<double> numbers = KnownFloats(input);
  Require(numbers.size() == 1, "needs one number as its input ", input);
  return numbers[0];
}

std::optional<Dims> OpImporter::AttributeOrInput(std::string_view name, size_t input) const {
  if (Has(name)) return Ints(name);
  return Has(input) ? std::optional(KnownInts(input)) : std::nullopt;
}

ElementType OpImporter::Type(std::string_view name, std::optional<ElementType> fallback) const {
  return fallback && Int(name, 0) == 0 ? *fallback : TypeFromCode(Int(name));
}

void OpImporter::SupportOnly(size_t inputs,
                             std::initializer_list<std::string_view> attributes) const {
  for (size_t i = inputs; i < size(); ++i) RequireSupported(!Has(i), "its input ", i);
  for (const Attribute& attribute : node_.attributes) {
    // ONNX Runtime saves the defaults too, and those turn nothing on.
    const bool is_off =
        attribute.ints == Dims{0} || attribute.strings == std::vector<std::string>{"NONE"};
    RequireSupported(is_off || std::ranges::count(attributes, attribute.name) != 0,
                     "its attribute '", attribute.name, "'");
  }
}

Exprs OpImporter::Give(std::vector<Symbol> outputs) {
  outputs_ = std::move(outputs);
  return {};
}

Expr OpImporter::Rounded(Expr wide, ElementType type) const {
  const Expr rounded = wide.Convert(type);
  if (type == ElementType::kF16) scope_.unrounded().insert_or_assign(rounded, wide);
  return rounded;
}

OptionalExpr OpImporter::Unrounded(Expr x) const {
  const auto found = scope_.unrounded().find(x);
  return found == scope_.unrounded().end() ? std::nullopt : OptionalExpr(found->second);
}

Expr OpImporter::CheckIndices(Expr indices, int64_t least, int64_t extent) const {
  Require(indices.type() == ElementType::kS32 || indices.type() == ElementType::kS64,
          "needs s32 or s64 indices, not ", indices.shape());
  bool may_be_negative = least < 0;
  if (const std::optional<Tensor> known = scope_.Known(indices)) {
    may_be_negative = false;
    for (const int64_t index : ToInts(*known)) {
      if (index < least || index >= extent) Refuse(IndexOutOfRange(index, least, extent - 1));
      may_be_negative |= index < 0;
    }
  } else if (!indices.shape().empty()) {
    const CallSite site{.target = std::string(kIndexCheck),
                        .config = absl::StrCat(least, ",", extent - 1),
                        .operands = {indices.shape()},
                        .results = {{ElementType::kToken, {}}}};
    b().CustomCall({indices},
                   {.site = std::make_shared<const CallSite>(site), .has_side_effect = true});
  }
  // A vector holds twice as many narrow indices.
  const bool narrow = extent <= std::numeric_limits<int32_t>::max();
  indices = indices.Convert(narrow ? ElementType::kS32 : ElementType::kS64);
  return may_be_negative ? Where(indices < 0, indices + extent, indices) : indices;
}

}  // namespace braze::onnx
