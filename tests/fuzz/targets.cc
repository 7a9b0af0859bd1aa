#include "tests/fuzz/targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <set>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "api/file.h"
#include "api/model.h"
#include "api/npy/npy.h"
#include "api/saved/build_id.h"
#include "api/saved/container.h"
#include "compiler/import/hlo/parser.h"
#include "compiler/import/stablehlo/import.h"
#include "compiler/ir/printer.h"
#include "runtime/status.h"

namespace braze::fuzz {
namespace {

using Seeds = std::vector<std::string>;

constexpr char kArtifacts[] = "tests/compiler/import/stablehlo/artifacts";
constexpr char kPaddleModel[] = "tests/python/paddle_model";
// The .braze target takes an index and data with this between them, and seals them itself.
constexpr std::string_view kBeforeData = "\n--data--\n";

Seeds Files(const char* folder, std::string_view extension) {
  const std::set<std::filesystem::path> paths(std::filesystem::directory_iterator(folder), {});
  Seeds contents;
  for (const std::filesystem::path& path : paths) {
    if (path.extension() == extension) contents.push_back(ReadFile(path).value());
  }
  return contents;
}

// Imports the model, with one size for all its open extents.
absl::Status ReadModel(std::string_view bytes) {
  constexpr int64_t kExtent = 32;
  BRAZE_ASSIGN_OR_RETURN(const Model model, Model::Parse(bytes));
  std::vector<Shape> shapes;
  for (const ModelParameter& parameter : model.parameters()) {
    std::ranges::replace(shapes.emplace_back(parameter.type, parameter.dims).dims,
                         ModelParameter::kAnyExtent, kExtent);
  }
  return model.Import(shapes).status();
}

// A saved model that arrives here is no use, and its machine code must not be loaded.
absl::Status ReadSource(std::string_view bytes) {
  return saved::IsSavedModel(bytes) ? InvalidArgument("a saved model") : ReadModel(bytes);
}

absl::Status ReadHlo(std::string_view bytes) { return ParseHlo(bytes, "fuzz.hlo").status(); }

absl::Status ReadNpy(std::string_view bytes) {
  static const auto* path = new std::string(absl::StrCat("/proc/self/fd/", memfd_create("npy", 0)));
  std::ofstream(*path, std::ios::binary) << bytes;
  return ReadArrays(*path).status();
}

// Mutations would never get past the checksums. Behind them, the records of this very build are
// trusted like any executable, so the file is made to come from another.
absl::Status ReadSaved(std::string_view bytes) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(bytes, absl::MaxSplits(kBeforeData, 1));
  const std::string_view build = saved::kBuildId;
  const std::string other_build(build.size(), '?');
  saved::ContainerWriter writer;
  writer.Add(parts.second);
  std::string file;
  BRAZE_RETURN_IF_ERROR(writer.Write(absl::StrReplaceAll(parts.first, {{build, other_build}}),
                                     [&](std::string_view part) {
                                       file += part;
                                       return absl::OkStatus();
                                     }));
  return ReadModel(file);
}

Seeds StableHloSeeds() {
  Seeds seeds = Files(kArtifacts, ".mlir");
  for (std::string& artifact : Files(kArtifacts, ".mlirbc")) {
    if (ReadSource(artifact).ok()) seeds.push_back(std::move(artifact));
  }
  return seeds;
}

Seeds OnnxSeeds() { return Files(kPaddleModel, ".onnx"); }

Seeds HloSeeds() {
  Seeds seeds = Files("examples", ".hlo");
  for (const std::string& text : Files(kArtifacts, ".mlir")) {
    seeds.push_back(ToString(StableHloProgram::Parse(text).value().Convert().value()));
  }
  return seeds;
}

Seeds NpySeeds() {
  using namespace std::string_literals;
  Seeds seeds = Files(kPaddleModel, ".npz");
  for (const char* type : {"'<f4', 'fortran_order': False", "'>i2', 'fortran_order': True"}) {
    const std::string header = absl::StrCat("{'descr': ", type, ", 'shape': (2, 3), }\n");
    seeds.push_back("\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header +
                    std::string(24, 'x'));
  }
  return seeds;
}

Seeds SavedSeeds() {
  Seeds seeds = Files("tests/api/cli/version_1", ".braze");
  for (std::string& file : seeds) {
    const auto container =
        saved::Container::Open(SharedBytes::CopyOf(file).value(), {nullptr, nullptr}).value();
    uint64_t size = file.size();
    while (!container->At({0, size}).ok()) --size;
    file = absl::StrCat(container->index(), kBeforeData, container->At({0, size})->bytes);
  }
  return seeds;
}

constexpr Target kTargets[] = {
    {"hlo", ReadHlo, HloSeeds},       {"stablehlo", ReadSource, StableHloSeeds},
    {"onnx", ReadSource, OnnxSeeds},  {"npy", ReadNpy, NpySeeds},
    {"braze", ReadSaved, SavedSeeds},
};

}  // namespace

absl::Span<const Target> Targets() { return kTargets; }

}  // namespace braze::fuzz
