#include "compiler/import/onnx/scope.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/evaluator/evaluator.h"
#include "compiler/import/onnx/op_importer.h"
#include "compiler/ir/queries.h"

namespace braze::onnx {
namespace {

// Covers shapes, and positions in a long sequence. The evaluator is too slow for more.
constexpr int64_t kMostEvaluated = 16384;
// An integer input of this size is a shape, axes or a count more likely than data.
constexpr int64_t kMostShapeElements = 8;
// Nested loops multiply the work of trying and unrolling them. Past this, they run on the host.
constexpr int64_t kMostInlinedNodes = 1 << 18;

bool IsLiteral(Value value) { return value.op() == Op::kConstant && !SplatOf(value); }

const Tensor* WholeLiteral(Value value) {
  if (value.op() != Op::kConstant) return nullptr;
  const Tensor& literal = value.node->attrs<ConstantAttrs>().literal;
  return literal.shape() == value.shape() ? &literal : nullptr;
}

// An array whose size is a value is data, however few elements it has this time. And products look
// for the dequantization behind their operands.
bool IsShapeLike(const NodeDef& node, Value output) {
  constexpr std::string_view kSizedByValues[] = {"Range", "ConstantOfShape", "Expand", "Tile"};
  const int64_t size = output.shape().size();
  return size > 0 && size <= ShapeMemo::kMostElements && node.rule->name != "DequantizeLinear" &&
         std::ranges::count(kSizedByValues, node.rule->name) == 0;
}

bool IsCheap(const Node& node) {
  if (node.op == Op::kConstant && IsLiteral(node.result())) return true;
  const auto small = [](Value value) { return value.shape().size() <= kMostEvaluated; };
  if (node.kind() == OpKind::kControl || node.HasSideEffect()) return false;
  if (node.kind() == OpKind::kContract && MultiplyAdds(node) > kMostEvaluated) return false;
  return std::ranges::all_of(node.results(), small) &&
         (node.kind() == OpKind::kView || std::ranges::all_of(node.operands, small));
}

}  // namespace

bool Assumption::HoldsFor(const Datum& given) const {
  const auto same = [](const Tensor& assumed, const Tensor& actual) {
    return assumed.shape() == actual.shape() &&
           (!assumed.has_storage() || assumed.data() == actual.data() ||
            std::memcmp(assumed.data(), actual.data(), actual.shape().bytes()) == 0);
  };
  return datum.form == given.form && std::ranges::equal(datum.items, given.items, same);
}

Scope::Scope(const ModelDef& model, const Environment& inputs, std::string name)
    : model_(model),
      inputs_(&inputs),
      root_(*this),
      memo_(model.memos->Borrow(model)),
      builder_(std::move(name)) {}

Scope::Scope(Scope& parent, std::string name)
    : model_(parent.model_),
      parent_(&parent),
      root_(parent.root_),
      memo_(parent.memo_),
      builder_(std::move(name)) {
  builder_.set_origin(parent.builder_.origin());
}

Symbol Scope::Get(int slot) {
  if (slot == kAbsent) return {};
  if (const auto found = symbols_.find(slot); found != symbols_.end()) return found->second;
  const SlotDef& definition = model_.slots[slot];
  if (definition.recipe != nullptr && memo_->Find(slot) == nullptr) {
    Import(*definition.recipe);
    if (memo_->Find(slot) == nullptr) return symbols_[slot];
  }
  // A constant does not belong to the node that reads it, nor to an If around that node.
  const OriginPtr reader = builder_.origin();
  Symbol symbol;
  if (const ShapeMemo::Value* known = memo_->Find(slot)) {
    builder_.set_origin(known->origin);
    symbol = {Form::kTensor, {Wrap(builder_, builder_.Constant(known->tensor))}};
  } else if (definition.literal.has_storage()) {
    builder_.set_origin(nullptr);
    symbol = {Form::kTensor, {Wrap(builder_, builder_.Constant(definition.literal))}};
  } else if (parent_ != nullptr) {
    symbol = parent_->Get(slot);
    for (Expr& item : symbol.items) item = Capture(item);
  } else {
    symbol = Read(slot);
  }
  builder_.set_origin(reader);
  return symbols_[slot] = std::move(symbol);
}

void Scope::Set(int slot, Symbol symbol) {
  if (slot == kAbsent) return;
  symbols_[slot] = std::move(symbol);
  memo_->Clear(slot);
}

Symbol Scope::Read(int slot) {
  const auto found = inputs_->find(slot);
  Require(found != inputs_->end(), "reads a value that its graph cannot see");
  Datum assumed = found->second;
  // The versions of a stage know it again by this name. The model's inputs have their own.
  if (assumed.items.empty() || assumed.items[0].has_storage())
    builder_.set_origin(std::make_shared<const Origin>(Origin{absl::StrCat("value", slot)}));
  Symbol symbol{assumed.form};
  for (Tensor& item : assumed.items) {
    if (assumed.constant) {
      symbol.items.push_back(Wrap(builder_, builder_.Constant(item)));
      continue;
    }
    bindings_.push_back(
        {static_cast<int>(assumptions_.size()), static_cast<int>(symbol.items.size())});
    symbol.items.push_back(Wrap(builder_, builder_.Parameter(item.shape())));
    item = Tensor(item.shape(), nullptr);
  }
  assumptions_.push_back({slot, std::move(assumed)});
  return symbol;
}

Expr Scope::Carry(Value initial) {
  arguments_.push_back(initial);
  carried_.push_back(true);
  return Wrap(builder_, builder_.Parameter(initial.shape()));
}

Expr Scope::Capture(Expr outer) {
  if (outer.value.op() == Op::kConstant)
    return {&builder_, builder_.Clone(*outer.value.node, {})[0]};
  const auto [entry, added] = captured_.try_emplace(outer);
  if (added) {
    entry->second = Carry(outer);
    carried_.back() = false;
  }
  return entry->second;
}

void Scope::Import(const NodeDef& node) {
  for (const int slot : node.inputs) {
    const NodeDef* recipe = slot == kAbsent ? nullptr : model_.slots[slot].recipe.get();
    if (recipe != nullptr && !symbols_.contains(slot) && memo_->Find(slot) == nullptr)
      Import(*recipe);
  }
  if (!memo_->Covers(node)) return ImportRule(node);
  Dims dims;
  if (ShapeMemo::ReadsShape(node)) {
    const Symbol input = Get(node.inputs[0]);
    if (input.form != Form::kTensor) return ImportRule(node);
    dims = input.items[0].dims();
  }
  if (!memo_->Recall(node, dims)) {
    ImportRule(node);
    const Symbol& output = symbols_[node.outputs[0]];
    if (output.form != Form::kTensor || !IsShapeLike(node, output.items[0])) return;
    const std::optional<Tensor> known = Known(output.items[0]);
    if (!known) return;
    memo_->Remember(node, dims, *known);
  }
  symbols_.erase(node.outputs[0]);
}

void Scope::ImportRule(const NodeDef& node) {
  std::vector<Symbol> inputs;
  inputs.reserve(node.inputs.size());
  for (const int slot : node.inputs) inputs.push_back(Get(slot));
  const OriginPtr outer = builder_.origin();
  builder_.set_origin(node.origin);
  const std::vector<Symbol> outputs = Within(
      node.origin->place, [&] { return OpImporter(node, *this, std::move(inputs)).Import(); });
  builder_.set_origin(outer);
  for (size_t i = 0; i < node.outputs.size(); ++i) Set(node.outputs[i], outputs[i]);
}

std::vector<Symbol> Scope::Inline(const GraphDef& graph, absl::Span<const Symbol> inputs) {
  Require(inputs.size() == graph.inputs.size(), "passes ", inputs.size(), " values to the graph '",
          graph.name, "', which takes ", graph.inputs.size());
  root_.inlined_nodes_ += std::ssize(graph.nodes) + 1;
  if (root_.inlined_nodes_ > kMostInlinedNodes) throw Postponed{.to_host = true};
  for (size_t i = 0; i < inputs.size(); ++i) Set(graph.inputs[i], inputs[i]);
  try {
    for (const NodeDef& node : graph.nodes) Import(node);
  } catch (const Postponed&) {
    // Only a graph that the host runs can have stages.
    throw Postponed{.to_host = true};
  }
  std::vector<Symbol> outputs;
  for (const int slot : graph.outputs) outputs.push_back(Get(slot));
  return outputs;
}

Scope::Need Scope::NeedOf(const Node& node) {
  Check(builder_.status());
  while (std::ssize(needs_) <= node.id) {
    const Node& next = builder_.graph().nodes()[needs_.size()];
    Need need = next.op == Op::kParameter ? NeedOfParameter(next) : Need::kNothing;
    for (const Value operand : next.operands) need = std::max(need, needs_[operand.node->id]);
    needs_.push_back(need == Need::kRunning || IsCheap(next) ? need : Need::kRunning);
  }
  return needs_[node.id];
}

Scope::Need Scope::NeedOfParameter(const Node& parameter) {
  if (parent_ == nullptr) {
    const Shape& shape = parameter.shape();
    const bool small =
        IsInteger(shape.type) && shape.rank() <= 1 && shape.size() <= kMostShapeElements;
    return small ? Need::kSmallInputs : Need::kRunning;
  }
  const int position = builder_.graph().ParameterNumber(parameter);
  return carried_[position] ? Need::kRunning : parent_->NeedOf(*arguments_[position].node);
}

std::optional<Tensor> Scope::Given(Value value) {
  if (parent_ != nullptr || value.op() != Op::kParameter) return std::nullopt;
  const Binding binding = bindings_[builder_.graph().ParameterNumber(*value.node)];
  const Datum& given = inputs_->at(assumptions_[binding.assumption].slot);
  if (!given.items[binding.item].has_storage()) return std::nullopt;
  return Evaluate(value);
}

std::optional<Tensor> Scope::Known(Value value) {
  if (const Tensor* literal = WholeLiteral(value)) return *literal;
  if (NeedOf(*value.node) != Need::kNothing) return std::nullopt;
  return Evaluate(value);
}

Tensor Scope::Demand(Value value) {
  if (value.shape().empty()) return Checked(Tensor::Allocate(value.shape()));
  RequireSupported(value.shape().size() <= kMostEvaluated, "a shape that depends on ",
                   value.shape());
  if (const Tensor* literal = WholeLiteral(value)) return *literal;
  const bool is_input = parent_ == nullptr && value.op() == Op::kParameter;
  if (!is_input && NeedOf(*value.node) == Need::kRunning) throw Postponed{};
  return Evaluate(value);
}

Tensor Scope::Evaluate(Value value) {
  for (std::vector<const Node*> pending = {value.node}; !pending.empty();) {
    const Node* node = pending.back();
    if (evaluated_.contains(node)) {
      pending.pop_back();
      continue;
    }
    std::vector<Tensor> operands;
    for (const Value operand : node->operands) {
      const auto found = evaluated_.find(operand.node);
      if (found == evaluated_.end()) {
        pending.push_back(operand.node);
      } else {
        operands.push_back(found->second[operand.index]);
      }
    }
    if (operands.size() < node->operands.size()) continue;
    evaluated_.emplace(node, node->op == Op::kParameter ? std::vector{EvaluateParameter(*node)}
                                                        : Checked(EvaluateNode(*node, operands)));
  }
  return evaluated_[value.node][value.index];
}

Tensor Scope::EvaluateParameter(const Node& parameter) {
  const int position = builder_.graph().ParameterNumber(parameter);
  if (parent_ != nullptr) return parent_->Evaluate(arguments_[position]);
  const Binding binding = bindings_[position];
  Assumption& assumption = assumptions_[binding.assumption];
  const Tensor& given = inputs_->at(assumption.slot).items[binding.item];
  if (!given.has_storage()) throw Postponed{};
  return assumption.datum.items[binding.item] =
             Checked(Tensor::CopyOf(given.shape(), given.data()));
}

}  // namespace braze::onnx
