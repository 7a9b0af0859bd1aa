// The small values that follow from shapes, as the last import found them. Most nodes of an
// exported model compute such values, and few of these change with the length of a sequence.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "compiler/import/onnx/definitions.h"
#include "runtime/tensor.h"

namespace braze::onnx {

// Belongs to one import at a time. It saves work, and never changes what is imported.
class ShapeMemo {
 public:
  static constexpr int64_t kMostElements = 8;

  struct Value {
    // Of the node that gives it.
    OriginPtr origin;
    Tensor tensor;
  };

  explicit ShapeMemo(const ModelDef& model);

  // Forgets which slots have a value, but not the values.
  void Begin() { ++import_; }

  // Null unless this import has given the slot a value.
  const Value* Find(int slot) const {
    return slots_[slot].import == import_ ? &slots_[slot].value : nullptr;
  }
  void Clear(int slot) { slots_[slot].import = 0; }

  // Whether `node` has one output that is a function of small literals and values of this import,
  // or else of its input's shape.
  bool Covers(const NodeDef& node) const;
  static bool ReadsShape(const NodeDef& node);
  // Gives the output of a covered node the value that it had, if what it reads is unchanged. `dims`
  // are those that it reads, if any.
  bool Recall(const NodeDef& node, DimSpan dims);
  void Remember(const NodeDef& node, DimSpan dims, Tensor output);

 private:
  struct Slot {
    uint64_t import = 0;
    // On a clock that ticks at each change. A literal never changes.
    uint64_t changed = 0, computed = 0;
    bool is_small_literal = false;
    Dims dims;
    Value value;
  };

  std::vector<Slot> slots_;
  uint64_t import_ = 0, clock_ = 0;
};

// The memos of one model. Thread-safe.
class ShapeMemos {
 public:
  // It comes back when the last owner lets go, which must be while the model lives.
  std::shared_ptr<ShapeMemo> Borrow(const ModelDef& model);

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<ShapeMemo>> idle_;
};

}  // namespace braze::onnx
