// Shardy's attributes, in the forms that shardings.h lists. The codes are those of its bytecode.td.
#include <algorithm>
#include <utility>

#include "compiler/import/stablehlo/bytecode_tables.h"

namespace braze::mlir {
namespace {

enum ShardyAttribute : uint8_t {
  kManualAxes = 0,
  kMeshAxis = 1,
  kMesh = 2,
  kSubAxis = 3,
  kAxis = 4,
  kDimension = 5,
  kSharding = 6,
  kShardings = 7,
  kUnreducedSharding = 15,
  kUnreducedShardings = 16,
};

}  // namespace

Attribute BytecodeTables::DecodeShardyAttribute(ByteReader& in) {
  const auto integer = [&] {
    return program_.NewAttribute(Number{ElementType::kS64, static_cast<uint64_t>(in.Signed())});
  };
  const auto text = [&] { return program_.NewAttribute(StringAt(in.Unsigned())); };
  const auto list = [&] { return &program_.attributes.emplace_back(DecodeList(in)); };
  const auto nothing = [&] { return program_.NewAttribute(std::monostate{}); };
  switch (const uint64_t code = in.Unsigned()) {
    case kManualAxes:
    case kShardings:
    case kUnreducedShardings: return DecodeList(in);
    case kMeshAxis: return {Dictionary{{"name", text()}, {"size", integer()}}};
    case kSubAxis: return {Dictionary{{"pre_size", integer()}, {"size", integer()}}};
    case kMesh: {
      const Attribute* axes = list();
      AttributeList ids(in.Count());
      std::ranges::generate(ids, integer);
      return {Dictionary{{"axes", axes}, {"device_ids", program_.NewAttribute(std::move(ids))}}};
    }
    case kAxis: {
      const Attribute* name = text();
      const auto [part, has_part] = in.WithFlag();
      return {Dictionary{{"name", name}, {"sub_axis", has_part ? AttributeAt(part) : nothing()}}};
    }
    case kDimension:
      return {Dictionary{
          {"axes", list()},
          {"is_closed", program_.NewAttribute(Number{ElementType::kPred, in.Byte() != 0})}}};
    case kSharding:
    case kUnreducedSharding:
      return {Dictionary{{"mesh", AttributeAt(in.Unsigned())},
                         {"dimensions", list()},
                         {"replicated", list()},
                         {"unreduced", code == kSharding ? nothing() : list()}}};
    default: return {};
  }
}

}  // namespace braze::mlir
