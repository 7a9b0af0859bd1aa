// A worker transforms a run of patches, has oneDNN multiply them by the transformed weights at all
// 36 points at once, and transforms them back, without any of it leaving its cache.
#include "runtime/onednn/winograd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "runtime/onednn/packed_weights.h"
#include "runtime/onednn/primitive.h"
#include "runtime/onednn/streaming_product.h"
#include "runtime/onednn/strided_copy.h"
#include "runtime/onednn/winograd_transforms.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"

namespace braze {
namespace {

using winograd::kPoints;
using winograd::kSide;
using winograd::kTaps;

constexpr ElementType kF32 = ElementType::kF32;
constexpr int64_t kNone = -1;

// There is one for the last block of features, and one for the others.
struct BlockKind {
  PrimitivePtr product;
  StridedCopy gather_weights;
};

struct alignas(128) Worker {
  std::array<PrimitiveCall, 2> products;
  // What its scratch memory holds.
  int64_t run = kNone;
  int64_t block = kNone;
};

struct State final : RoutineState {
  std::vector<Worker> workers;
};

class WinogradConvolution final : public Routine {
 public:
  WinogradConvolution(std::string name, WinogradPlan plan, ContractionBuffers buffers)
      : name_(std::move(name)),
        plan_(std::move(plan)),
        buffers_(std::move(buffers)),
        depth_(plan_.input[3]),
        across_(CeilDiv(plan_.output[2], kSide)),
        down_(CeilDiv(plan_.output[1], kSide)),
        patches_(plan_.output[0] * down_ * across_),
        runs_(CeilDiv(patches_, plan_.patches)),
        input_stride_(RoundUp(depth_, 16)),
        stride_(plan_.block_stride()),
        panel_size_((kPoints + kTaps * kTaps) * depth_ * stride_) {}

  absl::Status Prepare() override {
    // A patch's points lie together, so that the transforms touch few pages and cache sets.
    const auto by_patch = [&](int64_t features, int64_t stride) {
      return MemorySpec{kF32, {kPoints, plan_.patches, features}, {stride, kPoints * stride, 1}};
    };
    const Dims plain_strides = RowMajorStrides({kTaps, kTaps, depth_, stride_});
    for (const int64_t width : {plan_.Width(0), plan_.Width(plan_.blocks - 1)}) {
      const MemorySpec weights{kF32, {kPoints, depth_, width}, {depth_ * stride_, stride_, 1}};
      BRAZE_ASSIGN_OR_RETURN(PrimitivePtr product,
                             GetPrimitive({.kind = PrimitiveSpec::Kind::kMatMul,
                                           .lhs = by_patch(depth_, input_stride_),
                                           .rhs = weights,
                                           .result = by_patch(width, stride_)}));
      step_bytes_ =
          std::max({step_bytes_, product->scratchpad_bytes(), buffers_.epilogue.scratch_bytes()});
      kinds_.push_back(
          {std::move(product), StridedCopy({kTaps, kTaps, depth_, width}, plan_.weights.type,
                                           plan_.weights.strides, kF32, plain_strides)});
    }
    if (buffers_.keep_packed) {
      recipe_ = InternRecipe(absl::StrCat("winograd ", plan_.block_width, " ", plan_.blocks,
                                          Fingerprint(plan_.weights)));
    }
    return absl::OkStatus();
  }

  std::string Describe() const override {
    return absl::StrCat(name_, " by Winograd as ", runs_ * plan_.blocks, " tiles of ",
                        plan_.patches, " patches x ", plan_.Width(0),
                        kinds_.empty() ? "" : " by " + kinds_[0].product->implementation());
  }

  LibraryUse library_use() const override {
    return {kinds_[0].product->implementation(), plan_.blocks * panel_size_ * ByteWidth(kF32),
            recipe_ != nullptr};
  }

  int64_t scratch_bytes() const override {
    const int64_t floats =
        plan_.patches * (kPoints * (input_stride_ + stride_) + kSide * kSide * stride_);
    return (floats + panel_size_) * ByteWidth(kF32) + step_bytes_;
  }

  std::unique_ptr<RoutineState> NewState(int threads) const override {
    auto state = std::make_unique<State>();
    state->workers.resize(std::min(threads, plan_.threads));
    return state;
  }

  absl::Status Run(const Invocation& call) const override {
    std::vector<Worker>& workers = static_cast<State*>(call.state)->workers;
    for (Worker& worker : workers) worker.run = worker.block = kNone;
    const int threads = std::min(call.threads, plan_.threads);
    const auto* input = reinterpret_cast<const float*>(buffers_.lhs.Resolve(call));
    const std::byte* weights = buffers_.rhs.Resolve(call);
    const std::shared_ptr<Storage> kept =
        KeptWeights(call, buffers_.rhs.buffer, weights, recipe_,
                    plan_.blocks * panel_size_ * ByteWidth(kF32), [&](std::byte* to) {
                      ParallelFor(threads, plan_.blocks, [&](int64_t block, int) {
                        Pack(weights, block, reinterpret_cast<float*>(to) + block * panel_size_);
                      });
                      return true;
                    });

    // Neighbouring tasks share their weights, unless that saves nothing; then they share a run.
    const bool by_run = plan_.streams_weights && kept != nullptr;
    std::atomic<bool> ok = true;
    ParallelFor(threads, plan_.blocks * runs_, [&](int64_t task, int worker) {
      Worker& own = workers[worker];
      Task tile = by_run ? Lay(call, input, task / plan_.blocks, task % plan_.blocks, worker)
                         : Lay(call, input, task % runs_, task / runs_, worker);
      if (kept != nullptr) {
        tile.panel = reinterpret_cast<float*>(kept->data()) + tile.block * panel_size_;
      } else if (std::exchange(own.block, tile.block) != tile.block) {
        Pack(weights, tile.block, tile.panel);
      }
      if (std::exchange(own.run, tile.first) != tile.first) TransformInputs(tile);
      const auto bytes = [](float* data) { return reinterpret_cast<std::byte*>(data); };
      const size_t kind = KindOf(tile.block);
      if (StreamsBlock(tile.block)) {
        StreamProducts(tile);
      } else if (!own.products[kind].Execute(
                     *kinds_[kind].product,
                     {bytes(tile.inputs), bytes(tile.panel), bytes(tile.products)},
                     tile.step_scratch)) {
        ok.store(false, std::memory_order_relaxed);
      }
      for (int64_t patch = tile.first; patch < tile.last;) patch = FinishStrip(tile, patch);
    });
    return ok ? absl::OkStatus() : Internal("oneDNN could not run ", Describe());
  }

 private:
  struct Task {
    const Invocation& call;
    const float* input;
    // A block of output features, and a range of patches.
    int64_t block, first, last;
    // The parts of a worker's scratch memory.
    float *inputs, *products, *strip, *panel;
    std::byte* step_scratch;
  };

  Task Lay(const Invocation& call, const float* input, int64_t run, int64_t block,
           int worker) const {
    const int64_t first = run * plan_.patches;
    Task tile{call, input, block, first, std::min(first + plan_.patches, patches_)};
    tile.inputs = reinterpret_cast<float*>(call.Scratch(worker));
    tile.products = tile.inputs + plan_.patches * kPoints * input_stride_;
    tile.strip = tile.products + plan_.patches * kPoints * stride_;
    tile.panel = tile.strip + plan_.patches * kSide * kSide * stride_;
    tile.step_scratch = reinterpret_cast<std::byte*>(tile.panel + panel_size_);
    return tile;
  }

  // A panel is a block's transformed weights, followed by its plain ones.
  float* PlainWeights(float* panel) const { return panel + kPoints * depth_ * stride_; }

  size_t KindOf(int64_t block) const { return block + 1 == plan_.blocks ? 1 : 0; }

  bool StreamsBlock(int64_t block) const {
    return plan_.streams_weights && stride_ == kStreamedColumns && plan_.Width(block) == stride_;
  }

  void StreamProducts(const Task& tile) const {
    for (int64_t point = 0; point < kPoints; ++point) {
      const float* panel = tile.panel + point * depth_ * stride_;
      StreamingProduct{
          .rows = tile.last - tile.first,
          .depth = depth_,
          .lhs = tile.inputs + point * input_stride_,
          .lhs_stride = kPoints * input_stride_,
          .panel = panel,
          .next_panel = point + 1 < kPoints ? panel + depth_ * stride_ : tile.panel + panel_size_,
          .result = tile.products + point * stride_,
          .result_stride = kPoints * stride_}
          .Run();
    }
  }

  void Pack(const std::byte* weights, int64_t block, float* panel) const {
    const int64_t offset = block * plan_.block_width * plan_.weights.strides[3];
    float* plain = PlainWeights(panel);
    if (plan_.Width(block) != stride_) std::fill(plain, panel + panel_size_, 0.0F);
    kinds_[KindOf(block)].gather_weights.Run(weights + offset * ByteWidth(plan_.weights.type),
                                             reinterpret_cast<std::byte*>(plain));
    winograd::TransformWeights(plain, depth_ * stride_, panel);
  }

  winograd::InputPatch InputOf(const Task& tile, int64_t patch) const {
    const int64_t height = plan_.input[1];
    const int64_t width = plan_.input[2];
    return {.image = tile.input + patch / across_ / down_ * height * width * depth_,
            .height = height,
            .width = width,
            .features = depth_,
            .top = patch / across_ % down_ * kSide - plan_.pad_top,
            .left = patch % across_ * kSide - plan_.pad_left};
  }

  void TransformInputs(const Task& tile) const {
    float* points = tile.inputs;
    for (int64_t patch = tile.first; patch < tile.last;
         ++patch, points += kPoints * input_stride_) {
      winograd::TransformInput(InputOf(tile, patch), points, input_stride_);
    }
    // The last run may be short, and stale bytes could be subnormals, which are slow.
    std::fill(points, tile.products, 0.0F);
  }

  // Finishes the tile's patches from `first` to the edge of the image, and returns the next one.
  int64_t FinishStrip(const Task& tile, int64_t first) const {
    const int64_t last = std::min(RoundUp(first + 1, across_), tile.last);
    const int64_t height = plan_.output[1];
    const int64_t width = plan_.output[2];
    const int64_t top = first / across_ % down_ * kSide;
    const int64_t left = first % across_ * kSide;
    const int64_t pixel = (first / across_ / down_ * height + top) * width + left;
    const int64_t pixels = std::min((last - first) * kSide, width - left);
    const int64_t feature = tile.block * plan_.block_width;

    winograd::OutputPatch output{.corner = tile.strip,
                                 .rows = std::min(kSide, height - top),
                                 .features = plan_.Width(tile.block),
                                 .row_stride = pixels * stride_,
                                 .column_stride = stride_};
    if (buffers_.product) {
      output.column_stride = plan_.output[3];
      output.row_stride = width * output.column_stride;
      output.corner =
          tile.call.Buffer<float>(*buffers_.product) + pixel * output.column_stride + feature;
    }
    if (!buffers_.post_ops.empty())
      output.bias = tile.call.Buffer<float>(buffers_.post_ops[0]) + feature;

    float* const strip = output.corner;
    for (int64_t patch = first; patch < last; ++patch) {
      output.corner = strip + (patch - first) * kSide * output.column_stride;
      output.columns = std::min(kSide, pixels - (patch - first) * kSide);
      const float* points = tile.products + (patch - tile.first) * kPoints * stride_;
      if (const auto spoiled = winograd::TransformOutput(points, stride_, output); spoiled.any()) {
        winograd::Convolve(InputOf(tile, patch), PlainWeights(tile.panel), stride_, output,
                           spoiled);
      }
    }
    for (int64_t row = 0; row < output.rows; ++row) {
      buffers_.epilogue.Run(
          tile.call, reinterpret_cast<std::byte*>(strip + row * output.row_stride),
          {pixel + row * width, pixels, feature, output.features}, tile.step_scratch);
    }
    return last;
  }

  std::string name_;
  WinogradPlan plan_;
  ContractionBuffers buffers_;
  int64_t depth_;
  // Patches in a row of an image, in a column of it, and in all.
  int64_t across_, down_, patches_;
  int64_t runs_;
  // In floats: the room for a point's input features and its output features, and for a panel.
  int64_t input_stride_, stride_, panel_size_;
  int64_t step_bytes_ = 0;
  std::vector<BlockKind> kinds_;
  Recipe recipe_;
};

}  // namespace

std::shared_ptr<Routine> MakeWinogradConvolution(std::string name, WinogradPlan plan,
                                                 ContractionBuffers buffers) {
  return std::make_shared<WinogradConvolution>(std::move(name), std::move(plan),
                                               std::move(buffers));
}

}  // namespace braze
