// What braze.distributed needs of MPI before JAX has a client.
#include "api/c/handles.h"
#include "api/jax/host.h"
#include "runtime/devices/network.h"

namespace network = braze::network;

braze_error* braze_jax_join(int* rank, int* size) {
  return braze::Attempt([&] {
    const absl::StatusOr<network::Place> place =
        network::LaunchedProcesses() > 1 ? network::Join() : network::Place();
    if (!place.ok()) return place.status();
    *rank = place->rank;
    *size = place->size;
    return absl::OkStatus();
  });
}

braze_error* braze_jax_share(const void* own, int64_t bytes, void* all) {
  return braze::Attempt([&] { return network::Share(own, bytes, all); });
}
