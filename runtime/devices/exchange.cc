#include "runtime/devices/exchange.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/devices/sum.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"

namespace braze {
namespace {

using Kind = Collective::Kind;

// About 3 us of one core, counting all that is read and written.
constexpr int64_t kTrafficPerTask = 256 << 10;
// Up to this much, every process sends its whole sum to every other, which saves a round.
constexpr int64_t kMostBytesInOneRound = 64 << 10;
// What a process sums at a time is still in its cache when it is sent on.
constexpr int64_t kBytesPerSlice = 256 << 10;

// The same in every process, and most likely another for each group that is under way at once.
int TagOf(const Collective& collective, const Dims& group) {
  uint64_t hash = collective.part_bytes * 8 + static_cast<int>(collective.kind);
  for (int64_t device : group) hash = hash * 1'000'003 + device;
  return static_cast<int>(hash % network::Messages::kTags);
}

}  // namespace

absl::Status Exchange::Start() {
  leader_ = nullptr;
  peers_.clear();
  for (const auto& [shard, process] : members_) {
    if (std::ranges::count(peers_, process) == 0) peers_.push_back(process);
    if (shard == nullptr || leader_ != nullptr) continue;
    leader_ = shard;
    self_ = peers_.size() - 1;
  }
  collective_ = leader_->collective;
  group_ = leader_->group;
  if (peers_.size() > 1) tag_ = TagOf(*collective_, *group_);
  if (collective_->kind != Kind::kAllReduce && collective_->kind != Kind::kReduceScatter) {
    MoveParts();
  } else if (peers_.size() == 1) {
    SumInMemory();
  } else {
    BRAZE_RETURN_IF_ERROR(PrepareSums());
    collective_->kind == Kind::kAllReduce ? SendSlices() : SendScatteredParts();
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Exchange::Advance() {
  while (peers_.size() > 1) {
    BRAZE_ASSIGN_OR_RETURN(const bool delivered, messages_.Done());
    if (!delivered) return false;
    if (next_ == nullptr) break;
    (this->*std::exchange(next_, nullptr))();
  }
  spare_ = nullptr;
  return true;
}

// Every transfer is cut into as many pieces, so that a worker's tasks are neighbours.
void Exchange::Flush() {
  int64_t traffic = 0;
  for (const Transfer& t : transfers_)
    traffic += t.bytes * (std::ssize(t.sources) + std::ssize(t.targets));
  const int64_t count = std::ssize(transfers_);
  const int64_t pieces = count == 0 ? 0 : CeilDiv(traffic, count * kTrafficPerTask);
  ParallelFor(traffic > kTrafficPerTask ? threads_ : 1, count * pieces, [&](int64_t task, int) {
    const auto& [sources, targets, whole] = transfers_[task / pieces];
    const int64_t length = RoundUp(CeilDiv(whole, pieces), kBufferAlignment);
    const int64_t offset = std::min(whole, task % pieces * length);
    const int64_t bytes = std::min(length, whole - offset);
    if (sources.size() > 1) return SumRange(collective_->type, sources, targets, offset, bytes);
    for (std::byte* target : targets) {
      sources.empty() ? std::memset(target + offset, 0, bytes)
                      : std::memcpy(target + offset, sources[0] + offset, bytes);
    }
  });
  transfers_.clear();
}

Exchange::Transfer& Exchange::AddLocalSum(int64_t offset, int64_t bytes) {
  Transfer& sum = transfers_.emplace_back(Transfer{.bytes = bytes});
  for (const Member& member : members_) {
    if (member.shard != nullptr) sum.sources.push_back(member.shard->operand + offset);
  }
  return sum;
}

void Exchange::SumInMemory() {
  const int64_t bytes = collective_->part_bytes;
  for (int64_t i = 0; i < std::ssize(members_); ++i) {
    if (i == 0 || collective_->kind == Kind::kReduceScatter) AddLocalSum(i * bytes, bytes);
    transfers_.back().targets.push_back(members_[i].shard->result);
  }
  Flush();
}

// Both ends of a message walk the pairs of members in this one order.
void Exchange::MoveParts() {
  const auto& [kind, type, bytes, groups, sources] = *collective_;
  // All members get the same, so it enters each process once.
  const bool spreads = kind == Kind::kAllGather && peers_.size() > 1;
  for (int64_t i = 0; i < std::ssize(members_); ++i) {
    const auto& [receiver, receiving_process] = members_[i];
    if (spreads &&
        &*std::ranges::find(members_, receiving_process, &Member::process) != &members_[i])
      continue;
    const int64_t source = kind == Kind::kSend ? sources[(*group_)[i]] : 0;
    if (source < 0 && receiver != nullptr) transfers_.push_back({{}, {receiver->result}, bytes});
    for (int64_t j = 0; j < std::ssize(members_); ++j) {
      if (kind == Kind::kSend && (*group_)[j] != source) continue;
      const auto& [sender, sending_process] = members_[j];
      const int64_t from = kind == Kind::kAllToAll ? i * bytes : 0;
      const int64_t to = kind == Kind::kSend ? 0 : j * bytes;
      if (sender != nullptr && receiver != nullptr) {
        transfers_.push_back({{sender->operand + from}, {receiver->result + to}, bytes});
      } else if (sender != nullptr) {
        messages_.Send(receiving_process, tag_, sender->operand + from, bytes);
      } else if (receiver != nullptr) {
        messages_.Receive(sending_process, tag_, receiver->result + to, bytes);
      }
    }
  }
  Flush();
  if (spreads) next_ = &Exchange::SpreadResult;
}

void Exchange::SpreadResult() {
  const int64_t parts = collective_->kind == Kind::kAllGather ? std::ssize(members_) : 1;
  for (const auto& [shard, process] : members_) {
    if (shard == nullptr || shard == leader_) continue;
    transfers_.push_back({{leader_->result}, {shard->result}, parts * collective_->part_bytes});
  }
  Flush();
}

// Each process first sums its own members. The processes' sums are then added in their order.
absl::Status Exchange::PrepareSums() {
  const int64_t peers = std::ssize(peers_);
  const int64_t part = collective_->part_bytes;
  const int64_t locals = std::ranges::count(members_, peers_[self_], &Member::process);
  const bool scatters = collective_->kind == Kind::kReduceScatter;
  const int64_t operand_bytes = scatters ? part * std::ssize(members_) : part;
  sums_whole_ = part * (peers - 1) <= kMostBytesInOneRound;
  segment_ = {};
  const int64_t inbox_bytes = RoundUp(
      peers * (scatters ? locals * part : std::min(part, kBytesPerSlice)), kBufferAlignment);
  BRAZE_ASSIGN_OR_RETURN(spare_, Storage::Allocate(inbox_bytes + (locals > 1 ? operand_bytes : 0)));
  inbox_ = spare_->data();
  contribution_ = locals > 1 ? inbox_ + inbox_bytes : leader_->operand;
  if (locals > 1) AddLocalSum(0, operand_bytes).targets = {inbox_ + inbox_bytes};
  Flush();
  return absl::OkStatus();
}

// What a process sums of the current segment.
Exchange::Range Exchange::SliceOf(size_t peer) const {
  if (sums_whole_) return segment_;
  const int64_t length = RoundUp(CeilDiv(segment_.bytes, std::ssize(peers_)), kBufferAlignment);
  const int64_t start = std::min(segment_.bytes, static_cast<int64_t>(peer) * length);
  return {segment_.offset + start, std::min(length, segment_.bytes - start)};
}

void Exchange::SendSlices() {
  const int64_t done = segment_.offset + segment_.bytes;
  segment_ = {done, std::min(collective_->part_bytes - done, std::ssize(peers_) * kBytesPerSlice)};
  const int64_t own_bytes = SliceOf(self_).bytes;
  for (size_t peer = 0; peer < peers_.size(); ++peer) {
    if (peer == self_) continue;
    const auto [offset, bytes] = SliceOf(peer);
    messages_.Receive(peers_[peer], tag_, inbox_ + peer * own_bytes, own_bytes);
    messages_.Send(peers_[peer], tag_, contribution_ + offset, bytes);
  }
  next_ = &Exchange::SumOwnSlice;
}

// The sums of this segment travel together with the slices of the next.
void Exchange::SumOwnSlice() {
  const Range own = SliceOf(self_);
  Transfer& sum = transfers_.emplace_back(Transfer{{}, {leader_->result + own.offset}, own.bytes});
  for (size_t peer = 0; peer < peers_.size(); ++peer) {
    sum.sources.push_back(peer == self_ ? contribution_ + own.offset : inbox_ + peer * own.bytes);
  }
  Flush();
  for (size_t peer = 0; peer < peers_.size() && !sums_whole_; ++peer) {
    if (peer == self_) continue;
    const auto [offset, bytes] = SliceOf(peer);
    messages_.Receive(peers_[peer], tag_, leader_->result + offset, bytes);
    messages_.Send(peers_[peer], tag_, leader_->result + own.offset, own.bytes);
  }
  next_ = &Exchange::SpreadResult;
  if (segment_.offset + segment_.bytes < collective_->part_bytes) SendSlices();
}

void Exchange::SendScatteredParts() {
  const int64_t bytes = collective_->part_bytes;
  std::byte* room = inbox_;
  for (int64_t i = 0; i < std::ssize(members_); ++i) {
    const auto& [shard, process] = members_[i];
    if (shard == nullptr) {
      messages_.Send(process, tag_, contribution_ + i * bytes, bytes);
      continue;
    }
    Transfer& sum = transfers_.emplace_back(Transfer{{}, {shard->result}, bytes});
    for (size_t peer = 0; peer < peers_.size(); ++peer, room += bytes) {
      sum.sources.push_back(peer == self_ ? contribution_ + i * bytes : room);
      if (peer != self_) messages_.Receive(peers_[peer], tag_, room, bytes);
    }
  }
  next_ = &Exchange::Flush;
}

}  // namespace braze
