// The loop around the primitives. They always read packed weights, whether from the copy that is
// kept with unchanging weights or from a worker's scratch memory, so every call gives the same
// bits.
#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "runtime/onednn/contraction.h"
#include "runtime/onednn/packed_weights.h"
#include "runtime/onednn/primitive.h"
#include "runtime/onednn/relayout.h"
#include "runtime/onednn/streaming_product.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"

namespace braze {
namespace {

// Stands for a packer or a panel where the rhs is read where it lies.
constexpr int kInPlace = -1;

struct Kernel {
  PrimitivePtr primitive;
  int packer = kInPlace;
  std::optional<Relayout> unpacker;
};

struct Packer {
  std::string fingerprint;
  // Absent where a prologue makes the panel as the primitive wants it.
  std::optional<Relayout> relayout;
  int64_t bytes = 0;
  // What the prologue makes, if there is one.
  int64_t generated_bytes = 0;
};

// A part of the rhs that is packed as one.
struct Panel {
  int packer = 0;
  int64_t rhs_offset = 0;
  // In the kept copy.
  int64_t packed_offset = 0;
};

struct alignas(128) Worker {
  // By kernel, by kernel and by packer.
  std::vector<PrimitiveCall> products, unpacks, packs;
  // The panel in each slot of scratch memory, as of the run `serial`.
  std::vector<int> slots;
  uint64_t serial = 0;
};

struct State final : RoutineState {
  std::vector<Worker> workers;
  uint64_t serial = 0;
};

class TiledContraction final : public Routine {
 public:
  TiledContraction(std::string name, TileGrid grid, ContractionBuffers buffers)
      : name_(std::move(name)), grid_(std::move(grid)), buffers_(std::move(buffers)) {}

  absl::Status Prepare() override {
    for (const TileKind& kind : grid_.kinds) BRAZE_RETURN_IF_ERROR(AddKernel(kind));
    FindPanels();
    return absl::OkStatus();
  }

  std::string Describe() const override {
    const TileBounds& first = grid_.tiles[0].bounds;
    return absl::StrCat(name_, " as ", grid_.tiles.size(), " tiles of ", first.rows, "x",
                        first.columns, kernels_.empty() ? "" : " by ",
                        kernels_.empty() ? "" : kernels_[0].primitive->implementation());
  }

  LibraryUse library_use() const override {
    return {kernels_[0].primitive->implementation(), packed_bytes_, recipe_ != nullptr};
  }

  // A worker's scratch memory holds a tile, then what one step needs for itself, then the slots.
  int64_t scratch_bytes() const override { return SlotOffset(slot_count_); }

  std::unique_ptr<RoutineState> NewState(int threads) const override {
    auto state = std::make_unique<State>();
    state->workers.resize(std::min(threads, grid_.threads));
    for (Worker& worker : state->workers) {
      worker.products.resize(kernels_.size());
      worker.unpacks.resize(kernels_.size());
      worker.packs.resize(packers_.size());
      worker.slots.resize(slot_count_);
    }
    return state;
  }

  absl::Status Run(const Invocation& call) const override {
    auto& state = static_cast<State&>(*call.state);
    ++state.serial;
    Pass pass{call, state, buffers_.lhs.Resolve(call), buffers_.rhs.Resolve(call)};
    const std::shared_ptr<Storage> kept = KeptWeights(
        call, buffers_.rhs.buffer, pass.rhs, recipe_, packed_bytes_, [&](std::byte* to) {
          return ForEach(pass, panels_.size(), [&](int64_t index, int worker) {
            return Pack(pass, panels_[index], to + panels_[index].packed_offset, worker);
          });
        });
    if (kept != nullptr) pass.packed = kept->data();
    const bool ok = ForEach(pass, grid_.tiles.size(), [&](int64_t index, int worker) {
      return ComputeTile(pass, index, worker);
    });
    return ok ? absl::OkStatus() : Internal("oneDNN could not run ", Describe());
  }

 private:
  // What one run works on.
  struct Pass {
    const Invocation& call;
    State& state;
    std::byte* lhs;
    std::byte* rhs;
    std::byte* packed = nullptr;
  };

  static void Reserve(int64_t& room, int64_t bytes) {
    room = std::max(room, RoundUp(bytes, kBufferAlignment));
  }

  int64_t SlotOffset(int64_t slot) const { return tile_bytes_ + step_bytes_ + slot * slot_bytes_; }

  absl::Status AddKernel(const TileKind& kind) {
    Kernel& kernel = kernels_.emplace_back();
    BRAZE_ASSIGN_OR_RETURN(kernel.primitive, GetPrimitive(kind.primitive));
    const Primitive& primitive = *kernel.primitive;
    Reserve(step_bytes_, std::max(primitive.scratchpad_bytes(), buffers_.epilogue.scratch_bytes()));
    const int64_t streamed_bytes =
        kind.streamed_rows * kStreamedColumns * ByteWidth(ElementType::kF32);
    if (kind.unpacked || !buffers_.product)
      Reserve(tile_bytes_, primitive.result().bytes + streamed_bytes);
    if (kind.unpacked) {
      BRAZE_ASSIGN_OR_RETURN(kernel.unpacker, Relayout::Unpack(primitive.result(), *kind.unpacked));
      Reserve(step_bytes_, kernel.unpacker->scratch_bytes());
    }
    if (kind.rhs == primitive.rhs().spec && !buffers_.prologue) return absl::OkStatus();

    std::string fingerprint = Fingerprint(kind.rhs) + Fingerprint(primitive.rhs().spec);
    const auto known = std::ranges::find(packers_, fingerprint, &Packer::fingerprint);
    kernel.packer = static_cast<int>(known - packers_.begin());
    return known == packers_.end() ? AddPacker(std::move(fingerprint), kind.rhs, primitive.rhs())
                                   : absl::OkStatus();
  }

  absl::Status AddPacker(std::string fingerprint, const MemorySpec& from, const MemoryLayout& to) {
    Packer& packer = packers_.emplace_back(
        Packer{std::move(fingerprint), {}, RoundUp(to.bytes, kBufferAlignment)});
    Reserve(slot_bytes_, to.bytes);
    if (from != to.spec) {
      BRAZE_ASSIGN_OR_RETURN(packer.relayout, Relayout::Pack(from, to));
      Reserve(step_bytes_, packer.relayout->scratch_bytes());
    }
    if (buffers_.prologue) {
      // The prologue pads the rows of a narrow last panel.
      int64_t elements = 0;
      for (size_t axis = 0; axis < from.dims.size(); ++axis)
        elements = std::max(elements, from.dims[axis] * from.strides[axis]);
      packer.generated_bytes = elements * ByteWidth(from.type);
      Reserve(step_bytes_, buffers_.prologue->generator.scratch_bytes());
      // Panels are packed between tiles, so the two take turns in one place.
      Reserve(packer.relayout ? tile_bytes_ : slot_bytes_, packer.generated_bytes);
    }
    return absl::OkStatus();
  }

  // Numbers the panels in order of first use. Panel p takes slot p % slot_count_, and there are
  // enough slots that a worker who walks the tiles in order packs no panel twice.
  void FindPanels() {
    absl::flat_hash_map<std::pair<int, int64_t>, int> numbers;
    std::string description;
    for (const Packer& packer : packers_) description += packer.fingerprint;
    for (const Tile& tile : grid_.tiles) {
      const int packer = kernels_[tile.kind].packer;
      if (packer == kInPlace) {
        panel_of_tile_.push_back(kInPlace);
        continue;
      }
      const auto [entry, is_new] = numbers.try_emplace({packer, tile.rhs_offset}, panels_.size());
      if (is_new) {
        panels_.push_back({packer, tile.rhs_offset, packed_bytes_});
        packed_bytes_ += packers_[packer].bytes;
        absl::StrAppend(&description, ";", packer, "@", tile.rhs_offset);
      }
      panel_of_tile_.push_back(entry->second);
      slot_count_ = std::max(slot_count_, std::ssize(panels_) - entry->second);
    }
    if (buffers_.keep_packed && !panels_.empty()) recipe_ = InternRecipe(description);
  }

  // Whether `body` succeeded every time.
  template <typename Body>
  bool ForEach(const Pass& pass, size_t count, const Body& body) const {
    std::atomic<bool> ok = true;
    ParallelFor(std::min(pass.call.threads, grid_.threads), static_cast<int64_t>(count),
                [&](int64_t index, int worker) {
                  if (!body(index, worker)) ok.store(false, std::memory_order_relaxed);
                });
    return ok.load(std::memory_order_relaxed);
  }

  bool Pack(const Pass& pass, const Panel& panel, std::byte* to, int worker) const {
    const Packer& packer = packers_[panel.packer];
    std::byte* scratch = pass.call.Scratch(worker);
    std::byte* from = !buffers_.prologue ? pass.rhs + panel.rhs_offset
                      : packer.relayout  ? scratch
                                         : to;
    if (buffers_.prologue) {
      buffers_.prologue->Run(pass.call, panel.rhs_offset, packer.generated_bytes, from,
                             scratch + tile_bytes_);
    }
    return !packer.relayout || packer.relayout->Run(from, to, scratch + tile_bytes_,
                                                    pass.state.workers[worker].packs[panel.packer]);
  }

  // Null on failure.
  std::byte* PanelOfTile(const Pass& pass, int64_t index, int worker) const {
    const int panel = panel_of_tile_[index];
    if (panel == kInPlace) return pass.rhs + grid_.tiles[index].rhs_offset;
    if (pass.packed != nullptr) return pass.packed + panels_[panel].packed_offset;
    Worker& own = pass.state.workers[worker];
    if (std::exchange(own.serial, pass.state.serial) != pass.state.serial) {
      std::ranges::fill(own.slots, kInPlace);
    }
    const int64_t slot = panel % slot_count_;
    std::byte* packed = pass.call.Scratch(worker) + SlotOffset(slot);
    const bool present = std::exchange(own.slots[slot], panel) == panel;
    return present || Pack(pass, panels_[panel], packed, worker) ? packed : nullptr;
  }

  // Computes the tile's rows from `done` to `end`. `data` is what its primitive takes.
  void StreamRows(const Pass& pass, int64_t index, absl::Span<std::byte* const> data, int64_t done,
                  int64_t end) const {
    const TileKind& kind = grid_.kinds[grid_.tiles[index].kind];
    const PrimitiveSpec& spec = kind.primitive;
    const auto stride = [](const MemorySpec& array, size_t from_end) {
      const size_t axis = array.dims.size() - from_end;
      return array.dims[axis] == 1 ? 0 : array.strides[axis];
    };
    const auto rest = [&](std::byte* start, const MemorySpec& array) {
      return reinterpret_cast<float*>(start) + done * stride(array, 2);
    };
    absl::InlinedVector<StreamingProduct::PostOp, 4> post_ops;
    for (const auto& [op, operand] : spec.post_ops) {
      post_ops.push_back(
          {op, rest(data[3 + post_ops.size()], operand), stride(operand, 2), stride(operand, 1)});
    }
    const int next = index + 1 < std::ssize(grid_.tiles) ? panel_of_tile_[index + 1] : kInPlace;
    std::byte* next_panel = pass.packed != nullptr && next != kInPlace
                                ? pass.packed + panels_[next].packed_offset
                                : data[1];
    StreamingProduct{.rows = end - done,
                     .depth = spec.lhs.dims.back(),
                     .lhs = rest(data[0], spec.lhs),
                     .lhs_stride = stride(spec.lhs, 2),
                     .panel = reinterpret_cast<float*>(data[1]),
                     .next_panel = reinterpret_cast<float*>(next_panel),
                     .result = rest(data[2], spec.result),
                     .result_stride = stride(spec.result, 2),
                     .post_ops = post_ops}
        .Run();
  }

  // Only a tile that streams rows can stop after any of them.
  int64_t UsedRows(const Invocation& call, const Tile& tile) const {
    if (!buffers_.row_count || grid_.kinds[tile.kind].streamed_rows == 0) return tile.bounds.rows;
    return std::clamp<int64_t>(*call.Buffer<int32_t>(*buffers_.row_count) - tile.bounds.first_row,
                               0, tile.bounds.rows);
  }

  bool ComputeTile(const Pass& pass, int64_t index, int worker) const {
    const Invocation& call = pass.call;
    const Tile& tile = grid_.tiles[index];
    const Kernel& kernel = kernels_[tile.kind];
    Worker& own = pass.state.workers[worker];
    std::byte* panel = PanelOfTile(pass, index, worker);
    if (panel == nullptr) return false;

    std::byte* scratch = call.Scratch(worker);
    std::byte* step_scratch = scratch + tile_bytes_;
    std::byte* home =
        buffers_.product ? call.Buffer<std::byte>(*buffers_.product) + tile.result_offset : scratch;
    absl::InlinedVector<std::byte*, 8> data = {pass.lhs + tile.lhs_offset, panel,
                                               kernel.unpacker ? scratch : home};
    for (size_t i = 0; i < buffers_.post_ops.size(); ++i) {
      data.push_back(call.Buffer<std::byte>(buffers_.post_ops[i]) + tile.post_op_offsets[i]);
    }
    const TileKind& kind = grid_.kinds[tile.kind];
    const int64_t used = UsedRows(call, tile);
    const int64_t done = used < tile.bounds.rows ? 0 : used - kind.streamed_rows;
    if (used == tile.bounds.rows &&
        !own.products[tile.kind].Execute(*kernel.primitive, data, step_scratch))
      return false;
    if (used > done) StreamRows(pass, index, data, done, used);
    // What follows reads all rows, and must not depend on what the memory held.
    for (int64_t row = used; row < tile.bounds.rows; ++row) {
      const MemorySpec& result = kind.primitive.result;
      const int64_t stride = result.strides[result.strides.size() - 2];
      std::fill_n(reinterpret_cast<float*>(home) + row * stride, tile.bounds.columns, 0.0F);
    }
    if (kernel.unpacker &&
        !kernel.unpacker->Run(scratch, home, step_scratch, own.unpacks[tile.kind])) {
      return false;
    }
    buffers_.epilogue.Run(call, home, tile.bounds, step_scratch);
    return true;
  }

  std::string name_;
  TileGrid grid_;
  ContractionBuffers buffers_;

  // By kind of tile.
  std::vector<Kernel> kernels_;
  std::vector<Packer> packers_;
  std::vector<Panel> panels_;
  std::vector<int> panel_of_tile_;
  Recipe recipe_;
  int64_t packed_bytes_ = 0;
  int64_t tile_bytes_ = 0;
  int64_t step_bytes_ = 0;
  int64_t slot_bytes_ = 0;
  int64_t slot_count_ = 0;
};

}  // namespace

std::shared_ptr<Routine> MakeTiledContraction(std::string name, TileGrid grid,
                                              ContractionBuffers buffers) {
  return std::make_shared<TiledContraction>(std::move(name), std::move(grid), std::move(buffers));
}

}  // namespace braze
