// Carries out one collective for one group. Members in this process are reached through memory,
// and the others through messages, for which it never waits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "runtime/devices/network.h"
#include "runtime/devices/shard.h"

namespace braze {

class Exchange {
 public:
  struct Member {
    // Null if it is in another process.
    const Shard* shard = nullptr;
    int process = 0;
  };

  explicit Exchange(int threads) : threads_(threads) {}

  // In the group's order. Fill it in, with local members that all wait for the same collective,
  // and then call Start.
  std::vector<Member>& members() { return members_; }
  absl::Status Start();
  // Does what it can, and gives true once all local members have their results.
  absl::StatusOr<bool> Advance();

 private:
  // Stores the sum of the sources in each target: a copy if there is one, and zeros if none.
  struct Transfer {
    absl::InlinedVector<const std::byte*, 8> sources;
    absl::InlinedVector<std::byte*, 8> targets;
    int64_t bytes = 0;
  };

  struct Range {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  using Continuation = void (Exchange::*)();

  void Flush();
  Transfer& AddLocalSum(int64_t offset, int64_t bytes);
  void SumInMemory();
  void MoveParts();
  void SpreadResult();

  absl::Status PrepareSums();
  Range SliceOf(size_t peer) const;
  void SendSlices();
  void SumOwnSlice();
  void SendScatteredParts();

  int threads_;
  std::vector<Member> members_;
  const Collective* collective_ = nullptr;
  const Dims* group_ = nullptr;
  // The first local member.
  const Shard* leader_ = nullptr;
  std::vector<Transfer> transfers_;

  // The processes of the group in the order of their first members, and this one's position.
  std::vector<int> peers_;
  size_t self_ = 0;
  int tag_ = 0;
  network::Messages messages_;
  // What to do once the messages have been delivered.
  Continuation next_ = nullptr;
  // The sum over the local members, and room for what the peers contribute.
  const std::byte* contribution_ = nullptr;
  std::byte* inbox_ = nullptr;
  std::shared_ptr<Storage> spare_;
  // The part of an all-reduce that is under way, and whether each process sums all of it.
  Range segment_;
  bool sums_whole_ = false;
};

}  // namespace braze
