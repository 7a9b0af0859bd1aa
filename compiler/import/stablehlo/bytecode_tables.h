// The strings, types, attributes and locations that the ops of a bytecode file refer to by index.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "compiler/import/stablehlo/byte_reader.h"
#include "compiler/import/stablehlo/program.h"

namespace braze::mlir {

// An entry is decoded when it is first asked for, so those of other dialects cost nothing. Errors
// stick to the status. Types and attributes are never null, not even then.
class BytecodeTables {
 public:
  BytecodeTables(Program& program, absl::Status& status) : program_(program), status_(status) {}

  void ReadStrings(std::string_view section);
  void ReadEntries(std::string_view sizes, std::string_view data,
                   const std::vector<std::string_view>& dialects);

  std::string_view StringAt(uint64_t index);
  const Type* TypeAt(uint64_t index);
  const Attribute* AttributeAt(uint64_t index);
  const Location* LocationAt(uint64_t index);

 private:
  enum class Encoding : uint8_t { kBuiltin, kVhlo, kShardy, kOther };
  struct Entry {
    Encoding encoding = Encoding::kOther;
    std::string_view bytes;
    const Type* type = nullptr;
    const Attribute* attribute = nullptr;
    const Location* location = nullptr;
  };

  // Null, with an error, if there is no such entry or decoding has nested too deeply.
  Entry* EntryAt(std::vector<Entry>& entries, uint64_t index);

  const Type* DecodeBuiltinType(ByteReader& in);
  const Type* DecodeVhloType(ByteReader& in);
  const Type* DecodeComplex(ByteReader& in);
  const Type* DecodeTensor(ByteReader& in);
  const Type* DecodeTuple(ByteReader& in);
  Attribute DecodeBuiltinAttribute(ByteReader& in);
  Attribute DecodeVhloAttribute(ByteReader& in);
  Attribute DecodeShardyAttribute(ByteReader& in);
  Attribute DecodeList(ByteReader& in);
  Attribute DecodeDictionary(ByteReader& in);
  Attribute DecodeNumber(ByteReader& in);
  Attribute DecodeElements(ByteReader& in, const Type& type);
  Attribute DecodeAlias(ByteReader& in);
  Location DecodeLocation(ByteReader& in);
  std::string_view TextAt(uint64_t attribute);

  Program& program_;
  absl::Status& status_;
  std::vector<std::string_view> strings_;
  std::vector<Entry> attributes_;
  std::vector<Entry> types_;
  int depth_ = 0;
};

}  // namespace braze::mlir
