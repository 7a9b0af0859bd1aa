#include "runtime/devices/shards.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "absl/strings/str_cat.h"
#include "runtime/devices/lockstep.h"
#include "runtime/status.h"

namespace braze {
namespace {

// A smaller tile is computed apart and copied: as the carry of a loop, it would otherwise share a
// cache line with its neighbour on another core.
constexpr int64_t kLeastBytesInPlace = 1024;
// Keeps one core's prefetches out of the next device's memory.
constexpr int64_t kPageBytes = 4096;

class Shards final : public Routine {
 public:
  Shards(ShardsDescription description, Plan body, Routines routines)
      : description_(std::move(description)),
        body_(std::move(body)),
        routines_(std::move(routines)) {
    std::vector<std::optional<int>> tied(body_.results.size());
    for (const auto& [result, operand] : description_.aliases) tied[result] = operand;
    routes_.resize(description_.devices.local.size());
    for (size_t position = 0; position < routes_.size(); ++position) {
      for (size_t result = 0; result < tied.size(); ++result)
        AddRoute(position, result, tied[result]);
      spare_bytes_ = RoundUp(spare_bytes_, kPageBytes);
    }
  }

  absl::Status Prepare() override { return PrepareRoutines(routines_, description_.threads); }

  absl::Status Run(const Invocation& call) const override {
    return static_cast<Lockstep&>(*call.state)
        .Run({[&](size_t position, const Buffer& buffer) { return Locate(call, position, buffer); },
              [&](size_t position) { Deliver(call, position); }},
             call.options);
  }

  std::string Describe() const override {
    return absl::StrCat(body_.steps.size(), " steps on each of ", routes_.size(), " devices",
                        description_.devices.parallel ? " in parallel" : "");
  }

  int64_t scratch_bytes() const override { return CeilDiv(spare_bytes_, description_.threads); }

  std::unique_ptr<RoutineState> NewState(int threads) const override {
    return std::make_unique<Lockstep>(body_, description_.devices, threads);
  }

 private:
  // How one device's result gets into its tile.
  struct Route {
    // Where in the scratch memory it passes through, unless it is computed in the tile.
    std::optional<int64_t> spare;
    // False if an earlier device gives the same tile.
    bool counts = true;
  };

  void AddRoute(size_t position, size_t index, std::optional<int> tied) {
    const Result& result = body_.results[index];
    const Dims& tiles = description_.result_tiles[index];
    Route& route = routes_[position].emplace_back();
    route.counts = std::ranges::find(tiles, tiles[position]) == &tiles[position];
    const bool is_large = tied || result.shape.bytes() >= kLeastBytesInPlace;
    if (route.counts && result.donor == tied && is_large) return;
    route.spare = spare_bytes_;
    spare_bytes_ += RoundUp(result.shape.bytes(), kBufferAlignment);
  }

  std::byte* OperandTile(const Invocation& call, size_t position, int64_t index) const {
    return call.Buffer<std::byte>(static_cast<int>(index)) +
           description_.operand_tiles[index][position] * body_.parameters[index].shape.bytes();
  }

  std::byte* ResultTile(const Invocation& call, size_t position, size_t index) const {
    return call.Buffer<std::byte>(static_cast<int>(body_.parameters.size() + index)) +
           description_.result_tiles[index][position] * body_.results[index].shape.bytes();
  }

  ExecutionContext::Place Locate(const Invocation& call, size_t position,
                                 const Buffer& buffer) const {
    const int64_t index = buffer.position;
    if (buffer.kind == Buffer::Kind::kParameter) {
      return {OperandTile(call, position, index), call.sources[index]};
    }
    if (const std::optional<int> donor = body_.results[index].donor) {
      return {OperandTile(call, position, *donor)};
    }
    const std::optional<int64_t> spare = routes_[position][index].spare;
    return {spare ? call.scratch + *spare : ResultTile(call, position, index)};
  }

  // Results that lie in the wrong operand all leave before any takes its own.
  void Deliver(const Invocation& call, size_t position) const {
    const std::vector<Route>& routes = routes_[position];
    for (size_t i = 0; i < routes.size(); ++i) {
      const auto& [shape, donor] = body_.results[i];
      const std::optional<int64_t> spare = routes[i].spare;
      if (!spare || !donor) continue;
      std::memcpy(call.scratch + *spare, OperandTile(call, position, *donor), shape.bytes());
    }
    for (size_t i = 0; i < routes.size(); ++i) {
      const auto& [spare, counts] = routes[i];
      if (!spare || !counts) continue;
      std::copy_n(call.scratch + *spare, body_.results[i].shape.bytes(),
                  ResultTile(call, position, i));
    }
  }

  ShardsDescription description_;
  Plan body_;
  Routines routines_;
  // By device, then by result.
  std::vector<std::vector<Route>> routes_;
  int64_t spare_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Routine>> MakeShards(const CustomCallResolver& resolve,
                                                    ShardsDescription description, Plan body) {
  Routines routines;
  BRAZE_RETURN_IF_ERROR(BuildRoutines(body.steps, resolve, routines));
  return std::make_shared<Shards>(std::move(description), std::move(body), std::move(routines));
}

}  // namespace braze
