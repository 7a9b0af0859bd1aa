#include "compiler/import/onnx/staged_runner.h"

#include <algorithm>
#include <limits>

#include "compiler/import/onnx/stage.h"
#include "compiler/import/onnx/tensors.h"

namespace braze::onnx {
namespace {

Datum DatumOf(Tensor tensor) { return {{Form::kTensor, {std::move(tensor)}}}; }

const Tensor& TensorOf(const Datum& datum) {
  Require(datum.form == Form::kTensor, "needs a tensor, not a sequence or an empty optional");
  return datum.items[0];
}

int64_t NumberOf(const Datum& datum) {
  Require(TensorOf(datum).shape().size() == 1, "needs one number, not ", TensorOf(datum).shape());
  return ToInts(TensorOf(datum))[0];
}

// With no rows, the declaration is all that tells their shape.
Tensor StackRows(absl::Span<const Tensor> rows, const Declaration& declared) {
  Shape row{declared.type.value_or(ElementType::kF32), declared.dims.value_or(Dims{})};
  std::ranges::replace(row.dims, -1, 0);
  if (!rows.empty()) row = rows[0].shape();
  Tensor stacked = Checked(Tensor::Allocate(row.WithDims(Concat({std::ssize(rows)}, row.dims))));
  for (std::byte* next = stacked.data(); const Tensor& each : rows) {
    Require(each.shape() == row, "cannot stack ", row, " and ", each.shape());
    next = std::copy_n(each.data(), row.bytes(), next);
  }
  return stacked;
}

}  // namespace

struct StagedRunner::CompiledStage : Stage {
  std::shared_ptr<const Executable> executable;
};

class StagedRunner::Execution {
 public:
  Execution(const StagedRunner& runner, const RunOptions& options)
      : runner_(runner), options_(options) {}

  std::vector<Datum> RunGraph(const GraphDef& graph, std::vector<Datum> inputs) {
    Require(inputs.size() == graph.inputs.size(), "passes ", inputs.size(),
            " values to the graph '", graph.name, "', which takes ", graph.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) environment_[graph.inputs[i]] = std::move(inputs[i]);
    std::shared_ptr<const CompiledStage> stage = Find(graph, std::vector<bool>(graph.nodes.size()));
    for (RunStage(*stage); !stage->is_last; RunStage(*stage)) stage = Find(graph, stage->after);
    return Get(graph.outputs);
  }

 private:
  const Datum& Get(int slot) const {
    static const auto* const kNothing = new Datum;
    const auto found = environment_.find(slot);
    return found == environment_.end() ? *kNothing : found->second;
  }

  std::vector<Datum> Get(const Slots& slots) const {
    std::vector<Datum> data;
    for (const int slot : slots) data.push_back(Get(slot));
    return data;
  }

  std::shared_ptr<const CompiledStage> Find(const GraphDef& graph, const std::vector<bool>& done) {
    const auto fits = [&](const std::shared_ptr<const CompiledStage>& stage) {
      const auto holds = [&](const Assumption& a) { return a.HoldsFor(Get(a.slot)); };
      return stage->before == done && std::ranges::all_of(stage->assumptions, holds);
    };
    std::unique_lock lock(runner_.mutex_);
    Versions& versions =
        runner_.cache_[{&graph, std::find(done.begin(), done.end(), false) - done.begin()}];
    if (const auto found = std::ranges::find_if(versions, fits); found != versions.end()) {
      versions.splice(versions.begin(), versions, found);
      return versions.front();
    }
    lock.unlock();
    auto stage = std::make_shared<CompiledStage>(
        CompiledStage{ImportStage(*runner_.model_, graph, done, environment_)});
    if (stage->graph != nullptr) {
      stage->executable = Checked(
          runner_.compile_({std::move(stage->graph)}, reinterpret_cast<uintptr_t>(&versions)));
    }
    // It is freed outside the lock.
    std::shared_ptr<const CompiledStage> evicted;
    const std::scoped_lock relock(runner_.mutex_);
    versions.push_front(stage);
    if (versions.size() > runner_.capacity_) {
      evicted = std::move(versions.back());
      versions.pop_back();
    }
    return stage;
  }

  void RunStage(const CompiledStage& stage) {
    std::vector<Tensor> arguments;
    for (const auto [slot, item] : stage.arguments) arguments.push_back(Get(slot).items[item]);
    std::vector<Tensor> results;
    if (stage.executable != nullptr) {
      results.resize(stage.executable->results().size());
      Check(stage.executable->Run(arguments, absl::MakeSpan(results), options_));
    }
    for (const auto& [slot, outputs] : stage.writes) {
      Datum datum{{outputs.form}, true};
      for (const auto& [constant, forwarded, result] : outputs.items) {
        datum.constant &= constant.has_storage();
        datum.items.push_back(constant.has_storage() ? constant
                              : forwarded            ? Get(forwarded->slot).items[forwarded->item]
                                                     : results[result]);
      }
      environment_[slot] = std::move(datum);
    }
    for (const NodeDef* node : stage.host_nodes) {
      Within(node->origin->place, [&] { RunOnHost(*node); });
    }
    for (const int slot : stage.dead) environment_.erase(slot);
  }

  void RunOnHost(const NodeDef& node) {
    std::vector<Datum> inputs = Get(node.inputs);
    std::vector<Datum> outputs;
    if (node.rule->name == "If") {
      outputs =
          RunGraph(node.Subgraph(NumberOf(inputs[0]) != 0 ? "then_branch" : "else_branch"), {});
    } else if (node.rule->name == "Loop") {
      outputs = RunLoop(node.Subgraph("body"), std::move(inputs));
    } else {
      RequireSupported(node.rule->run != nullptr, "a body whose shapes depend on data");
      std::vector<Tensor> tensors;
      for (const Datum& input : inputs) {
        tensors.push_back(input.form == Form::kNothing ? Tensor() : TensorOf(input));
      }
      for (Tensor& output : node.rule->run(node, tensors))
        outputs.push_back(DatumOf(std::move(output)));
    }
    Require(outputs.size() >= node.outputs.size(), "has only ", outputs.size(), " outputs");
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kAbsent) environment_[node.outputs[i]] = std::move(outputs[i]);
    }
  }

  // `state` is the trip count, the condition and the carried values; the importer has counted them.
  std::vector<Datum> RunLoop(const GraphDef& body, std::vector<Datum> state) {
    const int64_t trips =
        state[0].form == Form::kNothing ? std::numeric_limits<int64_t>::max() : NumberOf(state[0]);
    if (state[1].form == Form::kNothing) state[1] = DatumOf(Tensor::Scalar(ElementType::kPred, 1));
    const size_t first_scanned = state.size() - 1;
    std::vector<std::vector<Tensor>> rows(body.outputs.size() - first_scanned);
    for (int64_t trip = 0; trip < trips && NumberOf(state[1]) != 0; ++trip) {
      state[0] = DatumOf(Tensor::ScalarFromBits(ElementType::kS64, trip));
      // A counter that stayed a constant would be compiled anew for each of its values.
      for (Datum& carried : state) carried.constant = false;
      std::vector<Datum> next = RunGraph(body, state);
      for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(TensorOf(next[first_scanned + i]));
      std::move(next.begin(), next.begin() + first_scanned, state.begin() + 1);
      if (options_.interrupt) Check(options_.interrupt());
    }
    state.erase(state.begin(), state.begin() + 2);
    for (size_t i = 0; i < rows.size(); ++i) {
      state.push_back(DatumOf(StackRows(rows[i], body.declared_outputs[first_scanned + i])));
    }
    return state;
  }

  const StagedRunner& runner_;
  const RunOptions& options_;
  Environment environment_;
};

absl::StatusOr<std::vector<Tensor>> StagedRunner::Run(absl::Span<const Tensor> arguments,
                                                      const RunOptions& options) const {
  std::vector<Datum> inputs;
  const Tensor* argument = arguments.data();
  for (int position = 0; position < std::ssize(model_->inputs); ++position) {
    const bool is_constant = constants_.contains(position);
    inputs.push_back(DatumOf(is_constant ? constants_.at(position) : *argument++));
    inputs.back().constant = is_constant;
  }
  return Catching([&] {
    std::vector<Datum> outputs =
        Execution(*this, options).RunGraph(model_->graph, std::move(inputs));
    std::vector<Tensor> results;
    for (const Datum& output : outputs) {
      // An argument, a constant or another result may have the same storage.
      const Tensor& tensor = TensorOf(output);
      const bool shared = tensor.storage().use_count() > 1;
      results.push_back(shared ? Checked(Tensor::CopyOf(tensor.shape(), tensor.data())) : tensor);
    }
    return results;
  });
}

}  // namespace braze::onnx
