#include "compiler/import/onnx/shape_memo.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/import/onnx/op_rules.h"

namespace braze::onnx {

ShapeMemo::ShapeMemo(const ModelDef& model) : slots_(model.slots.size()) {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    const Tensor& literal = model.slots[slot].literal;
    slots_[slot].is_small_literal =
        literal.has_storage() && literal.shape().size() <= kMostElements;
  }
}

bool ShapeMemo::ReadsShape(const NodeDef& node) {
  return node.rule->name == "Shape" || node.rule->name == "Size";
}

bool ShapeMemo::Covers(const NodeDef& node) const {
  if (node.outputs.size() != 1 || node.outputs[0] == kAbsent || node.inputs.empty()) return false;
  if (ReadsShape(node)) return true;
  const auto known = [&](int slot) {
    return slot == kAbsent || slots_[slot].is_small_literal || slots_[slot].import == import_;
  };
  return std::ranges::all_of(node.inputs, known) && node.rule->is_formula();
}

bool ShapeMemo::Recall(const NodeDef& node, DimSpan dims) {
  Slot& own = slots_[node.outputs[0]];
  const auto unchanged = [&](int slot) {
    return slot == kAbsent || slots_[slot].changed < own.computed;
  };
  if (own.computed == 0 || DimSpan(own.dims) != dims ||
      !(ReadsShape(node) || std::ranges::all_of(node.inputs, unchanged))) {
    return false;
  }
  own.import = import_;
  return true;
}

void ShapeMemo::Remember(const NodeDef& node, DimSpan dims, Tensor output) {
  Slot& own = slots_[node.outputs[0]];
  const Tensor& old = own.value.tensor;
  if (!old.has_storage() || old.shape() != output.shape() ||
      std::memcmp(old.data(), output.data(), old.shape().bytes()) != 0) {
    own.value = {node.origin, std::move(output)};
    own.changed = ++clock_;
  }
  own.import = import_;
  own.dims.assign(dims.begin(), dims.end());
  own.computed = ++clock_;
}

std::shared_ptr<ShapeMemo> ShapeMemos::Borrow(const ModelDef& model) {
  std::unique_ptr<ShapeMemo> memo;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    memo = std::move(idle_.back());
    idle_.pop_back();
  }
  if (memo == nullptr) memo = std::make_unique<ShapeMemo>(model);
  memo->Begin();
  return {memo.release(), [this](ShapeMemo* returned) {
            const std::scoped_lock lock(mutex_);
            idle_.emplace_back(returned);
          }};
}

}  // namespace braze::onnx
