// The processes that one MPI launcher started. Nothing of MPI is loaded before Join().
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"

namespace braze::network {

struct Place {
  int rank = 0;
  int size = 1;
};

// How many processes mpirun or mpiexec says that it has started; 1 without them.
int LaunchedProcesses();

// Connects to the other processes, which must all do the same. Later calls give the same answer.
// If some never do, it ends this process after two minutes.
absl::StatusOr<Place> Join();

// Waits until all others have left too. Whoever waits for a message from this process meanwhile
// gets an error. It also runs when the process exits.
void Leave();

// Tells the others that this process has given up in the middle of a program. All later messages
// fail, and the process will end without finalizing MPI, so that the launcher ends the job.
void Abandon();

// Every process gives as many bytes, or a number, and gets those of all by rank.
absl::Status Share(const void* own, int64_t bytes, void* all);
absl::StatusOr<std::vector<int64_t>> ShareNumber(int64_t number);

// Messages that are under way. Those between two processes with one tag arrive in order.
class Messages {
 public:
  static constexpr int kTags = 32'000;

  void Send(int peer, int tag, const void* data, int64_t bytes);
  void Receive(int peer, int tag, void* data, int64_t bytes);
  // Whether all have been delivered. It does not wait.
  absl::StatusOr<bool> Done();

 private:
  struct Request {
    uintptr_t handle = 0;
    int peer = 0;
  };

  void Post(bool sends, int peer, int tag, void* data, int64_t bytes);

  std::vector<Request> pending_;
};

// Paces a loop that polls for messages: it spins at first, then yields the core, then naps.
class Backoff {
 public:
  void Wait();
  int64_t waited_microseconds() const { return waited_; }

 private:
  int64_t polls_ = 0;
  int64_t start_ = 0;
  int64_t waited_ = 0;
};

}  // namespace braze::network
