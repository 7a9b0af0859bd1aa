// Compiling, saving and describing executables.
#include "api/jax/executable.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "api/c/handles.h"
#include "api/compile.h"
#include "api/inspect/environment.h"
#include "api/jax/ffi.h"
#include "api/jax/host.h"
#include "api/jax/saved.h"
#include "api/jax/types.h"
#include "compiler/import/stablehlo/import.h"
#include "compiler/ir/queries.h"
#include "passes/devices/devices.h"
#include "runtime/status.h"
#include "xla/pjrt/c/pjrt_c_api_shardings_extension.h"

namespace braze::jax {
namespace {

constexpr std::string_view kFormat = "mlir";

struct Settings {
  static Settings& Get() {
    static auto* settings = new Settings;
    return *settings;
  }

  std::mutex mutex;
  braze_options options;
};

// With BRAZE_DUMP set, makes a folder there that holds the program.
absl::StatusOr<std::string> StartDump(const Compiled& compiled) {
  BRAZE_ASSIGN_OR_RETURN(const std::filesystem::path folder, NewDumpFolder(compiled.facts.name));
  if (folder.empty()) return "";
  if (!(std::ofstream(folder / "program.mlirbc", std::ios::binary) << compiled.program)) {
    return InvalidArgument("BRAZE_DUMP: cannot write to ", folder.string());
  }
  return folder.string();
}

// As XLA counts them: a loop's body runs once.
int64_t CountFlops(const Graph& graph) {
  int64_t flops = 0;
  for (const Node& node : graph.nodes()) {
    if (node.kind() == OpKind::kContract) flops += 2 * MultiplyAdds(node);
    if (node.kind() == OpKind::kMap) flops += node.shape().size();
    if (node.kind() == OpKind::kReduce) flops += node.operands[0].shape().size();
    if (node.kind() != OpKind::kControl && node.op != Op::kManual) continue;
    for (const GraphPtr& region : node.regions) flops += CountFlops(*region);
  }
  return flops;
}

PJRT_NamedValue Cost(std::string_view name, int64_t value) {
  return {.struct_size = PJRT_NamedValue_STRUCT_SIZE,
          .name = name.data(),
          .name_size = name.size(),
          .type = PJRT_NamedValue_kFloat,
          .float_value = static_cast<float>(value),
          .value_size = 1};
}

absl::StatusOr<Module> Import(const StableHloProgram& program, const Assignment& assignment) {
  if (program.device_count() != std::ssize(assignment.devices())) {
    return InvalidArgument("the program is for ", program.device_count(), " devices, but is given ",
                           assignment.devices().size());
  }
  if (program.device_count() == 1) return program.Convert();
  BRAZE_ASSIGN_OR_RETURN(Module module, program.ConvertSharded());
  return PropagateShardings(std::move(module), program.MeshAxes());
}

template <typename Array>
std::vector<Shape> ListShapes(const std::vector<Array>& arrays) {
  std::vector<Shape> shapes;
  for (const Array& array : arrays) shapes.push_back(array.shape);
  return shapes;
}

// Fills in the executable and the facts.
absl::Status CompileProgram(Compiled& compiled) {
  BRAZE_ASSIGN_OR_RETURN(const StableHloProgram program, StableHloProgram::Parse(compiled.program));
  compiled.facts = {.name = program.name()};
  CompileOptions options = compiled.compile_options;
  options.name = program.name();
  BRAZE_ASSIGN_OR_RETURN(options.dump_directory, StartDump(compiled));
  BRAZE_ASSIGN_OR_RETURN(const Module module, Import(program, compiled.assignment));
  BRAZE_ASSIGN_OR_RETURN(compiled.executable, Compile(module, options));
  for (size_t i = 0; i < compiled.executable->results().size(); ++i) {
    compiled.facts.result_memory_kinds.emplace_back(program.ResultMemoryKind(i));
  }
  compiled.facts.parameter_shardings = module.parameter_shardings;
  compiled.facts.result_shardings = module.result_shardings;
  compiled.facts.flops = CountFlops(*module.entry);
  return absl::OkStatus();
}

// `saved` may be null.
absl::Status Load(const PJRT_Client& client, std::string_view bytes, std::string_view xla_options,
                  const SavedProgram* saved, PJRT_LoadedExecutable*& loaded) {
  const braze_options host = [] {
    const std::lock_guard lock(Settings::Get().mutex);
    return Settings::Get().options;
  }();
  auto compiled = std::make_shared<Compiled>(
      Compiled{.interrupt = host.interrupt,
               .compile_options = host.program.compile,
               .fingerprint = absl::StrCat(absl::Hex(std::hash<std::string_view>()(bytes))),
               .program = std::string(bytes),
               .options = std::string(xla_options)});
  BRAZE_ASSIGN_OR_RETURN(compiled->assignment, Assignment::Read(client, xla_options));
  CompileOptions& options = compiled->compile_options;
  compiled->assignment.Describe(options);
  options.resolve_custom_call =
      [functions = host.custom_calls, assignment = compiled->assignment](
          const CallSite& site) -> absl::StatusOr<std::shared_ptr<Routine>> {
    const auto found = functions.find(site.target);
    if (found != functions.end()) return MakeHostCall(found->second, site);
    return MakeFfiCall(site, assignment);
  };
  if (saved != nullptr) BRAZE_RETURN_IF_ERROR(saved->Restore(options, *compiled));
  if (compiled->executable == nullptr) BRAZE_RETURN_IF_ERROR(CompileProgram(*compiled));

  for (const auto* shardings :
       {&compiled->facts.parameter_shardings, &compiled->facts.result_shardings}) {
    if (shardings->empty() ||
        shardings->front().tiles.size() == compiled->assignment.devices().size())
      continue;
    return InvalidArgument("this executable was saved for ", shardings->front().tiles.size(),
                           " devices");
  }
  for (const Parameter& parameter : compiled->executable->parameters()) {
    compiled->parameter_layouts.push_back(RowMajorLayout(parameter.shape.rank()));
  }
  compiled->parameter_stacks = {ListShapes(compiled->executable->parameters()),
                                compiled->facts.parameter_shardings, compiled->assignment};
  compiled->result_stacks = {ListShapes(compiled->executable->results()),
                             compiled->facts.result_shardings, compiled->assignment};
  for (size_t i = 0; const Stacks::Stack& result : compiled->result_stacks.stacks) {
    compiled->results.Append(result.tile, MemoryKindOf(compiled->facts.result_memory_kinds[i++]));
  }
  int64_t touched = 0;
  for (const Buffer& buffer : compiled->executable->plan().buffers) touched += buffer.bytes;
  compiled->costs = {Cost("flops", compiled->facts.flops), Cost("bytes accessed", touched)};
  loaded = new PJRT_LoadedExecutable{std::move(compiled)};
  return absl::OkStatus();
}

// jaxlib shows a program by converting it to HLO, which fails on Shardy's ops. Bytecode has the
// names of its ops as C strings.
bool HasShardyOps(std::string_view bytecode) {
  return std::ranges::any_of(
      std::array{"manual_computation", "sharding_constraint", "sharding_group", "reshard"},
      [&](const char* name) { return bytecode.find(std::string(name) + '\0') != bytecode.npos; });
}

void DescribeMemory(PJRT_Executable_GetCompiledMemoryStats_Args& a) {
  const Plan& plan = a.executable->compiled->executable->plan();
  // The figures run to the end of the arguments, and an older caller has fewer of them.
  constexpr size_t kFirst =
      offsetof(PJRT_Executable_GetCompiledMemoryStats_Args, generated_code_size_in_bytes);
  std::fill(reinterpret_cast<char*>(&a) + kFirst, reinterpret_cast<char*>(&a) + a.struct_size, 0);
  for (const Parameter& parameter : plan.parameters) {
    a.argument_size_in_bytes += parameter.shape.bytes();
  }
  for (const Result& result : plan.results) {
    a.output_size_in_bytes += result.shape.bytes();
    if (result.donor) a.alias_size_in_bytes += result.shape.bytes();
  }
  a.temp_size_in_bytes = plan.arena_bytes;
  a.peak_memory_in_bytes = a.argument_size_in_bytes + a.output_size_in_bytes -
                           a.alias_size_in_bytes + a.temp_size_in_bytes;
}

void AddLoaded(PJRT_Api& api) {
  Implement(api.PJRT_LoadedExecutable_Destroy, [](auto& a) { delete a.executable; });
  Implement(api.PJRT_LoadedExecutable_Delete, [](auto& a) { a.executable->deleted = true; });
  Implement(api.PJRT_LoadedExecutable_IsDeleted,
            [](auto& a) { a.is_deleted = a.executable->deleted; });
  Implement(api.PJRT_LoadedExecutable_GetExecutable,
            [](auto& a) { a.executable = new PJRT_Executable{a.loaded_executable->compiled}; });
  Implement(api.PJRT_LoadedExecutable_AddressableDevices, [](auto& a) {
    Give(a.executable->compiled->assignment.local_devices(), a.addressable_devices,
         a.num_addressable_devices);
  });
  Implement(api.PJRT_LoadedExecutable_AddressableDeviceLogicalIds, [](auto& a) {
    std::vector<PJRT_LogicalDeviceIds>& ids = a.executable->compiled->assignment.logical_ids();
    a.addressable_device_logical_ids = ids.data();
    a.num_addressable_device_logical_ids = ids.size();
  });
  Implement(api.PJRT_LoadedExecutable_GetDeviceAssignment, [](auto& a) {
    GiveOwned(a.executable->compiled->assignment.Serialize(), a, a.serialized_device_assignment,
              a.serialized_device_assignment_deleter);
  });
}

void AddSignature(PJRT_Api& api) {
  Implement(api.PJRT_Executable_NumOutputs,
            [](auto& a) { a.num_outputs = a.executable->compiled->results.types.size(); });
  Implement(api.PJRT_Executable_OutputElementTypes, [](auto& a) {
    a.output_types = a.executable->compiled->results.types.data();
    a.num_output_types = a.executable->compiled->results.types.size();
  });
  Implement(api.PJRT_Executable_OutputDimensions, [](auto& a) {
    a.dims = a.executable->compiled->results.dims.data();
    Give(a.executable->compiled->results.ranks, a.dim_sizes, a.num_outputs);
  });
  Implement(api.PJRT_Executable_OutputMemoryKinds, [](auto& a) {
    Give(a.executable->compiled->results.memory_kinds, a.memory_kinds, a.num_outputs);
    a.memory_kind_sizes = a.executable->compiled->results.memory_kind_sizes.data();
  });

  // Without this extension, jaxlib converts each program to HLO to learn its shardings.
  auto& shardings = AddExtension<PJRT_Shardings_Extension>(api, PJRT_Extension_Type_Shardings);
  Implement(shardings.PJRT_Shardings_PJRT_Executable_ParameterShardings, [](auto& a) {
    Give(a.executable->compiled->parameter_stacks.proto_data, a.shardings, a.num_parameters);
    a.sharding_sizes = a.executable->compiled->parameter_stacks.proto_sizes.data();
  });
  Implement(shardings.PJRT_Shardings_PJRT_Executable_OutputShardings, [](auto& a) {
    Give(a.executable->compiled->result_stacks.proto_data, a.shardings, a.num_outputs);
    a.sharding_sizes = a.executable->compiled->result_stacks.proto_sizes.data();
  });
}

void AddDescriptions(PJRT_Api& api) {
  Implement(api.PJRT_Executable_NumReplicas, [](auto& a) { a.num_replicas = 1; });
  Implement(api.PJRT_Executable_NumPartitions, [](auto& a) {
    a.num_partitions = a.executable->compiled->assignment.devices().size();
  });
  Implement(api.PJRT_Executable_SizeOfGeneratedCodeInBytes, [](auto& a) { a.size_in_bytes = -1; });
  Implement(api.PJRT_Executable_GetCompiledMemoryStats, [](auto& a) { DescribeMemory(a); });
  Implement(api.PJRT_Executable_GetCostAnalysis,
            [](auto& a) { Give(a.executable->compiled->costs, a.properties, a.num_properties); });
  Implement(api.PJRT_Executable_Name, [](auto& a) {
    Give(a.executable->compiled->facts.name, a.executable_name, a.executable_name_size);
  });
  Implement(api.PJRT_Executable_Fingerprint, [](auto& a) {
    Give(a.executable->compiled->fingerprint, a.executable_fingerprint,
         a.executable_fingerprint_size);
  });
  Implement(api.PJRT_Executable_GetCompileOptions, [](auto& a) {
    GiveOwned(a.executable->compiled->options, a, a.serialized_compile_options,
              a.serialized_compile_options_deleter);
  });
  // jaxlib must be able to read it, so this is the program as it was given.
  Implement(api.PJRT_Executable_OptimizedProgram, [](auto& a) {
    const std::string& code = a.executable->compiled->program;
    if (HasShardyOps(code)) return Unimplemented("a program with shardings has no form in HLO");
    if (a.program->code != nullptr &&
        code.copy(a.program->code, a.program->code_size) < code.size()) {
      return InvalidArgument("the program needs room for ", code.size(), " bytes");
    }
    a.program->code_size = code.size();
    Give(kFormat, a.program->format, a.program->format_size);
    return absl::OkStatus();
  });
}

}  // namespace

void ResultLists::Append(const Shape& shape, int memory_kind) {
  types.push_back(Foreign(shape.type).pjrt);
  dims.insert(dims.end(), shape.dims.begin(), shape.dims.end());
  ranks.push_back(shape.rank());
  layouts.push_back(RowMajorLayout(shape.rank()));
  memories.push_back(memory_kind);
  Give(kMemoryKinds[memory_kind], memory_kinds.emplace_back(), memory_kind_sizes.emplace_back());
}

void AddExecutables(PJRT_Api& api) {
  Implement(api.PJRT_Client_Compile, [](auto& a) {
    const std::string_view format(a.program->format, a.program->format_size);
    if (format != kFormat) return Unimplemented("Braze compiles StableHLO, not '", format, "'");
    return Load(*a.client, {a.program->code, a.program->code_size},
                {a.compile_options, a.compile_options_size}, nullptr, a.executable);
  });
  Implement(api.PJRT_Executable_Serialize, [](auto& a) {
    BRAZE_ASSIGN_OR_RETURN(std::string bytes, Serialize(*a.executable->compiled));
    GiveOwned(std::move(bytes), a, a.serialized_executable, a.serialized_executable_deleter);
    return absl::OkStatus();
  });
  Implement(api.PJRT_Executable_DeserializeAndLoad, [](auto& a) {
    BRAZE_ASSIGN_OR_RETURN(
        const SavedProgram saved,
        SavedProgram::Open({a.serialized_executable, a.serialized_executable_size}));
    // Other options may move it to other devices, as many as before.
    std::string_view options(a.overridden_serialized_compile_options,
                             a.overridden_serialized_compile_options_size);
    if (options.empty()) options = saved.xla_options;
    return Load(*a.client, saved.program, options, &saved, a.loaded_executable);
  });
  Implement(api.PJRT_Executable_Destroy, [](auto& a) { delete a.executable; });
  AddLoaded(api);
  AddSignature(api);
  AddDescriptions(api);
}

}  // namespace braze::jax

void braze_jax_set_options(const braze_options* options) {
  auto& settings = braze::jax::Settings::Get();
  const std::lock_guard lock(settings.mutex);
  settings.options = *options;
}
