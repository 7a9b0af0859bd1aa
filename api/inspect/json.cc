#include "nlohmann/json.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/inspect/formats.h"
#include "api/inspect/wording.h"

namespace braze {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

void AddWork(const Work& work, Json& json) {
  json["flops"] = work.flops;
  json["weighted_flops"] = work.weighted_flops;
  json["bytes"] = work.bytes;
  json["work_is_lower_bound"] = work.is_lower_bound;
}

void AddTime(const StepTime& time, Json& json) {
  AddWork(time.work, json);
  json["calls"] = time.calls;
  json["total_ms"] = 1e3 * time.total;
  json["median_ms"] = 1e3 * time.median;
  json["share_of_limit"] = OrNull(time.ShareOfLimit());
  json["limited_by"] = time.is_memory_bound ? "memory" : "arithmetic";
}

Json OpJson(const SourceOp& op) {
  return {{"op", Name(op.op)},           {"name", op.origin.name},     {"shape", op.shape},
          {"place", op.origin.place},    {"source", op.origin.source}, {"inputs", op.inputs},
          {"parent", OrNull(op.parent)}, {"steps", op.steps}};
}

Json StepJson(const Report& report, const StepReport& step) {
  Json json = {{"kind", step.kind},
               {"title", Title(report, step)},
               {"shape", step.shape},
               {"source", ShortSource(report, step)},
               {"routine", step.routine},
               {"parent", OrNull(step.parent)},
               {"region", step.region},
               {"trips", OrNull(step.trips)},
               {"inputs", step.inputs},
               {"ops", step.ops},
               {"main_op", OrNull(step.main_op)},
               {"notes", step.notes},
               {"onednn", nullptr}};
  if (!step.implementation.empty()) {
    json["onednn"] = {{"implementation", step.implementation},
                      {"post_ops", step.post_ops},
                      {"epilogue", step.epilogue},
                      {"prologue", step.prologue},
                      {"packed_bytes", step.packed_bytes},
                      {"packed", Name(step.packing)}};
  }
  AddWork(step.work, json);
  return json;
}

Json ProgramJson(const ProgramProfile& program, bool is_timed) {
  const Report& report = program.report();
  Json json = {{"name", report.name},
               {"threads", report.threads},
               {"arena_bytes", report.arena_bytes},
               {"constant_bytes", report.constant_bytes},
               {"packed_bytes", report.packed_bytes},
               {"fused_adds", report.fused_adds}};
  AddWork(report.work, json);
  if (is_timed) AddTime(program.runs, json);
  Json unfused = Json::array(), steps = Json::array(), ops = Json::array();
  for (const auto& [product, add, reason] : report.unfused_adds)
    unfused.push_back({{"product", product}, {"add", add}, {"reason", reason}});
  for (size_t id = 0; id < report.steps.size(); ++id) {
    steps.push_back(StepJson(report, report.steps[id]));
    if (is_timed) AddTime(program.steps[id], steps.back());
  }
  for (const SourceOp& op : report.ops) ops.push_back(OpJson(op));
  json["unfused_adds"] = std::move(unfused);
  json["steps"] = std::move(steps);
  json["ops"] = std::move(ops);
  return json;
}

Json EventJson(const ProgramProfile& program, const Timeline::Event& event, int64_t epoch) {
  const Report& report = program.report();
  Json json = {{"name", report.name},
               {"cat", "program"},
               {"ph", "X"},
               {"pid", 1},
               {"tid", event.thread + 1},
               {"ts", 1e-3 * static_cast<double>(event.start - epoch)},
               {"dur", 1e-3 * static_cast<double>(event.end - event.start)}};
  if (event.step == Timeline::kRun) return json;
  const StepReport& step = report.steps[event.step];
  json["name"] = Title(report, step);
  json["cat"] = step.kind;
  json["args"] = {{"step", event.step}, {"source", ShortSource(report, step)}};
  return json;
}

}  // namespace

std::string ToJson(const Profile& profile) {
  Json json = Json::object();
  if (const std::optional<MachineLimits>& limits = profile.limits) {
    Json bandwidths = Json::array();
    for (const auto& [bytes, rate] : limits->bandwidths)
      bandwidths.push_back({{"working_set_bytes", bytes}, {"bytes_per_second", rate}});
    json["total_ms"] = 1e3 * profile.Total();
    json["between_stages_ms"] = 1e3 * profile.between_stages;
    json["calls"] = profile.calls > 0 ? Json(profile.calls) : Json();
    json["limits"] = {{"threads", limits->threads},
                      {"flops_per_second", limits->flops},
                      {"bandwidths", std::move(bandwidths)}};
  }
  Json& programs = json["programs"] = Json::array();
  for (const ProgramProfile& program : profile.programs)
    programs.push_back(ProgramJson(program, profile.is_timed()));
  return json.dump() + "\n";
}

std::string ToTrace(const Profile& profile) {
  // Of all programs together: about 80 MB.
  constexpr size_t kMostEvents = 500'000;
  std::vector<std::pair<Timeline::Event, const ProgramProfile*>> events;
  for (const ProgramProfile& program : profile.programs) {
    for (const Timeline::Event& event : program.events) events.emplace_back(event, &program);
  }
  std::ranges::sort(events, {},
                    [](auto& one) { return std::pair(one.first.start, one.first.step); });
  events.resize(std::min(events.size(), kMostEvents));
  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)"
                     R"({"name":"process_name","ph":"M","pid":1,"args":{"name":"braze"}})";
  for (const auto& [event, program] : events)
    absl::StrAppend(&text, ",\n", EventJson(*program, event, events[0].first.start).dump());
  return text + "]}\n";
}

}  // namespace braze
