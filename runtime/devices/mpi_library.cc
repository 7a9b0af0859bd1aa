#include "runtime/devices/mpi_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/str_split.h"
#include "runtime/status.h"

namespace braze {
namespace {

namespace fs = std::filesystem;

// Open MPI's plugins look for its symbols in the global scope.
constexpr int kOpenFlags = RTLD_NOW | RTLD_GLOBAL;

// Beside the launcher that started this process, beside those on the PATH, and then wherever the
// dynamic linker looks.
std::vector<fs::path> LibraryFolders() {
  std::vector<fs::path> programs;
  std::error_code ignored;
  programs.push_back(fs::read_symlink(absl::StrCat("/proc/", getppid(), "/exe"), ignored));
  const char* path = std::getenv("PATH");
  for (std::string_view folder : absl::StrSplit(path == nullptr ? "" : path, ':')) {
    programs.push_back(fs::canonical(fs::path(folder) / "mpiexec", ignored));
  }
  std::vector<fs::path> folders;
  for (const fs::path& program : programs) {
    if (!program.empty()) folders.push_back(program.parent_path().parent_path() / "lib");
  }
  folders.emplace_back();
  return folders;
}

absl::StatusOr<void*> Open() {
  if (const char* named = std::getenv("BRAZE_MPI_LIBRARY"); named != nullptr && *named != '\0') {
    if (void* library = dlopen(named, kOpenFlags)) return library;
    return absl::NotFoundError(absl::StrCat("BRAZE_MPI_LIBRARY: ", dlerror()));
  }
  std::vector<const char*> names = {"libmpi.so.12", "libmpich.so.12", "libmpi.so.40",
                                    "libmpi_abi.so.1"};
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) names = {"libmpi.so.40"};
  for (const char* name : names) {
    if (void* library = dlopen(name, kOpenFlags | RTLD_NOLOAD)) return library;
  }
  for (const fs::path& folder : LibraryFolders()) {
    for (const char* name : names) {
      if (void* library = dlopen((folder / name).c_str(), kOpenFlags)) return library;
    }
  }
  return absl::NotFoundError(
      "running on several processes needs MPI, and no library of it was found; install MPICH or "
      "Open MPI, or set BRAZE_MPI_LIBRARY to its libmpi.so");
}

bool HasStandardAbi(void* library) {
  const auto get = reinterpret_cast<int (*)(int*, int*)>(dlsym(library, "MPI_Abi_get_version"));
  int major = 0;
  int minor = 0;
  return get != nullptr && get(&major, &minor) == 0 && major > 0;
}

// The values are those of each ABI's mpi.h.
MpiLibrary ConstantsOf(void* library) {
  const auto address = [&](const char* name) {
    return reinterpret_cast<MpiLibrary::Handle>(dlsym(library, name));
  };
  if (HasStandardAbi(library)) return {0x101, 0x247, 0x143, 2048};
  if (const MpiLibrary::Handle world = address("ompi_mpi_comm_world"); world != 0) {
    return {world, address("ompi_mpi_byte"), address("ompi_mpi_errors_return")};
  }
  return {0x44000000, 0x4c00010d, 0x54000001};
}

}  // namespace

absl::StatusOr<MpiLibrary> MpiLibrary::Load() {
  BRAZE_ASSIGN_OR_RETURN(void* library, Open());
  MpiLibrary mpi = ConstantsOf(library);
  absl::Status status;
  const auto find = [&](const char* name, auto& function) {
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(library, name));
    if (function == nullptr) status.Update(InvalidArgument("the MPI library has no ", name));
  };
  find("MPI_Initialized", mpi.initialized);
  find("MPI_Init_thread", mpi.init_thread);
  find("MPI_Finalized", mpi.finalized);
  find("MPI_Finalize", mpi.finalize);
  find("MPI_Comm_dup", mpi.comm_dup);
  find("MPI_Comm_rank", mpi.comm_rank);
  find("MPI_Comm_size", mpi.comm_size);
  find("MPI_Comm_set_errhandler", mpi.comm_set_errhandler);
  find("MPI_Error_string", mpi.error_string);
  find("MPI_Isend", mpi.isend);
  find("MPI_Irecv", mpi.irecv);
  find("MPI_Test", mpi.test);
  BRAZE_RETURN_IF_ERROR(status);
  return mpi;
}

}  // namespace braze
