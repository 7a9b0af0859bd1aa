#include <algorithm>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "compiler/report/reporter.h"

namespace braze {
namespace {

using Remark = Remarks::Remark;

// An op that is spread over more steps than this, as a mask can be, is not passed on further.
constexpr size_t kMostInheritedSteps = 64;
constexpr size_t kLongestWayToAdd = 4;

OpKind KindOf(const SourceOp& op) { return Info(op.op).kind; }

// How much an op says about its step.
int Prominence(const SourceOp& op, bool multiplies) {
  switch (KindOf(op)) {
    case OpKind::kControl: return 4000;
    case OpKind::kContract: return multiplies ? 3000 : 5;
    case OpKind::kSource:
    case OpKind::kView: return Info(op.op).cost;
    case OpKind::kMap: return 10 + Info(op.op).cost;
    default: return op.op == Op::kDynamicUpdateSlice ? 10 : 2000;
  }
}

void SortAndMerge(std::vector<int>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

class Tracer {
 public:
  Tracer(const Remarks& remarks, const Sources& sources, Report& report)
      : sources_(sources), report_(report), ops_(report.ops), users_(ops_.size()) {
    for (int id = 0; id < std::ssize(ops_); ++id) {
      for (const int input : ops_[id].inputs) users_[input].push_back(id);
    }
    for (const Remark& remark : remarks.all()) {
      if (remark.product == nullptr) general_reason_ = remark.reason;
      if (const auto product = sources.Find(remark.product)) remarks_[*product].push_back(&remark);
    }
  }

  void Run() {
    for (int step = 0; step < std::ssize(report_.steps); ++step) {
      for (const int op : std::exchange(report_.steps[step].ops, {}))
        ops_[op].steps.push_back(step);
    }
    for (int id = 0; id < std::ssize(ops_); ++id) AddAbsorbed(id);
    for (int id = 0; id < std::ssize(ops_); ++id) {
      if (KindOf(ops_[id]) == OpKind::kContract) JudgeAdds(id);
    }
    InheritFromUsers();
    for (int id = 0; id < std::ssize(ops_); ++id) {
      for (const int step : ops_[id].steps) AddOp(id, report_.steps[step]);
    }
  }

 private:
  absl::Span<const Remark* const> RemarksOn(int product) const {
    const auto found = remarks_.find(product);
    return found == remarks_.end() ? absl::Span<const Remark* const>() : found->second;
  }

  static bool Multiplies(const StepReport& step, int product) {
    return std::ranges::binary_search(step.products, product);
  }

  std::vector<int> ProductSteps(int product) const {
    std::vector<int> steps = ops_[product].steps;
    std::erase_if(steps, [&](int step) { return !Multiplies(report_.steps[step], product); });
    return steps;
  }

  void AddAbsorbed(int product) {
    for (const Remark* remark : RemarksOn(product)) {
      const std::optional<int> user = sources_.Find(remark->user);
      if (!user || !remark->reason.empty()) continue;
      for (const int step : ProductSteps(product)) {
        if (!report_.steps[step].implementation.empty()) ops_[*user].steps.push_back(step);
      }
      SortAndMerge(ops_[*user].steps);
    }
  }

  // A rule gives its result the origin of the last op that it replaces, and a view that becomes
  // strides leaves no node at all.
  void InheritFromUsers() {
    std::vector<bool> varies(ops_.size());
    for (size_t id = 0; id < ops_.size(); ++id) {
      varies[id] = ops_[id].op == Op::kParameter || KindOf(ops_[id]) == OpKind::kControl ||
                   std::ranges::any_of(ops_[id].inputs, [&](int input) { return varies[input]; });
    }
    for (int64_t id = std::ssize(ops_) - 1; id >= 0; --id) {
      SourceOp& op = ops_[id];
      if (op.op == Op::kParameter) op.steps.clear();
      const bool is_light = KindOf(op) == OpKind::kMap || KindOf(op) == OpKind::kView;
      if (!op.steps.empty() || !is_light || !varies[id]) continue;
      for (const int user : users_[id]) {
        if (KindOf(ops_[user]) == OpKind::kControl) continue;
        op.steps.insert(op.steps.end(), ops_[user].steps.begin(), ops_[user].steps.end());
      }
      SortAndMerge(op.steps);
      op.steps.resize(std::min(op.steps.size(), kMostInheritedSteps));
    }
  }

  void AddOp(int id, StepReport& step) const {
    step.ops.push_back(id);
    const auto prominence = [&](int op) { return Prominence(ops_[op], Multiplies(step, op)); };
    if (!step.main_op || prominence(id) > prominence(*step.main_op)) step.main_op = id;
    if (!step.implementation.empty() || !Multiplies(step, id)) return;
    for (const Remark* remark : RemarksOn(id)) {
      if (remark->user != nullptr) continue;
      std::string note = absl::StrCat(ops_[id].op, " does not run on oneDNN: ", remark->reason);
      if (std::ranges::count(step.notes, note) == 0) step.notes.push_back(std::move(note));
    }
  }

  // Whether an add behind `op` still counts as one of the product: it is a view, or a scale.
  bool PassesOn(const SourceOp& op, int product) const {
    using enum Op;
    const auto is_scale = [&](int input) {
      return input == product || ops_[input].op == kBroadcast || ops_[input].shape.ends_with("[]");
    };
    if (op.op == kMultiply) return std::ranges::all_of(op.inputs, is_scale);
    return op.op == kReshape || op.op == kTranspose || op.op == kBroadcast || op.op == kSlice ||
           op.op == kCopy || op.op == kConvert || op.op == kOptimizationBarrier;
  }

  void JudgeAdds(int product) {
    const std::vector<int> steps = ProductSteps(product);
    if (steps.empty()) return;
    std::set<int> seen;
    std::vector<std::vector<int>> ways = {{product}};
    for (size_t next = 0; next < ways.size(); ++next) {
      for (const int user : users_[ways[next].back()]) {
        if (!seen.insert(user).second) continue;
        std::vector<int> way = ways[next];
        way.push_back(user);
        const SourceOp& op = ops_[user];
        if (PassesOn(op, ways[next].back()) && way.size() <= kLongestWayToAdd) ways.push_back(way);
        if ((op.op != Op::kAdd && op.op != Op::kSubtract) || op.steps.empty()) continue;
        if (std::ranges::find_first_of(op.steps, steps) != op.steps.end()) {
          ++report_.fused_adds;
        } else {
          report_.unfused_adds.push_back({product, user, Reason(way, steps[0])});
        }
      }
    }
  }

  // `way` leads from the product to the add.
  std::string Reason(const std::vector<int>& way, int product_step) const {
    const Remark* best = nullptr;
    int64_t best_rank = -1;
    for (const Remark* remark : RemarksOn(way[0])) {
      if (remark->reason.empty()) continue;
      if (remark->user == nullptr)
        return absl::StrCat("the product takes no post-ops or epilogue: ", remark->reason);
      // What is said of the op nearest to the add goes first.
      const auto at = std::ranges::find(way, sources_.Find(remark->user).value_or(-1));
      if (at != way.end() && at - way.begin() > best_rank) {
        best = remark;
        best_rank = at - way.begin();
      }
    }
    if (best != nullptr) return absl::StrCat("the ", best->user_op, " ", best->reason);
    if (!general_reason_.empty()) return std::string(general_reason_);
    const int add_step = ops_[way.back()].steps[0];
    if (report_.steps[add_step].parent != report_.steps[product_step].parent ||
        ops_[way.back()].parent != ops_[way[0]].parent) {
      return "the two are not in the same loop or branch";
    }
    return "by the time that epilogues were formed, earlier passes had parted the two";
  }

  const Sources& sources_;
  Report& report_;
  std::vector<SourceOp>& ops_;
  std::vector<std::vector<int>> users_;
  absl::flat_hash_map<int, std::vector<const Remark*>> remarks_;
  std::string_view general_reason_;
};

}  // namespace

void TraceOps(const Remarks& remarks, const Sources& sources, Report& report) {
  Tracer(remarks, sources, report).Run();
}

}  // namespace braze
