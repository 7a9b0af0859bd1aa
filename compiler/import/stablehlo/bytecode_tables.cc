// The codes are those of MLIR's BuiltinDialectBytecode.td and StableHLO's VhloBytecode.cpp, which
// promise never to change them.
#include "compiler/import/stablehlo/bytecode_tables.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "compiler/import/stablehlo/elements.h"
#include "runtime/element_bits.h"

namespace braze::mlir {
namespace {

using enum ElementType;

enum BuiltinAttribute : uint8_t {
  kBuiltinArray = 0,
  kBuiltinDictionary = 1,
  kBuiltinString = 2,
  kBuiltinSymbol = 4,
  kBuiltinUnit = 7,
  kBuiltinInteger = 8,
  kBuiltinFloat = 9,
  kCallSiteLocation = 10,
  kFileLocation = 11,
  kFusedLocation = 12,
  kFusedLocationWithMetadata = 13,
  kNameLocation = 14,
  kBuiltinDenseArray = 17,
  kBuiltinDenseElements = 18,
  kFileRangeLocation = 22,
};

enum BuiltinType : uint8_t {
  kBuiltinIntegerType = 0,
  kBuiltinComplexType = 9,
  kBuiltinTensorType = 13,
  kBuiltinTupleType = 15,
};

enum VhloAttribute : uint8_t {
  kVhloArray = 1,
  kVhloBoolean = 2,
  kVhloDirection = 3,
  kVhloComparisonType = 4,
  kVhloDictionary = 6,
  kVhloFftType = 7,
  kVhloFloat = 8,
  kVhloInteger = 9,
  kVhloAlias = 10,
  kVhloRngAlgorithm = 12,
  kVhloDistribution = 13,
  kVhloString = 14,
  kVhloTensor = 15,
  kVhloTranspose = 16,
  kVhloType = 17,
  kVhloMeshAxisName = 22,
  kVhloMeshGroups = 23,
};

enum VhloType : uint8_t {
  kVhloComplexType = 1,
  kVhloTensorType = 20,
  kVhloEncodedTensorType = 21,
  kVhloTokenType = 22,
  kVhloTupleType = 23,
  kVhloQuantizedType = 24,
  kVhloUnrankedTensorType = 25,
  kVhloQuantizedPerAxisType = 30,
  kVhloBufferType = 41,
  kVhloFutureType = 42,
};

using ElementCode = std::pair<uint64_t, ElementType>;

constexpr ElementCode kBuiltinElements[] = {{1, kS64}, {3, kBF16}, {4, kF16}, {5, kF32}, {6, kF64}};

constexpr ElementCode kVhloElements[] = {
    {0, kPred},           {2, kBF16},      {3, kF16},       {4, kF32},         {5, kF64},
    {6, kF8E4M3FN},       {7, kF8E5M2},    {9, kS64},       {10, kS4},         {11, kS8},
    {12, kS16},           {13, kS32},      {14, kS64},      {15, kU4},         {16, kU8},
    {17, kU16},           {18, kU32},      {19, kU64},      {27, kF8E4M3FNUZ}, {28, kF8E5M2FNUZ},
    {29, kF8E4M3B11FNUZ}, {31, kS2},       {32, kU2},       {35, kF8E4M3},     {36, kF8E3M4},
    {37, kF4E2M1FN},      {38, kF6E2M3FN}, {39, kF6E3M2FN}, {40, kF8E8M0FNU},
};

Type ElementOrOther(std::optional<ElementType> element) {
  if (!element) return {.name = "values of this type"};
  return {Type::Kind::kElement, {*element, {}}};
}

Type ElementWithCode(absl::Span<const ElementCode> codes, uint64_t code) {
  const auto found = std::ranges::find(codes, code, &ElementCode::first);
  return ElementOrOther(found == codes.end() ? std::nullopt : std::optional(found->second));
}

Attribute DecodeCase(ByteReader& in, std::initializer_list<std::string_view> cases) {
  const uint64_t index = in.Unsigned();
  if (!in.Check(index < cases.size(), "an enum is out of range")) return {};
  return {cases.begin()[index]};
}

// Counts a level of nesting while it lives.
class Nested {
 public:
  explicit Nested(int& depth) : depth_(++depth) {}
  ~Nested() { --depth_; }

 private:
  int& depth_;
};

}  // namespace

void BytecodeTables::ReadStrings(std::string_view section) {
  ByteReader in(program_.Intern(section), status_);
  // The lengths come last string first, and each counts a NUL.
  std::vector<uint64_t> lengths(in.Count());
  for (uint64_t& length : lengths) length = in.Unsigned();
  strings_.reserve(lengths.size());
  for (auto length = lengths.rbegin(); length != lengths.rend(); ++length) {
    strings_.push_back(in.Bytes(*length).substr(0, *length - 1));
  }
}

void BytecodeTables::ReadEntries(std::string_view sizes, std::string_view data,
                                 const std::vector<std::string_view>& dialects) {
  ByteReader in(sizes, status_);
  ByteReader contents(data, status_);
  const uint64_t attribute_count = in.Count();
  attributes_.reserve(attribute_count);
  types_.reserve(in.Count());
  while (!in.empty()) {
    const uint64_t dialect = in.Unsigned();
    if (!in.Check(dialect < dialects.size(), "a dialect is out of range")) return;
    const Encoding encoding = dialects[dialect] == "vhlo"      ? Encoding::kVhlo
                              : dialects[dialect] == "builtin" ? Encoding::kBuiltin
                              : dialects[dialect] == "sdy"     ? Encoding::kShardy
                                                               : Encoding::kOther;
    for (uint64_t count = in.Count(); count > 0; --count) {
      const auto [size, is_binary] = in.WithFlag();
      (attributes_.size() < attribute_count ? attributes_ : types_)
          .push_back({is_binary ? encoding : Encoding::kOther, contents.Bytes(size)});
    }
  }
}

std::string_view BytecodeTables::StringAt(uint64_t index) {
  if (index < strings_.size()) return strings_[index];
  ByteReader({}, status_).Check(false, "a string is out of range");
  return {};
}

BytecodeTables::Entry* BytecodeTables::EntryAt(std::vector<Entry>& entries, uint64_t index) {
  ByteReader checker({}, status_);
  const bool ok = checker.Check(index < entries.size(), "a type or attribute is out of range") &&
                  checker.Check(depth_ <= kMaxNesting, "types or attributes nest too deeply");
  return ok ? &entries[index] : nullptr;
}

const Type* BytecodeTables::TypeAt(uint64_t index) {
  const Nested nested(depth_);
  Entry* entry = EntryAt(types_, index);
  if (entry == nullptr) return program_.NewType({});
  if (entry->type != nullptr) return entry->type;
  ByteReader in(entry->bytes, status_);
  switch (entry->encoding) {
    case Encoding::kBuiltin: return entry->type = DecodeBuiltinType(in);
    case Encoding::kVhlo: return entry->type = DecodeVhloType(in);
    default: return entry->type = program_.NewType(ElementOrOther(std::nullopt));
  }
}

// Shardy's ops keep the builtin types.
const Type* BytecodeTables::DecodeBuiltinType(ByteReader& in) {
  switch (const uint64_t code = in.Unsigned()) {
    case kBuiltinIntegerType: {
      constexpr uint64_t kUnsigned = 2;
      const uint64_t both = in.Unsigned();
      const int bits = static_cast<int>(std::min<uint64_t>(both >> 2, 128));
      return program_.NewType(
          ElementOrOther(bits == 1 ? kPred : IntegerType(bits, (both & 3) != kUnsigned)));
    }
    case kBuiltinComplexType: return DecodeComplex(in);
    case kBuiltinTensorType: return DecodeTensor(in);
    case kBuiltinTupleType: return DecodeTuple(in);
    default: return program_.NewType(ElementWithCode(kBuiltinElements, code));
  }
}

const Type* BytecodeTables::DecodeVhloType(ByteReader& in) {
  switch (const uint64_t code = in.Unsigned()) {
    case kVhloComplexType: return DecodeComplex(in);
    case kVhloEncodedTensorType: in.Unsigned(); return DecodeTensor(in);
    case kVhloTensorType: return DecodeTensor(in);
    case kVhloUnrankedTensorType: return program_.NewTensor(nullptr, *TypeAt(in.Unsigned()));
    case kVhloTokenType: return program_.NewType({Type::Kind::kTensor, {kToken, {}}});
    case kVhloTupleType:
    case kVhloFutureType: return DecodeTuple(in);
    case kVhloQuantizedType:
    case kVhloQuantizedPerAxisType: return program_.NewType({.name = "quantized tensor types"});
    case kVhloBufferType: return program_.NewType({.name = "values of the type memref"});
    default: return program_.NewType(ElementWithCode(kVhloElements, code));
  }
}

const Type* BytecodeTables::DecodeComplex(ByteReader& in) {
  const Type* part = TypeAt(in.Unsigned());
  std::optional<ElementType> element;
  if (part->kind == Type::Kind::kElement && part->shape.type == kF32) element = kC64;
  if (part->kind == Type::Kind::kElement && part->shape.type == kF64) element = kC128;
  return program_.NewType(ElementOrOther(element));
}

const Type* BytecodeTables::DecodeTensor(ByteReader& in) {
  Dims dims(in.Count());
  for (int64_t& extent : dims) extent = std::max<int64_t>(in.Signed(), -1);
  return program_.NewTensor(&dims, *TypeAt(in.Unsigned()));
}

const Type* BytecodeTables::DecodeTuple(ByteReader& in) {
  std::vector<const Type*> members(in.Count());
  for (const Type*& member : members) member = TypeAt(in.Unsigned());
  return program_.NewTuple(std::move(members));
}

const Attribute* BytecodeTables::AttributeAt(uint64_t index) {
  const Nested nested(depth_);
  Entry* entry = EntryAt(attributes_, index);
  if (entry == nullptr) return program_.NewAttribute(std::monostate{});
  if (entry->attribute != nullptr) return entry->attribute;
  ByteReader in(entry->bytes, status_);
  Attribute attribute;
  if (entry->encoding == Encoding::kVhlo) attribute = DecodeVhloAttribute(in);
  if (entry->encoding == Encoding::kBuiltin) attribute = DecodeBuiltinAttribute(in);
  if (entry->encoding == Encoding::kShardy) attribute = DecodeShardyAttribute(in);
  return entry->attribute = &program_.attributes.emplace_back(std::move(attribute));
}

Attribute BytecodeTables::DecodeBuiltinAttribute(ByteReader& in) {
  switch (in.Unsigned()) {
    case kBuiltinArray: return DecodeList(in);
    case kBuiltinDictionary: return DecodeDictionary(in);
    case kBuiltinString: return {StringAt(in.Unsigned())};
    case kBuiltinSymbol: return {TextAt(in.Unsigned())};
    case kBuiltinUnit: return {Number{kPred, 1}};
    case kBuiltinInteger:
    case kBuiltinFloat: return DecodeNumber(in);
    case kBuiltinDenseElements: return DecodeElements(in, *TypeAt(in.Unsigned()));
    case kBuiltinDenseArray: {
      const Type* element = TypeAt(in.Unsigned());
      const Dims dims = {static_cast<int64_t>(in.Count())};
      return DecodeElements(in, *program_.NewTensor(&dims, *element));
    }
    default: return {};
  }
}

Attribute BytecodeTables::DecodeVhloAttribute(ByteReader& in) {
  switch (in.Unsigned()) {
    case kVhloArray: return DecodeList(in);
    case kVhloBoolean: return {Number{kPred, in.Unsigned() != 0}};
    case kVhloDictionary: return DecodeDictionary(in);
    case kVhloFloat:
    case kVhloInteger: return DecodeNumber(in);
    case kVhloString: return {StringAt(in.Unsigned())};
    case kVhloTensor: return DecodeElements(in, *TypeAt(in.Unsigned()));
    case kVhloType: return {TypeAt(in.Unsigned())};
    case kVhloMeshGroups:
      return {
          Dictionary{{"mesh", AttributeAt(in.Unsigned())}, {"axes", AttributeAt(in.Unsigned())}}};
    case kVhloMeshAxisName: {
      // A part of an axis is left unknown.
      const Attribute* name = AttributeAt(in.Unsigned());
      return in.Unsigned() == 0 ? Attribute{Dictionary{{"name", name}}} : Attribute{};
    }
    case kVhloAlias: return DecodeAlias(in);
    case kVhloDirection: return DecodeCase(in, {"EQ", "NE", "GE", "GT", "LE", "LT"});
    case kVhloComparisonType:
      return DecodeCase(in, {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"});
    case kVhloFftType: return DecodeCase(in, {"FFT", "IFFT", "RFFT", "IRFFT"});
    case kVhloRngAlgorithm: return DecodeCase(in, {"DEFAULT", "THREE_FRY", "PHILOX"});
    case kVhloDistribution: return DecodeCase(in, {"", "UNIFORM", "NORMAL"});
    case kVhloTranspose: return DecodeCase(in, {"", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
    default: return {};
  }
}

Attribute BytecodeTables::DecodeList(ByteReader& in) {
  AttributeList items(in.Count());
  for (const Attribute*& item : items) item = AttributeAt(in.Unsigned());
  return {std::move(items)};
}

Attribute BytecodeTables::DecodeDictionary(ByteReader& in) {
  Dictionary entries(in.Count());
  for (NamedAttribute& entry : entries) {
    entry.name = TextAt(in.Unsigned());
    entry.value = AttributeAt(in.Unsigned());
  }
  return {std::move(entries)};
}

Attribute BytecodeTables::DecodeNumber(ByteReader& in) {
  const Type* type = TypeAt(in.Unsigned());
  const ElementType element = type->shape.type;
  if (type->kind != Type::Kind::kElement || IsComplex(element)) return {};
  return {
      Number{element, EncodeInteger(element, BitWidth(element) <= 8 ? in.Byte() : in.Signed())}};
}

Attribute BytecodeTables::DecodeElements(ByteReader& in, const Type& type) {
  // The op that gives such a type is refused by name.
  if (!type.is_static() || type.shape.type == kToken) return {};
  absl::StatusOr<Elements> elements = ElementsFromBytes(type.shape, in.Blob());
  if (elements.ok()) return {*std::move(elements)};
  in.Fail(elements.status());
  return {};
}

Attribute BytecodeTables::DecodeAlias(ByteReader& in) {
  const auto integer = [&] {
    return program_.NewAttribute(Number{kS64, static_cast<uint64_t>(in.Signed())});
  };
  const auto integers = [&] {
    AttributeList items(in.Count());
    std::ranges::generate(items, integer);
    return program_.NewAttribute(std::move(items));
  };
  return {Dictionary{{"output_tuple_indices", integers()},
                     {"operand_index", integer()},
                     {"operand_tuple_indices", integers()}}};
}

std::string_view BytecodeTables::TextAt(uint64_t attribute) {
  const auto* text = As<std::string_view>(AttributeAt(attribute));
  return text == nullptr ? std::string_view() : *text;
}

const Location* BytecodeTables::LocationAt(uint64_t index) {
  // A location that goes on for so long is cut short, since it is only for messages.
  if (depth_ >= kMaxNesting / 2) return nullptr;
  const Nested nested(depth_);
  Entry* entry = EntryAt(attributes_, index);
  if (entry == nullptr || entry->encoding != Encoding::kBuiltin) return nullptr;
  if (entry->location == nullptr) {
    ByteReader in(entry->bytes, status_);
    entry->location = &program_.locations.emplace_back(DecodeLocation(in));
  }
  return entry->location;
}

Location BytecodeTables::DecodeLocation(ByteReader& in) {
  switch (in.Unsigned()) {
    case kCallSiteLocation: return {.next = LocationAt(in.Unsigned())};
    case kNameLocation: return {.name = TextAt(in.Unsigned()), .next = LocationAt(in.Unsigned())};
    case kFileLocation: return {.file = TextAt(in.Unsigned()), .line = in.Unsigned()};
    case kFileRangeLocation:
      return {.file = TextAt(in.Unsigned()), .line = in.Count() > 0 ? in.Unsigned() : 0};
    case kFusedLocation:
    case kFusedLocationWithMetadata:
      return {.next = in.Count() > 0 ? LocationAt(in.Unsigned()) : nullptr};
    default: return {};
  }
}

}  // namespace braze::mlir
