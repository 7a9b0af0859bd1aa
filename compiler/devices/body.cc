#include "compiler/devices/body.h"

#include "absl/strings/str_cat.h"

namespace braze {

Dims ProcessesOfDevices(int64_t count, const CompileOptions& options) {
  if (!options.process_of_device.empty()) return options.process_of_device;
  Dims processes = AllAxes(count);
  for (int64_t& device : processes) device = device * options.processes / count;
  return processes;
}

Dims DevicesIn(DimSpan processes, int64_t process) {
  Dims devices;
  for (int64_t device = 0; device < std::ssize(processes); ++device) {
    if (processes[device] == process) devices.push_back(device);
  }
  return devices;
}

Module BodyOf(const Node& manual) {
  Module body = {manual.regions[0]};
  for (const auto& [result, operand] : manual.attrs<ManualAttrs>().aliases) {
    body.donations.emplace_back(operand, result);
  }
  return body;
}

CompileOptions BodyOptions(const Node& manual, CompileOptions options) {
  options.threads =
      static_cast<int>(CeilDiv(options.threads, std::ssize(manual.attrs<ManualAttrs>().devices)));
  if (!options.dump_directory.empty()) {
    absl::StrAppend(&options.dump_directory, "/", manual.regions[0]->name());
  }
  return options;
}

}  // namespace braze
