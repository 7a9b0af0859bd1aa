#include "compiler/import/onnx/load.h"

#include <algorithm>
#include <bit>
#include <set>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "compiler/import/onnx/fields.h"
#include "compiler/import/onnx/message.h"
#include "compiler/import/onnx/node_order.h"
#include "compiler/import/onnx/op_rules.h"
#include "compiler/import/onnx/refusal.h"
#include "compiler/import/onnx/scan.h"
#include "compiler/import/onnx/tensors.h"

namespace braze::onnx {
namespace {

// With functions inlined.
constexpr int64_t kMaxNodes = 1'000'000;
// Importing a recipe recurses this deep.
constexpr int kMaxRecipeDepth = 32;

using Opsets = absl::flat_hash_map<std::string_view, int64_t>;

std::string_view Domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

Opsets ReadOpsets(const std::vector<Message>& imports, Opsets opsets = {}) {
  for (const Message& opset : imports) {
    opsets[Domain(opset.String(field::opset::kDomain))] = opset.Int(field::opset::kVersion);
  }
  return opsets;
}

Declaration ReadDeclaration(const Message& info) {
  Declaration declaration{std::string(info.String(field::value_info::kName))};
  const Message tensor = info.Child(field::value_info::kType).Child(field::type::kTensor);
  const auto type =
      Catching([&] { return TypeFromCode(tensor.Int(field::tensor_type::kElement)); });
  if (type.ok()) declaration.type = *type;
  if (!tensor.Has(field::tensor_type::kShape)) return declaration;
  Dims& dims = declaration.dims.emplace();
  for (const Message& dim : tensor.Child(field::tensor_type::kShape).Children(field::shape::kDim)) {
    dims.push_back(dim.Has(field::dim::kValue) ? std::max<int64_t>(dim.Int(field::dim::kValue), -1)
                                               : -1);
    declaration.dim_names.emplace_back(dim.String(field::dim::kName));
  }
  return declaration;
}

// In early opsets, these broadcast, train or batch by rules of their own.
bool IsLegacy(std::string_view op, const NodeDef& node) {
  if (op == "Scan") return node.opset < 9;
  return node.opset < 7 &&
         (node.Has("broadcast") || op == "PRelu" || op == "Dropout" || op == "BatchNormalization");
}

// The names that a graph or a function's body can see, and what its nodes mean.
struct Context {
  int Find(std::string_view name) const {
    if (name.empty()) return kAbsent;
    for (const Context* context = this; context != nullptr; context = context->outer) {
      const auto found = context->slots.find(name);
      if (found != context->slots.end()) return found->second;
    }
    Refuse(InvalidArgument("nothing defines '", name, "'"));
  }

  const Opsets* opsets = nullptr;
  // The call whose attributes the nodes may refer to.
  const NodeDef* call = nullptr;
  const Context* outer = nullptr;
  int depth = 0;
  absl::flat_hash_map<std::string_view, int> slots;
};

class Loader {
 public:
  explicit Loader(Source& source)
      : source_(source), tensors_(source.file, source.path, source.external) {}

  ModelDef Load() && {
    const Message model(source_.file.bytes);
    const Opsets opsets = ReadOpsets(model.Children(field::model::kOpset));
    Require(model.Has(field::model::kGraph) && !opsets.empty(),
            "not a valid ONNX model: it has no graph or no opset, so it may be truncated");
    for (Message& function : model.Children(field::model::kFunction)) {
      const FunctionKey key = {Domain(function.String(field::function::kDomain)),
                               function.String(field::function::kName),
                               function.String(field::function::kOverload)};
      functions_.emplace(key, std::move(function));
    }
    const Message graph = model.Child(field::model::kGraph);
    model_.graph = ReadGraph(graph, {&opsets});
    if (!unsupported_.empty()) {
      Refuse(Unimplemented("the model uses what Braze does not support: ",
                           absl::StrJoin(unsupported_, ", ")));
    }
    ReadMetadata(model, graph);
    source_.external = tensors_.files();
    return std::move(model_);
  }

 private:
  using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

  void ReadMetadata(const Message& model, const Message& graph) {
    auto& header = model_.header;
    header["producer_name"] = model.String(field::model::kProducerName);
    header["producer_version"] = model.String(field::model::kProducerVersion);
    header["domain"] = model.String(field::model::kDomain);
    if (model.Has(field::model::kVersion))
      header["model_version"] = absl::StrCat(model.Int(field::model::kVersion));
    header["doc_string"] = model.String(field::model::kDoc);
    header["graph.name"] = graph.String(field::graph::kName);
    header["graph.doc_string"] = graph.String(field::graph::kDoc);
    for (const Message& entry : model.Children(field::model::kMetadata)) {
      model_.properties.emplace(entry.String(field::entry::kKey),
                                entry.String(field::entry::kValue));
    }
  }

  int AddLiteral(Tensor literal) {
    const int slot = model_.AddSlot();
    model_.slots[slot].literal = std::move(literal);
    return slot;
  }

  // A tensor of strings is listed with the ops that need it.
  Tensor ReadTensor(const Message& tensor, bool sparse) {
    auto read =
        Catching([&] { return sparse ? tensors_.ReadSparse(tensor) : tensors_.Read(tensor); });
    if (!absl::IsUnimplemented(read.status())) return Checked(std::move(read));
    unsupported_.insert(sparse ? "sparse tensors of strings or over 4 GB" : "tensors of strings");
    return IntTensor({});
  }

  GraphDef ReadGraph(const Message& message, Context context) {
    GraphDef graph{std::string(message.String(field::graph::kName))};
    for (const Message& tensor : message.Children(field::graph::kInitializer)) {
      context.slots[tensor.String(field::tensor::kName)] = AddLiteral(ReadTensor(tensor, false));
    }
    for (const Message& sparse : message.Children(field::graph::kSparseInitializer)) {
      context.slots[sparse.Child(field::sparse::kValues).String(field::tensor::kName)] =
          AddLiteral(ReadTensor(sparse, true));
    }
    const bool is_main = context.depth == 0;
    for (const Message& input : message.Children(field::graph::kInput)) {
      const std::string_view name = input.String(field::value_info::kName);
      const bool is_constant =
          context.slots.contains(name) && std::ranges::count(source_.overridden, name) == 0;
      if (!is_constant) graph.inputs.push_back(context.slots[name] = model_.AddSlot());
      if (!is_main) continue;
      (is_constant ? model_.overridable : model_.inputs).push_back(ReadDeclaration(input));
      if (!is_constant && !model_.inputs.back().type) NoteNotNumbers("input", name);
    }
    std::vector<std::string_view> outputs;
    for (const Message& output : message.Children(field::graph::kOutput)) {
      outputs.push_back(output.String(field::value_info::kName));
      const Declaration& declared = graph.declared_outputs.emplace_back(ReadDeclaration(output));
      const bool has_type = !output.String(field::value_info::kType).empty();
      if (is_main && has_type && !declared.type) NoteNotNumbers("output", declared.name);
    }
    AddNodes(message.Children(field::graph::kNode), outputs, context, graph);
    for (const std::string_view name : outputs) {
      graph.outputs.push_back(context.Find(name));
      Require(graph.outputs.back() != kAbsent, "an output of '", graph.name, "' has no value");
    }
    model_.FindCaptures(graph);
    return graph;
  }

  void NoteNotNumbers(std::string_view role, std::string_view name) {
    unsupported_.insert(absl::StrCat(role, " '", name, "' (not a tensor of numbers)"));
  }

  void AddNodes(const std::vector<Message>& nodes, absl::Span<const std::string_view> outputs,
                Context& context, GraphDef& graph) {
    RequireSupported(context.depth <= kMaxNesting, "nesting functions and graphs more than ",
                     kMaxNesting, " deep");
    node_count_ += std::ssize(nodes);
    RequireSupported(node_count_ <= kMaxNodes, "a model of more than ", kMaxNodes, " nodes");
    for (const int position : NeededNodes(nodes, outputs)) {
      const Message& node = nodes[position];
      const std::vector<std::string_view> names = node.Strings(field::node::kOutput);
      // Exporters do not always name their nodes.
      std::string_view name = node.String(field::node::kName);
      if (name.empty())
        name = *std::ranges::max_element(names, {}, [](auto n) { return !n.empty(); });
      auto origin = std::make_shared<const Origin>(Origin{
          std::string(name), absl::StrCat(node.String(field::node::kOp), " node '", name, "'")});
      const Slots slots = Within(context.depth == 0 ? origin->place : "",
                                 [&] { return AddNode(node, names, origin, context, graph); });
      for (size_t i = 0; i < names.size(); ++i) context.slots[names[i]] = slots[i];
    }
  }

  // Gives a slot for each of `outputs`.
  Slots AddNode(const Message& message, absl::Span<const std::string_view> outputs,
                OriginPtr origin, const Context& context, GraphDef& graph) {
    NodeDef node{.origin = std::move(origin)};
    for (const std::string_view name : message.Strings(field::node::kInput)) {
      node.inputs.push_back(context.Find(name));
    }
    AddAttributes(message.Children(field::node::kAttribute), context, node);
    const std::string_view domain = Domain(message.String(field::node::kDomain));
    const std::string_view op = message.String(field::node::kOp);
    const std::string name = domain.empty() ? std::string(op) : absl::StrCat(domain, ".", op);
    const auto function = functions_.find({domain, op, message.String(field::node::kOverload)});
    if (function != functions_.end()) {
      return Inline(function->second, std::move(node), outputs.size(), context, graph);
    }
    if (name == "Constant" && outputs.size() == 1) return {AddLiteral(ConstantOf(node))};

    for (const std::string_view output : outputs) {
      node.outputs.push_back(output.empty() ? kAbsent : model_.AddSlot());
    }
    const Slots slots = node.outputs;
    const auto opset = context.opsets->find(domain);
    node.opset = opset == context.opsets->end() ? 1 : opset->second;
    node.rule = FindOpRule(name);
    if (node.rule == nullptr && name != "Scan") {
      unsupported_.insert(name);
    } else if (domain.empty() && node.opset > kNewestOpset) {
      unsupported_.insert(
          absl::StrCat("opset ", node.opset, " (the newest is ", kNewestOpset, ")"));
    } else if (domain.empty() && IsLegacy(op, node)) {
      unsupported_.insert(absl::StrCat(name, " of opset ", node.opset));
    } else if (name == "Scan") {
      for (NodeDef& part : ScanAsLoop(node, model_)) Append(std::move(part), graph);
    } else {
      Append(std::move(node), graph);
    }
    return slots;
  }

  void Append(NodeDef node, GraphDef& graph) {
    model_.FindReads(node);
    int depth = 1;
    for (const int slot : node.inputs) {
      if (slot != kAbsent) depth = std::max(depth, model_.slots[slot].depth + 1);
    }
    if (!node.reads.empty() || !node.rule->is_formula() || depth > kMaxRecipeDepth) {
      graph.nodes.push_back(std::move(node));
      return;
    }
    const auto recipe = std::make_shared<const NodeDef>(std::move(node));
    for (const int slot : recipe->outputs) {
      if (slot != kAbsent) model_.slots[slot] = {.recipe = recipe, .depth = depth};
    }
  }

  Slots Inline(const Message& function, NodeDef call, size_t output_count, const Context& caller,
               GraphDef& graph) {
    const Opsets opsets = ReadOpsets(function.Children(field::function::kOpset), *caller.opsets);
    Context context{&opsets, &call, nullptr, caller.depth + 1};
    // The call's own attributes come first, so they hide these.
    AddAttributes(function.Children(field::function::kDefault), context, call);
    const std::vector<std::string_view> inputs = function.Strings(field::function::kInput);
    std::vector<std::string_view> outputs = function.Strings(field::function::kOutput);
    Require(call.inputs.size() <= inputs.size() && output_count <= outputs.size(), "the function ",
            function.String(field::function::kName), " takes ", inputs.size(), " inputs and gives ",
            outputs.size(), " outputs");
    call.inputs.resize(inputs.size(), kAbsent);
    for (size_t i = 0; i < inputs.size(); ++i) context.slots[inputs[i]] = call.inputs[i];
    outputs.resize(output_count);
    AddNodes(function.Children(field::function::kNode), outputs, context, graph);
    Slots slots;
    for (const std::string_view name : outputs) slots.push_back(context.Find(name));
    return slots;
  }

  void AddAttributes(const std::vector<Message>& attributes, const Context& context,
                     NodeDef& node) {
    for (const Message& message : attributes) {
      const std::string_view reference = message.String(field::attribute::kReference);
      const Attribute* given = context.call == nullptr ? nullptr : context.call->Find(reference);
      if (!reference.empty() && given == nullptr) continue;
      Attribute attribute = reference.empty() ? ReadAttribute(message, context) : *given;
      attribute.name = message.String(field::attribute::kName);
      node.attributes.push_back(std::move(attribute));
    }
  }

  Attribute ReadAttribute(const Message& message, const Context& context) {
    using namespace field::attribute;  // NOLINT(google-build-using-namespace)
    // Some writers leave out a value that is zero, and its type is then all that tells of it.
    enum : uint8_t { kOneFloat = 1, kOneInt = 2, kOneString = 3 };
    const int64_t type = message.Int(kType);
    Attribute attribute{.ints = message.Ints(kInts)};
    message.ForEachNumber(kFloats, sizeof(float), [&](uint64_t bits) {
      attribute.floats.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    });
    for (const std::string_view text : message.Strings(kStrings))
      attribute.strings.emplace_back(text);
    if (type == kOneInt || (type == 0 && message.Has(kInt))) attribute.ints = {message.Int(kInt)};
    if (type == kOneFloat || (type == 0 && message.Has(kFloat))) {
      attribute.floats = {message.Float(kFloat)};
    }
    if (type == kOneString || (type == 0 && message.Has(kString))) {
      attribute.strings = {std::string(message.String(kString))};
    }
    if (message.Has(kTensor)) attribute.tensor = ReadTensor(message.Child(kTensor), false);
    if (message.Has(kSparseTensor))
      attribute.tensor = ReadTensor(message.Child(kSparseTensor), true);
    if (message.Has(kGraph)) {
      attribute.graph = std::make_shared<const GraphDef>(ReadGraph(
          message.Child(kGraph), {context.opsets, context.call, &context, context.depth + 1}));
    }
    return attribute;
  }

  Tensor ConstantOf(const NodeDef& node) {
    Require(node.attributes.size() == 1, "a Constant needs one attribute");
    const Attribute& value = node.attributes[0];
    if (value.tensor.has_storage()) return value.tensor;
    if (value.name.starts_with("value_string")) unsupported_.insert("tensors of strings");
    const Tensor list = value.name.starts_with("value_int")
                            ? IntTensor(value.ints)
                            : FloatTensor(ElementType::kF32, value.floats);
    const bool is_scalar = !value.name.ends_with("s") && list.shape().size() == 1;
    return is_scalar ? list.Reinterpret({list.type(), {}}) : list;
  }

  Source& source_;
  TensorReader tensors_;
  absl::flat_hash_map<FunctionKey, Message> functions_;
  ModelDef model_;
  std::set<std::string> unsupported_;
  int64_t node_count_ = 0;
};

}  // namespace

// Writers put the fields in order, and the first is the version of the format.
bool LooksLikeOnnx(std::string_view bytes) { return bytes.starts_with('\x08'); }

absl::StatusOr<std::shared_ptr<const ModelDef>> Load(Source& source) {
  absl::StatusOr<ModelDef> model = Catching([&] { return Loader(source).Load(); });
  if (!model.ok()) return At(source.name, model.status());
  // The kernel maps whole runs of pages around those that were read.
  const std::string_view bytes = source.file.bytes;
  ReleaseMappedPages(reinterpret_cast<const std::byte*>(bytes.data()), std::ssize(bytes));
  return std::make_shared<const ModelDef>(*std::move(model));
}

}  // namespace braze::onnx
