// Instructions on arrays and tuples that are not plain ops of the op table.
#include <algorithm>
#include <utility>

#include "compiler/import/high_product.h"
#include "compiler/import/hlo/instruction_importer.h"
#include "compiler/ir/layout.h"
#include "runtime/element_bits.h"
#include "runtime/status.h"

namespace braze::hlo {

Values InstructionImporter::Constant() {
  Values values;
  for (const Tensor& literal : in_.literals) {
    const Dims& dims = in_.shape.arrays[values.size()].dims;
    values.push_back(literal.shape().dims == dims ? b_.Constant(literal) : b_.Splat(literal, dims));
  }
  return values;
}

Values InstructionImporter::TupleElement() {
  const int64_t index = ValueOf("index").Integer();
  const auto element = operands_.size() == 1 ? operands_[0].Find({index}) : std::nullopt;
  if (!element) {
    Fail(InvalidArgument("get-tuple-element needs one tuple with an element ", index));
    return {};
  }
  return Values(element->values.begin(), element->values.end());
}

Values InstructionImporter::Copy() {
  Values copies;
  for (Value operand : flat_operands_) copies.push_back(b_.Add(Op::kCopy, {operand})[0]);
  return copies;
}

// Side effects keep their order without the help of tokens.
Values InstructionImporter::AfterAll() { return {b_.Splat(ElementType::kToken, 0)}; }

Values InstructionImporter::AddDependency() {
  if (operands_.empty()) return {};
  return Values(operands_[0].values.begin(), operands_[0].values.end());
}

Values InstructionImporter::DimensionSize() {
  const Dims axes = ValueOf("dimensions").Integers();
  if (!OnArrays(1)) return {};
  const Shape& operand = flat_operands_[0].shape();
  if (axes.size() != 1 || axes[0] < 0 || axes[0] >= operand.rank()) {
    Fail(InvalidArgument("get-dimension-size needs one dimension of ", operand));
    return {};
  }
  return {b_.Splat(ElementType::kS32, static_cast<double>(operand.dims[axes[0]]))};
}

// XLA expands rng into a counter-based generator, whose counter this is. Fresh random bits serve.
Values InstructionImporter::RngState() {
  in_.Find("delta");
  if (!OnArrays(0)) return {};
  const Value low = b_.Splat(shape().type, 0);
  const Value high = b_.Constant(Tensor::ScalarFromBits(shape().type, HighestBits(shape().type)));
  return b_.Add(Op::kRng, {low, high}, RngAttrs{}, {shape()});
}

Values InstructionImporter::MultiplyHigh() {
  if (!OnArrays(2)) return {};
  return {HighProduct(b_, flat_operands_[0], flat_operands_[1])};
}

Values InstructionImporter::Gather() {
  Attributes attributes = GatherAttrs{};
  DescribeAttributes(Op::kGather, attributes, *this);
  const Dims sizes = ValueOf("slice_sizes").Integers();
  if (!OnArrays(2)) return {};
  return {
      b_.Gather(flat_operands_[0], flat_operands_[1], std::get<GatherAttrs>(attributes), sizes)};
}

Values InstructionImporter::BitcastConvert() {
  if (!OnArrays(1)) return {};
  return {b_.Bitcast(flat_operands_[0], shape().type)};
}

// The same bytes under another shape and layout.
Values InstructionImporter::Bitcast() {
  if (!OnArrays(1)) return {};
  Value value = flat_operands_[0];
  const int from = BitWidth(value.type());
  const int to = BitWidth(shape().type);
  if (value.shape().size() * from != shape().size() * to || std::min(from, to) == 0) {
    Fail(InvalidArgument("bitcast turns ", value.shape(), " into ", shape(),
                         "; their sizes must match"));
    return {};
  }
  value = b_.Transpose(value, *MajorToMinor(operands_[0].layouts[0], value.shape()));
  if (from < to && (value.rank() == 0 || value.dims().back() != to / from)) {
    value = b_.Reshape(value, {shape().size(), to / from});
  }
  const Dims order = *MajorToMinor(in_.shape.layouts[0], shape());
  value = b_.Reshape(b_.Bitcast(value, shape().type), Pick(shape().dims, order));
  return {b_.Transpose(value, InversePermutation(order))};
}

}  // namespace braze::hlo
