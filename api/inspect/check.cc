#include "api/inspect/check.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "api/inspect/noise.h"
#include "compiler/evaluator/evaluator.h"
#include "compiler/plan/planner.h"
#include "runtime/executable.h"
#include "runtime/progress.h"
#include "runtime/status.h"

namespace braze {
namespace {

using Clock = std::chrono::steady_clock;
using Reference = CheckOptions::Reference;
using Tensors = std::vector<Tensor>;

// About a second of the evaluator's time.
constexpr int64_t kEvaluatorBudget = 20'000'000;
constexpr int kNoiseTrials = 6;
// A correct result may be this many times as far from the reference as a noisy one is.
constexpr double kMargin = 4;

// Without asking how the program magnifies errors.
double LeastTolerance(ElementType type) {
  const ElementType real = RealType(type);
  return IsFloat(real) ? Epsilon(real) * (BitWidth(real) < 32 ? 1 : 8) : 0;
}

class Checker {
 public:
  Checker(const Module& module, absl::Span<const Tensor> arguments, const CheckOptions& options)
      : module_(module), arguments_(arguments), options_(options), compile_(options.compile) {
    compile_.dump_directory.clear();
    // By name too, for the passes that run the pipeline on each device's program.
    unoptimized_ = compile_;
    for (const Pass& pass : Pipeline()) {
      if (pass.optional) unoptimized_.disabled_passes.emplace_back(pass.name);
    }
  }

  absl::StatusOr<Verdict> Run(std::optional<Tensors> actual) && {
    if (!actual) {
      BRAZE_ASSIGN_OR_RETURN(actual, Execute(module_, options_.pipeline, compile_));
    }
    BRAZE_ASSIGN_OR_RETURN(const Tensors expected, RunReference());
    for (size_t i = 0; i < expected.size(); ++i) {
      const double tolerance = options_.tolerance.value_or(LeastTolerance(expected[i].type()));
      verdict_.results.push_back(
          {(*actual)[i], expected[i], Measure((*actual)[i], expected[i]), {tolerance, tolerance}});
    }
    if (!verdict_.agrees() && !options_.tolerance)
      BRAZE_RETURN_IF_ERROR(AllowForRounding(expected));
    if (!verdict_.agrees()) BRAZE_RETURN_IF_ERROR(FindCulprit());
    return std::move(verdict_);
  }

 private:
  absl::StatusOr<Tensors> Execute(const Module& module, absl::Span<const Pass> passes,
                                  const CompileOptions& compile,
                                  std::optional<Clock::duration> patience = std::nullopt) const {
    BRAZE_ASSIGN_OR_RETURN(const Module lowered, RunPasses(module, passes, compile));
    BRAZE_ASSIGN_OR_RETURN(Plan plan, MakePlan(lowered, compile));
    const Executable executable(std::move(plan));
    BRAZE_ASSIGN_OR_RETURN(const Tensors arguments, executable.CopyDonated(arguments_));
    RunOptions run;
    if (patience) {
      run.interrupt = [deadline = Clock::now() + *patience] {
        return Clock::now() < deadline ? absl::OkStatus() : absl::DeadlineExceededError("");
      };
    }
    Tensors results(executable.results().size());
    BRAZE_RETURN_IF_ERROR(executable.Run(arguments, absl::MakeSpan(results), run));
    return results;
  }

  // The passes from `first` on, with the optional ones off.
  std::vector<Pass> Unoptimized(size_t first = 0) const {
    std::vector<Pass> passes;
    for (const Pass& pass : options_.pipeline.subspan(first))
      passes.push_back(pass.optional ? SwitchedOff(pass) : pass);
    return passes;
  }

  absl::StatusOr<Tensors> RunReference() {
    const Progress progress("running the unoptimized program");
    if (options_.reference != Reference::kCompiled) {
      const bool is_forced = options_.reference == Reference::kEvaluator;
      auto results = Evaluate(*module_.entry, arguments_, is_forced ? kNoBudget : kEvaluatorBudget);
      if (results.ok() || is_forced) {
        verdict_.reference = Reference::kEvaluator;
        return results;
      }
    }
    return ExecuteUnoptimized();
  }

  absl::StatusOr<Tensors> ExecuteUnoptimized() {
    const Clock::time_point start = Clock::now();
    absl::StatusOr<Tensors> results = Execute(module_, Unoptimized(), unoptimized_);
    unoptimized_time_ = Clock::now() - start;
    return results;
  }

  // No fixed tolerance suits both a sum and a chaotic loop, so the program is asked.
  absl::Status AllowForRounding(Tensors plain) {
    Progress progress("measuring the effect of rounding", kNoiseTrials);
    if (verdict_.reference == Reference::kEvaluator) {
      BRAZE_ASSIGN_OR_RETURN(plain, ExecuteUnoptimized());
    }
    for (int trial = 0; trial < kNoiseTrials && !verdict_.agrees(); ++trial) {
      progress.Advance();
      BRAZE_ASSIGN_OR_RETURN(const Module noisy,
                             AddRoundingNoise(module_, trial, compile_.precision));
      // Noise may keep a loop from ending, or push an index out of range.
      const absl::StatusOr<Tensors> shaken = Execute(
          noisy, Unoptimized(), unoptimized_, 20 * unoptimized_time_ + std::chrono::seconds(2));
      for (size_t i = 0; shaken.ok() && i < plain.size(); ++i) {
        const Difference noise = Measure((*shaken)[i], plain[i]);
        const double least = LeastTolerance(plain[i].type());
        Difference& allowed = verdict_.results[i].allowed;
        allowed.largest = std::max(allowed.largest, least + kMargin * noise.largest);
        allowed.mean = std::max(allowed.mean, least + kMargin * noise.mean);
      }
    }
    return absl::OkStatus();
  }

  bool Agree(const absl::StatusOr<Tensors>& results) const {
    return results.ok() &&
           std::ranges::equal(*results, verdict_.results, [](const Tensor& own, ResultCheck check) {
             check.found = Measure(own, check.expected);
             return check.agrees();
           });
  }

  // In order rather than by bisection, since a later pass may hide an earlier one's fault.
  absl::Status FindCulprit() {
    Progress progress("trying pass", std::ssize(options_.pipeline));
    const bool evaluates = verdict_.reference == Reference::kEvaluator;
    Module module = module_;
    for (size_t i = 0; i < options_.pipeline.size(); ++i) {
      const Pass& pass = options_.pipeline[i];
      progress.Advance(pass.name);
      const GraphPtr before = module.entry;
      BRAZE_ASSIGN_OR_RETURN(module, RunPasses(module, {pass}, compile_));
      if (module.entry == before) continue;
      if (Agree(evaluates ? Evaluate(*module.entry, arguments_)
                          : Execute(module, Unoptimized(i + 1), unoptimized_)))
        continue;
      verdict_.culprit = i;
      break;
    }
    return absl::OkStatus();
  }

  const Module& module_;
  absl::Span<const Tensor> arguments_;
  const CheckOptions& options_;
  CompileOptions compile_, unoptimized_;
  Clock::duration unoptimized_time_{};
  Verdict verdict_;
};

}  // namespace

bool Verdict::agrees() const { return std::ranges::all_of(results, &ResultCheck::agrees); }

absl::StatusOr<Verdict> Check(const Module& module, absl::Span<const Tensor> arguments,
                              const CheckOptions& options, std::optional<Tensors> actual) {
  return Checker(module, arguments, options).Run(std::move(actual));
}

}  // namespace braze
