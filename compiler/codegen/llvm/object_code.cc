#include "compiler/codegen/llvm/object_code.h"

#include <array>
#include <fstream>
#include <memory>
#include <new>
#include <tuple>

#include "compiler/codegen/llvm/translate.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "runtime/headroom.h"
#include "runtime/status.h"

namespace braze::codegen {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";
// Enough to set LLVM up and compile most batches of kernels.
constexpr int64_t kHeadroomBytes = int64_t{16} << 20;

const llvm::Target* InitializeTarget() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  // Braze's copy of LLVM is private, so these reach nobody else. The loop IR's builder has done
  // these passes' work.
  constexpr std::array kFlags = {
      "braze",
      "-disable-cgp",
      "-disable-constant-hoisting",
      "-disable-mergeicmps",
      "-disable-partial-libcall-inlining",
      "-disable-machine-cse",
      "-disable-machine-sink",
      "-disable-postra-machine-licm",
      "-disable-postra-machine-sink",
      "-disable-tail-duplicate",
      "-disable-early-taildup",
      "-disable-post-ra",
  };
  llvm::cl::ParseCommandLineOptions(kFlags.size(), kFlags.data());
  std::string error;
  return llvm::TargetRegistry::lookupTarget(llvm::Triple(kTriple), error);
}

// Building LLVM's passes takes longer than running them on a small kernel, so they are kept.
struct Backend {
  // The instruction set is the level's alone, whatever else the host has.
  explicit Backend(Isa isa) {
    static const llvm::Target* target = InitializeTarget();
    constexpr std::array kLevels = {"x86-64", "x86-64-v3", "x86-64-v4"};
    machine.reset(target->createTargetMachine(llvm::Triple(kTriple), kLevels[static_cast<int>(isa)],
                                              "", {}, llvm::Reloc::PIC_, llvm::CodeModel::Small,
                                              llvm::CodeGenOptLevel::Less));
    machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile);
  }

  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream{object};
  llvm::legacy::PassManager passes;
};

absl::StatusOr<std::string> Compile(absl::Span<const NamedFunction> functions, Backend& backend,
                                    llvm::LLVMContext& context, const std::string& dump_stem) {
  const llvm::TargetMachine& machine = *backend.machine;
  context.setDiscardValueNames(true);
  // The context owns it.
  llvm::Module& module = *new llvm::Module("kernels", context);
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  for (const NamedFunction& named : functions) {
    llvm::Function* function = Translate(*named.function, named.name.c_str(), module);
    function->setDoesNotThrow();
    function->addFnAttr("prefer-vector-width", "512");
    function->addFnAttr("min-legal-vector-width", "512");
  }
  if (!dump_stem.empty()) {
    std::error_code error;
    llvm::raw_fd_ostream file(dump_stem + ".ll", error);
    if (error) return InvalidArgument("cannot write ", dump_stem, ".ll: ", error.message());
    module.print(file, nullptr);
  }

  backend.object.clear();
  backend.passes.run(module);
  std::string object(backend.object.str());
  if (!dump_stem.empty()) std::ofstream(dump_stem + ".o", std::ios::binary) << object;
  return object;
}

}  // namespace

absl::StatusOr<std::string> CompileToObject(absl::Span<const NamedFunction> functions, Isa isa,
                                            const std::string& dump_stem) {
  RequireHeadroom(kHeadroomBytes);
  thread_local std::array<std::unique_ptr<Backend>, 3> backends;
  std::unique_ptr<Backend>& backend = backends[static_cast<int>(isa)];
  if (backend == nullptr) backend = std::make_unique<Backend>(isa);
  auto context = std::make_unique<llvm::LLVMContext>();
  try {
    return Compile(functions, *backend, *context, dump_stem);
  } catch (const std::bad_alloc&) {
    // LLVM is not exception-safe, so what it was working on cannot even be destroyed.
    std::ignore = backend.release();
    std::ignore = context.release();
    throw;
  }
}

}  // namespace braze::codegen
