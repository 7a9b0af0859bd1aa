#include "runtime/devices/network.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "runtime/devices/mpi_library.h"
#include "runtime/status.h"

namespace braze::network {
namespace {

using Handle = MpiLibrary::Handle;

constexpr int kFarewellTag = Messages::kTags;
// MPI counts in ints.
constexpr int64_t kMostBytesInMessage = int64_t{1} << 30;
// What a process sent before its farewell may still be arriving for so long.
constexpr int64_t kGraceMicroseconds = 1'000'000;
// Looking for farewells is left out of most polls, which it would make slower.
constexpr int kPollsBetweenFarewellChecks = 256;
// As long as JAX's own backends wait for the other processes' devices.
constexpr int kSecondsToStart = 120;

int64_t Microseconds() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

// 0 unless the variable holds a positive number.
int NumberInEnvironment(const char* name) {
  const char* text = std::getenv(name);
  int number = 0;
  return text != nullptr && absl::SimpleAtoi(text, &number) ? std::max(number, 0) : 0;
}

// MPI's start waits for every rank and cannot be cancelled, and MPICH's launcher overlooks one that
// exits beforehand. So this ends the process unless it is destroyed in time.
class StartDeadline {
 public:
  ~StartDeadline() {
    started_.set_value();
    watch_.join();
  }

 private:
  static void Watch(std::future<void> started) {
    const int chosen = NumberInEnvironment("BRAZE_MPI_START_TIMEOUT");
    const int seconds = chosen > 0 ? chosen : kSecondsToStart;
    if (started.wait_for(std::chrono::seconds(seconds)) == std::future_status::ready) return;
    (void)std::fprintf(stderr,
                       "braze: not all ranks have started MPI within %d s, so one has probably "
                       "failed; BRAZE_MPI_START_TIMEOUT sets the seconds to wait\n",
                       seconds);
    std::_Exit(1);
  }

  std::promise<void> started_;
  std::thread watch_{Watch, started_.get_future()};
};

// Every method needs `mutex`, since MPI is called by one thread at a time.
struct World {
  static World& Get() {
    static auto* world = new World;
    return *world;
  }

  struct Peer {
    Handle farewell = 0;
    std::optional<int64_t> left_at;
  };

  // The first error sticks.
  bool Check(int code) {
    if (code != 0 && status.ok()) {
      std::array<char, 1024> text = {};
      int length = 0;
      mpi.error_string(code, text.data(), &length);
      status = absl::UnavailableError(absl::StrCat("MPI failed: ", text.data()));
    }
    return code == 0;
  }

  bool Finished(Handle& request) {
    int flag = 0;
    std::array<int64_t, 8> details;
    return Check(mpi.test(&request, &flag, details.data())) && flag != 0;
  }

  absl::Status Connect() {
    BRAZE_ASSIGN_OR_RETURN(mpi, MpiLibrary::Load());
    const StartDeadline deadline;
    int flag = 0;
    mpi.initialized(&flag);
    owns_mpi = flag == 0;
    if (owns_mpi && mpi.init_thread(nullptr, nullptr, mpi.thread_serialized, &flag) != 0) {
      return absl::UnavailableError("MPI_Init_thread failed");
    }
    status = absl::OkStatus();
    if (!Check(mpi.comm_dup(mpi.world, &comm))) return status;
    mpi.comm_set_errhandler(comm, mpi.errors_return);
    mpi.comm_rank(comm, &place.rank);
    mpi.comm_size(comm, &place.size);
    peers.resize(place.size);
    for (int rank = 0; rank < place.size; ++rank) {
      Check(mpi.irecv(nullptr, 0, mpi.byte, rank, kFarewellTag, comm, &peers[rank].farewell));
    }
    process = getpid();
    if (const int launched = LaunchedProcesses(); launched > 1 && launched != place.size) {
      status.Update(InvalidArgument("the launcher started ", launched,
                                    " processes, but the MPI library sees ", place.size,
                                    "; set BRAZE_MPI_LIBRARY to the launcher's own libmpi.so"));
    }
    return status;
  }

  bool HasLeft(int rank) {
    Peer& peer = peers[rank];
    if (!peer.left_at && Finished(peer.farewell)) peer.left_at = Microseconds();
    return peer.left_at.has_value();
  }

  // A forked child has no part in the job, and the host may have finalized MPI itself.
  bool IsConnected() const {
    int finalized = 0;
    return process == getpid() && mpi.finalized(&finalized) == 0 && finalized == 0;
  }

  void SayFarewell() {
    for (int rank = std::ssize(farewells); rank < place.size; ++rank) {
      mpi.isend(nullptr, 0, mpi.byte, rank, kFarewellTag, comm, &farewells.emplace_back());
    }
  }

  std::mutex mutex;
  MpiLibrary mpi;
  std::optional<absl::Status> joined;
  // Why no message can be sent.
  absl::Status status = absl::FailedPreconditionError(
      "this program runs on several processes, but this one was not started among them");
  bool owns_mpi = false;
  bool left_in_order = false;
  pid_t process = 0;
  Handle comm = 0;
  Place place;
  std::vector<Peer> peers;
  std::vector<Handle> farewells;
  int64_t polls = 0;
};

void Finalize() {
  Leave();
  World& world = World::Get();
  if (world.owns_mpi && world.left_in_order && world.IsConnected()) world.mpi.finalize();
}

}  // namespace

int LaunchedProcesses() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const int size = NumberInEnvironment(name); size > 0) return size;
  }
  return 1;
}

absl::StatusOr<Place> Join() {
  World& world = World::Get();
  const std::lock_guard lock(world.mutex);
  if (!world.joined) {
    world.joined = world.Connect();
    if (world.joined->ok() && std::atexit(Finalize) != 0) world.joined = Internal("atexit failed");
  }
  BRAZE_RETURN_IF_ERROR(*world.joined);
  return world.place;
}

void Leave() {
  World& world = World::Get();
  if (!world.IsConnected()) return;
  const std::lock_guard lock(world.mutex);
  if (!world.status.ok()) return;
  world.SayFarewell();
  for (int rank = 0; rank < world.place.size; ++rank) {
    for (Backoff backoff; world.status.ok() && !world.HasLeft(rank);) backoff.Wait();
    for (Backoff backoff; world.status.ok() && !world.Finished(world.farewells[rank]);)
      backoff.Wait();
  }
  world.left_in_order = world.status.ok();
  world.status.Update(absl::FailedPreconditionError("this process has left the others"));
}

void Abandon() {
  World& world = World::Get();
  const std::lock_guard lock(world.mutex);
  if (!world.IsConnected()) return;
  world.SayFarewell();
  world.status.Update(absl::AbortedError(
      "an earlier program failed while it ran on several processes, so they are out of step"));
}

absl::Status Share(const void* own, int64_t bytes, void* all) {
  BRAZE_ASSIGN_OR_RETURN(const Place place, Join());
  Messages messages;
  for (int rank = 0; rank < place.size; ++rank) {
    messages.Receive(rank, 0, static_cast<std::byte*>(all) + rank * bytes, bytes);
    messages.Send(rank, 0, own, bytes);
  }
  for (Backoff backoff;; backoff.Wait()) {
    const absl::StatusOr<bool> done = messages.Done();
    if (done.value_or(true)) return done.status();
  }
}

absl::StatusOr<std::vector<int64_t>> ShareNumber(int64_t number) {
  BRAZE_ASSIGN_OR_RETURN(const Place place, Join());
  std::vector<int64_t> numbers(place.size);
  BRAZE_RETURN_IF_ERROR(Share(&number, sizeof(number), numbers.data()));
  return numbers;
}

void Messages::Send(int peer, int tag, const void* data, int64_t bytes) {
  Post(/*sends=*/true, peer, tag, const_cast<void*>(data), bytes);
}

void Messages::Receive(int peer, int tag, void* data, int64_t bytes) {
  Post(/*sends=*/false, peer, tag, data, bytes);
}

void Messages::Post(bool sends, int peer, int tag, void* data, int64_t bytes) {
  World& world = World::Get();
  const std::lock_guard lock(world.mutex);
  const MpiLibrary& mpi = world.mpi;
  for (int64_t done = 0; done < bytes && world.status.ok(); done += kMostBytesInMessage) {
    void* part = static_cast<std::byte*>(data) + done;
    const auto count = static_cast<int>(std::min(bytes - done, kMostBytesInMessage));
    Handle* request = &pending_.emplace_back(0, peer).handle;
    world.Check(sends ? mpi.isend(part, count, mpi.byte, peer, tag, world.comm, request)
                      : mpi.irecv(part, count, mpi.byte, peer, tag, world.comm, request));
  }
}

absl::StatusOr<bool> Messages::Done() {
  World& world = World::Get();
  const std::lock_guard lock(world.mutex);
  while (world.status.ok() && !pending_.empty() && world.Finished(pending_.back().handle)) {
    pending_.pop_back();
  }
  BRAZE_RETURN_IF_ERROR(world.status);
  if (pending_.empty()) return true;
  if (++world.polls % kPollsBetweenFarewellChecks != 0) return false;
  const int peer = pending_.back().peer;
  if (!world.HasLeft(peer) ||
      Microseconds() - world.peers[peer].left_at.value_or(0) < kGraceMicroseconds) {
    return false;
  }
  return absl::UnavailableError(absl::StrCat("rank ", peer, " has failed or exited, and rank ",
                                             world.place.rank, " waits for it in a collective"));
}

void Backoff::Wait() {
  constexpr int kPollsBetweenYields = 64;
  // Naps add under 2% to a wait of this length.
  constexpr int64_t kMicrosecondsBeforeNaps = 20'000;
  constexpr int kNapMicroseconds = 200;
  if (waited_ < kMicrosecondsBeforeNaps && ++polls_ % kPollsBetweenYields != 0) return;
  if (start_ == 0) start_ = Microseconds();
  waited_ = Microseconds() - start_;
  waited_ < kMicrosecondsBeforeNaps ? sched_yield() : usleep(kNapMicroseconds);
}

}  // namespace braze::network
