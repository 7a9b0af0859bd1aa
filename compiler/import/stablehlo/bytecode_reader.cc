// Reads the sections and ops of MLIR's bytecode, in all its versions (mlir/docs/BytecodeFormat.md).
#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/import/stablehlo/byte_reader.h"
#include "compiler/import/stablehlo/bytecode_tables.h"
#include "compiler/import/stablehlo/readers.h"
#include "compiler/import/stablehlo/version.h"
#include "compiler/import/stablehlo/vhlo_ops.h"

namespace braze::mlir {
namespace {

// The versions of the container that brought each feature.
enum Version : uint8_t {
  kDialectVersions = 1,
  kIsolatedSections = 2,
  kUseListOrders = 3,
  kOptionalArgumentLocations = 4,
  kProperties = 5,
  kNewestVersion = 6,
};

enum Section : uint8_t {
  kStringSection = 0,
  kDialectSection = 1,
  kEntryDataSection = 2,
  kEntrySizeSection = 3,
  kOpSection = 4,
  kPropertySection = 8,
  kSectionCount,
};

enum OpPart : uint8_t {
  kHasAttributes = 1,
  kHasResults = 2,
  kHasOperands = 4,
  kHasSuccessors = 8,
  kHasRegions = 16,
  kHasUseListOrders = 32,
  kHasProperties = 64,
};

absl::Status CheckProducer(std::string_view producer) {
  std::string_view numbers = producer;
  // The earliest artifacts name no version.
  if (!absl::ConsumePrefix(&numbers, "StableHLO_v")) return absl::OkStatus();
  std::array<int64_t, 3> version = {};
  size_t count = 0;
  for (std::string_view number : absl::StrSplit(numbers, '.')) {
    if (count == version.size() || !absl::SimpleAtoi(number, &version[count])) {
      return InvalidArgument("the bytecode is damaged: it has no StableHLO version");
    }
    ++count;
  }
  if (version <= kStableHloVersion) return absl::OkStatus();
  return Unimplemented("this artifact is for StableHLO ", numbers, ", and the newest version that ",
                       "Braze reads is ", absl::StrJoin(kStableHloVersion, "."),
                       "; serialize it for that version, or upgrade Braze");
}

// Of the ops whose properties we read, sorted as they are stored.
std::string_view ShardyPropertyNames(std::string_view op) {
  if (op == "constant") return "value";
  if (op == "manual_computation") return "in_shardings manual_axes out_shardings";
  if (op == "mesh") return "mesh sym_name";
  return op == "reshard" || op == "sharding_constraint" ? "sharding" : "";
}

class BytecodeReader {
 public:
  BytecodeReader(std::string_view file, Program& program)
      : file_(file), program_(program), tables_(program, status_) {}

  absl::StatusOr<std::vector<Operation>> Read();

 private:
  struct OpName {
    std::string_view name;
    std::string_view property_names;
  };

  std::pair<uint8_t, std::string_view> ReadSection(ByteReader& in);
  std::vector<std::string_view> ReadDialects(std::string_view section);
  void ReadBlock(ByteReader& in, Region& region);
  Region ReadRegion(ByteReader& in);
  void ReadRegions(ByteReader& in, Operation& op);
  Operation ReadOperation(ByteReader& in);
  void ReadProperties(ByteReader& in, std::string_view names, Operation& op);
  void ReadAttributes(ByteReader& in, Operation& op);
  ValueId Define(ByteReader& in, absl::Span<const Type* const> types);

  std::string_view file_;
  Program& program_;
  absl::Status status_;
  BytecodeTables tables_;
  uint64_t version_ = 0;
  std::vector<OpName> op_names_;
  std::vector<std::string_view> properties_;
  // The values in sight, by their number in the file. Each region reserves a range after those of
  // the regions around it, and fills it from `next_value_` on.
  std::vector<ValueId> values_;
  size_t next_value_ = 0;
  uint64_t reserved_values_ = 0;
  int depth_ = 0;
};

constexpr ValueId kUndefined = -1;

void SkipUseListOrders(ByteReader& in, size_t values) {
  for (uint64_t lists = values > 1 ? in.Count() : 1; lists > 0; --lists) {
    if (values > 1) in.Unsigned();
    for (uint64_t uses = in.Bounded(in.WithFlag().value); uses > 0; --uses) in.Unsigned();
  }
}

absl::StatusOr<std::vector<Operation>> BytecodeReader::Read() {
  ByteReader in(file_, status_);
  in.Check(in.Bytes(kBytecodeMagic.size()) == kBytecodeMagic, "it lacks the magic number");
  version_ = in.Unsigned();
  const std::string_view producer = in.Bytes(in.rest().find('\0'));
  in.Byte();
  BRAZE_RETURN_IF_ERROR(status_);
  BRAZE_RETURN_IF_ERROR(CheckProducer(producer));
  if (version_ > kNewestVersion) {
    return Unimplemented("this is MLIR bytecode of version ", version_,
                         ", and the newest version that Braze reads is ", +kNewestVersion);
  }

  std::array<std::string_view, kSectionCount> sections;
  while (!in.empty()) {
    const auto [id, contents] = ReadSection(in);
    if (id < kSectionCount) sections[id] = contents;
  }
  tables_.ReadStrings(sections[kStringSection]);
  tables_.ReadEntries(sections[kEntrySizeSection], sections[kEntryDataSection],
                      ReadDialects(sections[kDialectSection]));
  if (ByteReader properties(sections[kPropertySection], status_); !properties.empty()) {
    properties_.resize(properties.Count());
    for (std::string_view& blob : properties_) blob = properties.Blob();
  }
  ByteReader ops(sections[kOpSection], status_);
  Region top;
  ReadBlock(ops, top);
  BRAZE_RETURN_IF_ERROR(status_);
  return std::move(top.operations);
}

std::pair<uint8_t, std::string_view> BytecodeReader::ReadSection(ByteReader& in) {
  constexpr uint8_t kAligned = 0x80;
  const uint8_t id = in.Byte();
  const uint64_t length = in.Unsigned();
  if ((id & kAligned) != 0) {
    const uint64_t alignment = std::max<uint64_t>(in.Unsigned(), 1);
    const uint64_t offset = in.rest().data() - file_.data();
    in.Bytes((alignment - offset % alignment) % alignment);
  }
  return {id & ~kAligned, in.Bytes(length)};
}

std::vector<std::string_view> BytecodeReader::ReadDialects(std::string_view section) {
  // Names are copied, and one long string must not make a short file expensive.
  constexpr size_t kMaxNameLength = 100;
  ByteReader in(section, status_);
  const auto name = [&](uint64_t index) {
    return tables_.StringAt(index).substr(0, kMaxNameLength);
  };
  std::vector<std::string_view> dialects(in.Count());
  for (std::string_view& dialect : dialects) {
    const auto [index, has_version] =
        version_ >= kDialectVersions ? in.WithFlag() : ByteReader::Flagged{in.Unsigned(), false};
    dialect = name(index);
    if (dialect == "stablehlo") {
      in.Fail(Unimplemented("this bytecode is not a StableHLO portable artifact; serialize it as ",
                            "one, or print it as text"));
    }
    if (has_version) ReadSection(in);
  }
  if (version_ >= kOptionalArgumentLocations) op_names_.reserve(in.Count());
  while (!in.empty()) {
    const uint64_t index = in.Unsigned();
    if (!in.Check(index < dialects.size(), "a dialect is out of range")) break;
    const std::string_view dialect = dialects[index];
    for (uint64_t count = in.Count(); count > 0; --count) {
      const std::string_view op =
          name(version_ >= kProperties ? in.WithFlag().value : in.Unsigned());
      op_names_.push_back({program_.Intern(UnversionedName(dialect, op)),
                           dialect == "vhlo"  ? VhloPropertyNames(op)
                           : dialect == "sdy" ? ShardyPropertyNames(op)
                                              : ""});
    }
  }
  return dialects;
}

void BytecodeReader::ReadBlock(ByteReader& in, Region& region) {
  const auto [op_count, has_arguments] = in.WithFlag();
  if (has_arguments) {
    region.arguments.resize(in.Count());
    for (Region::Argument& argument : region.arguments) {
      const auto [type, has_location] = version_ >= kOptionalArgumentLocations
                                            ? in.WithFlag()
                                            : ByteReader::Flagged{in.Unsigned(), true};
      Define(in, {tables_.TypeAt(type)});
      if (has_location) argument.location = tables_.LocationAt(in.Unsigned());
    }
    if (version_ >= kUseListOrders && in.Byte() != 0) {
      SkipUseListOrders(in, region.arguments.size());
    }
  }
  for (uint64_t count = in.Bounded(op_count); count > 0 && in.ok(); --count) {
    region.operations.push_back(ReadOperation(in));
  }
}

Region BytecodeReader::ReadRegion(ByteReader& in) {
  Region region{.first_value = program_.NewValues({})};
  const uint64_t blocks = in.Unsigned();
  if (blocks > 1) in.Fail(Unimplemented("regions of several blocks are not supported"));
  if (blocks == 1) {
    const uint64_t count = in.Count();
    reserved_values_ += count;
    in.Check(reserved_values_ <= file_.size(), "it reserves more values than it can define");
    const size_t outer_values = values_.size();
    const size_t outer_next = std::exchange(next_value_, outer_values);
    values_.resize(outer_values + count, kUndefined);
    ReadBlock(in, region);
    values_.resize(outer_values);
    next_value_ = outer_next;
  }
  region.end_value = program_.NewValues({});
  return region;
}

void BytecodeReader::ReadRegions(ByteReader& in, Operation& op) {
  const auto [count, isolated] = in.WithFlag();
  if (depth_ == kMaxNesting) {
    return in.Fail(
        InvalidArgument("regions nest too deeply; the limit is ", kMaxNesting, " levels"));
  }
  const bool has_section = isolated && version_ >= kIsolatedSections;
  ByteReader section(has_section ? ReadSection(in).second : "", status_);
  ByteReader& source = has_section ? section : in;
  std::vector<ValueId> hidden;
  if (isolated) hidden.swap(values_);
  ++depth_;
  for (uint64_t left = source.Bounded(count); left > 0 && in.ok(); --left) {
    op.regions.push_back(ReadRegion(source));
  }
  --depth_;
  if (isolated) hidden.swap(values_);
}

Operation BytecodeReader::ReadOperation(ByteReader& in) {
  const uint64_t name = in.Unsigned();
  if (!in.Check(name < op_names_.size(), "an op's name is out of range")) return {};
  Operation op{.name = op_names_[name].name};
  const uint8_t parts = in.Byte();
  op.location = tables_.LocationAt(in.Unsigned());
  if ((parts & kHasAttributes) != 0) ReadAttributes(in, op);
  if ((parts & kHasProperties) != 0) ReadProperties(in, op_names_[name].property_names, op);
  absl::InlinedVector<const Type*, 4> results((parts & kHasResults) != 0 ? in.Count() : 0);
  for (const Type*& type : results) type = tables_.TypeAt(in.Unsigned());
  op.operands.resize((parts & kHasOperands) != 0 ? in.Count() : 0);
  for (ValueId& operand : op.operands) {
    const uint64_t number = in.Unsigned();
    operand = number < values_.size() ? values_[number] : kUndefined;
    in.Check(operand != kUndefined, "an operand is not defined");
  }
  in.Check((parts & kHasSuccessors) == 0, "an op branches");
  if ((parts & kHasUseListOrders) != 0) SkipUseListOrders(in, results.size());
  if ((parts & kHasRegions) != 0) ReadRegions(in, op);
  op.first_result = Define(in, results);
  op.result_count = static_cast<int>(results.size());
  return op;
}

void BytecodeReader::ReadAttributes(ByteReader& in, Operation& op) {
  // Ops copy the dictionary that they share, which must not take quadratic time.
  constexpr size_t kMaxAttributes = 256;
  const Dictionary* attributes = As<Dictionary>(tables_.AttributeAt(in.Unsigned()));
  if (attributes != nullptr && attributes->size() > kMaxAttributes) {
    in.Fail(InvalidArgument(op.name, " has too many attributes; the limit is ", kMaxAttributes));
  }
  if (in.Check(attributes != nullptr, "attributes are no dictionary")) op.attributes = *attributes;
}

void BytecodeReader::ReadProperties(ByteReader& in, std::string_view names, Operation& op) {
  const uint64_t index = in.Unsigned();
  if (!in.Check(index < properties_.size(), "properties are out of range")) return;
  ByteReader properties(properties_[index], status_);
  if (op.name == "builtin.module") {
    const auto [name, present] = properties.WithFlag();
    if (present) op.attributes.push_back({"sym_name", tables_.AttributeAt(name)});
  }
  for (std::string_view name : absl::StrSplit(names, ' ', absl::SkipEmpty())) {
    op.attributes.push_back({name, tables_.AttributeAt(properties.Unsigned())});
  }
}

ValueId BytecodeReader::Define(ByteReader& in, absl::Span<const Type* const> types) {
  const ValueId first = program_.NewValues(types);
  if (in.Check(next_value_ + types.size() <= values_.size(), "a region has too many values")) {
    for (size_t i = 0; i < types.size(); ++i) values_[next_value_++] = first + static_cast<int>(i);
  }
  return first;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Program>> ReadBytecode(std::string_view bytes,
                                                      std::string_view file_name) {
  auto program = std::make_unique<Program>();
  program->file_name = file_name;
  absl::StatusOr<std::vector<Operation>> operations = BytecodeReader(bytes, *program).Read();
  BRAZE_RETURN_IF_ERROR(At(file_name, operations.status()));
  BRAZE_RETURN_IF_ERROR(Link(*program, *std::move(operations)));
  return program;
}

}  // namespace braze::mlir
