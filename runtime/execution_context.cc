#include "runtime/execution_context.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "runtime/status.h"
#include "runtime/tiled_kernel.h"
#include "runtime/timeline.h"

namespace braze {
namespace {

constexpr int64_t kPage = 4096;

// The block ends right before a page that faults.
absl::StatusOr<std::shared_ptr<Storage>> AllocateGuarded(int64_t bytes) {
  const int64_t usable = RoundUp(bytes, kPage);
  void* pages = mmap(nullptr, usable + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return absl::ResourceExhaustedError("out of memory for guard pages");
  std::byte* start = static_cast<std::byte*>(pages) + kPage;
  mprotect(start, usable, PROT_READ | PROT_WRITE);
  return Storage::Wrap(start + usable - bytes, [=] { munmap(pages, usable + 2 * kPage); });
}

}  // namespace

absl::StatusOr<std::unique_ptr<ExecutionContext>> ExecutionContext::Create(const Plan& plan) {
  auto context = std::make_unique<ExecutionContext>(plan);
  context->states_ = context->MakeStates(plan.steps);
  BRAZE_RETURN_IF_ERROR(context->PlaceFixedBuffers());
  return context;
}

ExecutionContext::States ExecutionContext::MakeStates(const Steps& steps) {
  States states;
  for (const Step& step : steps) {
    StepState& state = states.emplace_back();
    state.number = step_count_++;
    if (const auto* call = std::get_if<CallStep>(&step)) {
      state.routine = call->routine->NewState(plan_.threads);
      scratch_stride_ =
          std::max(scratch_stride_, RoundUp(call->routine->scratch_bytes(), 2 * kBufferAlignment));
      call_buffers_.resize(std::max(call_buffers_.size(), call->slots.size()));
      call_sources_.resize(call_buffers_.size());
    } else if (const auto* loop = std::get_if<LoopStep>(&step)) {
      state.regions.push_back(MakeStates(loop->condition));
      state.regions.push_back(MakeStates(loop->body));
    } else {
      for (const Steps& branch : std::get<BranchStep>(step).branches) {
        state.regions.push_back(MakeStates(branch));
      }
    }
  }
  return states;
}

absl::Status ExecutionContext::PlaceFixedBuffers() {
  const int64_t scratch_bytes = scratch_stride_ * plan_.threads;
  if (plan_.guard_pages) {
    BRAZE_ASSIGN_OR_RETURN(guarded_.emplace_back(), AllocateGuarded(scratch_bytes));
    scratch_ = guarded_.back()->data();
  }
  workspace_ =
      std::make_unique<WorkspaceClaim>(plan_.guard_pages ? 0 : plan_.arena_bytes + scratch_bytes);
  addresses_.resize(plan_.buffers.size());
  sources_.resize(plan_.buffers.size());
  for (Slot slot = 0; slot < std::ssize(plan_.buffers); ++slot) {
    const Buffer& buffer = plan_.buffers[slot];
    if (buffer.kind == Buffer::Kind::kConstant) {
      sources_[slot] = plan_.constants[buffer.position].storage().get();
      addresses_[slot] = sources_[slot]->data();
    } else if (buffer.kind != Buffer::Kind::kArena) {
      external_slots_.push_back(slot);
    } else if (plan_.guard_pages) {
      BRAZE_ASSIGN_OR_RETURN(guarded_.emplace_back(), AllocateGuarded(buffer.bytes));
      addresses_[slot] = guarded_.back()->data();
    }
  }
  return absl::OkStatus();
}

absl::Status ExecutionContext::PlaceArena() {
  BRAZE_ASSIGN_OR_RETURN(std::byte * arena, workspace_->Acquire());
  if (plan_.guard_pages || arena == arena_) return absl::OkStatus();
  arena_ = arena;
  scratch_ = arena + plan_.arena_bytes;
  for (Slot slot = 0; slot < std::ssize(plan_.buffers); ++slot) {
    const Buffer& buffer = plan_.buffers[slot];
    if (buffer.kind == Buffer::Kind::kArena) addresses_[slot] = arena + buffer.position;
  }
  return absl::OkStatus();
}

absl::Status ExecutionContext::Run(absl::Span<const Tensor> arguments,
                                   absl::Span<const Tensor> results, const RunOptions& options) {
  const auto locate = [&](const Buffer& buffer) -> Place {
    if (buffer.kind == Buffer::Kind::kResult) return {results[buffer.position].data()};
    Storage* storage = arguments[buffer.position].storage().get();
    return {storage->data(), storage};
  };
  BRAZE_RETURN_IF_ERROR(Start(locate, options));
  const int64_t start = plan_.timeline != nullptr ? plan_.timeline->Start(arguments) : 0;
  absl::Status status = Resume();
  if (plan_.timeline != nullptr) plan_.timeline->Add(Timeline::kRun, start, false);
  return status;
}

absl::Status ExecutionContext::Start(absl::FunctionRef<Place(const Buffer&)> locate,
                                     const RunOptions& options) {
  for (Slot slot : external_slots_) {
    const Buffer& buffer = plan_.buffers[slot];
    const auto [address, source] = locate(buffer);
    addresses_[slot] = address;
    sources_[slot] =
        source == nullptr || plan_.parameters[buffer.position].donated ? nullptr : source;
  }
  options_ = &options;
  return PlaceArena();
}

absl::Status ExecutionContext::Resume() {
  absl::Status status = RunSteps(plan_.steps, states_);
  if (trail_.empty()) workspace_->Release();
  return status;
}

int64_t ExecutionContext::Recall() {
  if (trail_.empty()) return 0;
  const int64_t position = trail_.back();
  trail_.pop_back();
  return position;
}

absl::Status ExecutionContext::Remember(absl::Status status, int64_t position) {
  if (IsPause(status)) trail_.push_back(position);
  return status;
}

absl::Status ExecutionContext::RunSteps(const Steps& steps, const States& states) {
  if (plan_.timeline != nullptr) [[unlikely]]
    return TimeSteps(steps, states);
  for (int64_t i = Recall(); i < std::ssize(steps); ++i) {
    if (absl::Status status = RunStep(steps[i], states[i]); !status.ok()) {
      // A call that pauses is over, but a loop or a branch around it is not.
      return Remember(std::move(status), trail_.empty() ? i + 1 : i);
    }
  }
  return absl::OkStatus();
}

absl::Status ExecutionContext::TimeSteps(const Steps& steps, const States& states) {
  const bool is_nested = &steps != &plan_.steps;
  for (size_t i = 0; i < steps.size(); ++i) {
    const int64_t start = Timeline::Now();
    BRAZE_RETURN_IF_ERROR(RunStep(steps[i], states[i]));
    plan_.timeline->Add(states[i].number, start, is_nested);
  }
  return absl::OkStatus();
}

absl::Status ExecutionContext::RunStep(const Step& step, const StepState& state) {
  return std::visit([&](const auto& kind) { return RunStep(kind, state); },
                    static_cast<const Step::variant&>(step));
}

absl::Status ExecutionContext::RunStep(const CallStep& step, const StepState& state) {
  for (size_t i = 0; i < step.slots.size(); ++i) {
    call_buffers_[i] = addresses_[step.slots[i]];
    call_sources_[i] = sources_[step.slots[i]];
  }
  absl::Status status =
      step.routine->Run({call_buffers_.data(), call_sources_.data(), scratch_, scratch_stride_,
                         plan_.threads, state.routine.get(), *options_});
  if (status.ok() || (options_->shard != nullptr && IsPause(status))) return status;
  return At(step.origin, status);
}

void ExecutionContext::EnterLoop(const LoopStep& step, const StepState& state) {
  state.homes.clear();
  for (const auto& [carry, next] : step.swaps) {
    for (Slot slot : {carry, next}) state.homes.emplace_back(slot, addresses_[slot]);
  }
  for (Slot slot : step.weights) {
    Storage*& source = sources_[slot];
    if (source != nullptr && source->stability() != Storage::Stability::kMutable) continue;
    source =
        state.stand_ins.emplace_back(slot, source, Storage::Wrap(addresses_[slot])).storage.get();
    source->set_stability(Storage::Stability::kImmutable);
  }
}

absl::Status ExecutionContext::RunStep(const LoopStep& step, const StepState& state) {
  if (trail_.empty()) EnterLoop(step, state);
  // Each trip has two halves: the condition and the body.
  for (int64_t half = Recall(); half / 2 != step.trip_count; ++half) {
    if (half % 2 == 0 && !step.trip_count) {
      if (absl::Status status = RunSteps(step.condition, state.regions[0]); !status.ok())
        return Remember(std::move(status), half);
      if (*static_cast<const uint8_t*>(addresses_[step.predicate]) == 0) break;
    }
    half |= 1;
    if (absl::Status status = RunSteps(step.body, state.regions[1]); !status.ok())
      return Remember(std::move(status), half);
    for (const auto& [carry, next] : step.swaps) std::swap(addresses_[carry], addresses_[next]);
    BRAZE_RETURN_IF_ERROR(PollInterrupt(*options_));
  }
  LeaveLoop(state);
  return absl::OkStatus();
}

void ExecutionContext::LeaveLoop(const StepState& loop) {
  for (const auto& stand_in : loop.stand_ins) sources_[stand_in.slot] = stand_in.original;
  loop.stand_ins.clear();
  // What follows a loop expects each carry where the plan put it.
  for (const auto& [slot, home] : loop.homes) {
    if (addresses_[slot] == home) continue;
    const Slot guest = std::ranges::find(loop.homes, home, [&](const auto& other) {
                         return addresses_[other.first];
                       })->first;
    auto* bytes = static_cast<std::byte*>(home);
    std::swap_ranges(bytes, bytes + plan_.buffers[slot].bytes,
                     static_cast<std::byte*>(addresses_[slot]));
    std::swap(addresses_[slot], addresses_[guest]);
  }
}

absl::Status ExecutionContext::RunStep(const BranchStep& step, const StepState& state) {
  const int64_t taken =
      !trail_.empty() ? Recall()
                      : std::min<int64_t>(*static_cast<const uint32_t*>(addresses_[step.index]),
                                          std::ssize(step.branches) - 1);
  return Remember(RunSteps(step.branches[taken], state.regions[taken]), taken);
}

}  // namespace braze
