// The text form of the attributes in device_attributes.h.
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "compiler/ir/text_fields.h"

namespace braze {
namespace {

// {{0,1},{2,3}}
std::string PrintLists(const std::vector<Dims>& lists) {
  const auto append = [](std::string* out, const Dims& list) { *out += ToText(list); };
  return absl::StrCat("{", absl::StrJoin(lists, ",", append), "}");
}

bool ParseLists(std::string_view text, std::vector<Dims>& lists) {
  if (!absl::ConsumePrefix(&text, "{") || !absl::ConsumeSuffix(&text, "}")) return false;
  while (!(text = absl::StripAsciiWhitespace(text)).empty()) {
    const size_t end = text.find('}');
    if (end == text.npos || !FromText(text.substr(0, end + 1), lists.emplace_back())) return false;
    text = absl::StripPrefix(absl::StripAsciiWhitespace(text.substr(end + 1)), ",");
  }
  return true;
}

// Two lists for each: the counts, and the tile of each device.
void DescribeShardings(std::string_view name, std::vector<Sharding>& shardings, TextFields& f) {
  const auto print = [&] {
    std::vector<Dims> lists;
    for (const Sharding& sharding : shardings)
      lists.insert(lists.end(), {sharding.counts, sharding.tiles});
    return PrintLists(lists);
  };
  f.Field(name, true, print, [&](std::string_view text) {
    std::vector<Dims> lists;
    if (!ParseLists(text, lists) || lists.size() % 2 != 0) return false;
    for (size_t i = 0; i < lists.size(); i += 2) shardings.push_back({lists[i], lists[i + 1]});
    return true;
  });
}

}  // namespace

void DescribeCollective(Op op, CollectiveAttrs& attrs, TextFields& fields) {
  fields.Field(
      op == Op::kCollectivePermute ? "source_target_pairs" : "replica_groups", false,
      [&] { return PrintLists(attrs.groups); },
      [&](std::string_view text) { return ParseLists(text, attrs.groups); });
}

void DescribeManual(ManualAttrs& attrs, TextFields& fields) {
  fields.Optional<int64_t>("replicas", attrs.replicas, 1);
  fields.Optional<int64_t>("partitions", attrs.partitions, 1);
  fields.Required("devices", attrs.devices);
  DescribeShardings("operand_tiles", attrs.operands, fields);
  DescribeShardings("result_tiles", attrs.results, fields);
  const auto print = [&] {
    std::vector<Dims> pairs;
    for (const auto& [result, operand] : attrs.aliases) pairs.push_back({result, operand});
    return pairs.empty() ? "" : PrintLists(pairs);
  };
  fields.Field("aliases", false, print, [&](std::string_view text) {
    std::vector<Dims> pairs;
    if (!ParseLists(text, pairs)) return false;
    for (const Dims& pair : pairs) {
      if (pair.size() != 2) return false;
      attrs.aliases.emplace_back(pair[0], pair[1]);
    }
    return true;
  });
}

}  // namespace braze
