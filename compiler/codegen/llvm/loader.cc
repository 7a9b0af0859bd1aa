#include "compiler/codegen/llvm/loader.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <new>
#include <utility>

#include "llvm/ExecutionEngine/RuntimeDyld.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/ErrorHandling.h"
#include "runtime/status.h"

extern "C" float Sleef_expf_u10(float);  // NOLINT(readability-identifier-naming)

namespace braze::codegen {
namespace {

// Where malloc fails LLVM would abort. It now does what operator new does.
[[maybe_unused]] const bool kThrowsWithoutMemory = [] {
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
  return true;
}();

// One mapping holds an object's code and constants. It is never writable and executable at once.
class Pages final : public llvm::RuntimeDyld::MemoryManager {
 public:
  bool needsToReserveAllocationSpace() override { return true; }

  void reserveAllocationSpace(uintptr_t code, llvm::Align, uintptr_t constants, llvm::Align,
                              uintptr_t data, llvm::Align) override {
    constexpr size_t kAlignmentSlack = 256;
    size_ = code + constants + data + kAlignmentSlack;
    void* start = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    pages_.reset(start, [size = size_](void* pages) { munmap(pages, size); });
  }

  uint8_t* allocateCodeSection(uintptr_t size, unsigned alignment, unsigned,
                               llvm::StringRef) override {
    const size_t start = llvm::alignTo(used_, std::max(alignment, 1U));
    used_ = start + size;
    return used_ > size_ ? nullptr : static_cast<uint8_t*>(pages_.get()) + start;
  }

  uint8_t* allocateDataSection(uintptr_t size, unsigned alignment, unsigned id,
                               llvm::StringRef name, bool) override {
    return allocateCodeSection(size, alignment, id, name);
  }

  void registerEHFrames(uint8_t*, uint64_t, size_t) override {}
  void deregisterEHFrames() override {}

  // True means failure.
  bool finalizeMemory(std::string*) override {
    return mprotect(pages_.get(), size_, PROT_READ | PROT_EXEC) != 0;
  }

  const std::shared_ptr<void>& pages() const { return pages_; }

 private:
  std::shared_ptr<void> pages_;
  size_t size_ = 0;
  size_t used_ = 0;
};

class MathLibraries final : public llvm::LegacyJITSymbolResolver {
 public:
  llvm::JITSymbol findSymbolInLogicalDylib(const std::string&) override { return nullptr; }

  llvm::JITSymbol findSymbol(const std::string& name) override {
    // By address, since the library may be private and go by any file name.
    static void* const sleef = [] {
      Dl_info library;
      dladdr(reinterpret_cast<void*>(&Sleef_expf_u10), &library);
      return dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    }();
    void* address = dlsym(name.starts_with("Sleef_") ? sleef : RTLD_DEFAULT, name.c_str());
    if (address == nullptr) return nullptr;
    return {reinterpret_cast<uint64_t>(address), llvm::JITSymbolFlags::Exported};
  }
};

}  // namespace

absl::StatusOr<std::shared_ptr<const LoadedObject>> LoadObject(std::string object) {
  auto file = llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(object, "kernels"));
  if (!file) return Internal("unreadable object code: ", llvm::toString(file.takeError()));
  Pages pages;
  MathLibraries libraries;
  llvm::RuntimeDyld linker(pages, libraries);
  linker.loadObject(**file);
  if (!linker.hasError()) linker.resolveRelocations();
  if (linker.hasError())
    return Internal("cannot link generated code: ", linker.getErrorString().str());
  if (pages.finalizeMemory(nullptr)) {
    return absl::PermissionDeniedError("the system does not let generated code run");
  }
  LoadedObject loaded{.pages = pages.pages()};
  for (const auto& [name, symbol] : linker.getSymbolTable()) {
    loaded.entries[name.str()] = reinterpret_cast<KernelEntry>(linker.getSymbolLocalAddress(name));
  }
  loaded.file = std::move(object);
  return std::make_shared<const LoadedObject>(std::move(loaded));
}

}  // namespace braze::codegen
