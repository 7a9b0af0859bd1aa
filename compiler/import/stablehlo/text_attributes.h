// Reads the types, attributes and locations of MLIR's text.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/import/stablehlo/program.h"
#include "compiler/import/stablehlo/text_scanner.h"

namespace braze::mlir {

// Errors stick to the scanner. Types and attributes are never null, not even then.
class AttributeParser {
 public:
  // Counts one level of nesting while it lives, and fails past the limit.
  class Nested {
   public:
    explicit Nested(AttributeParser& parser);
    ~Nested() { --parser_.depth_; }

   private:
    AttributeParser& parser_;
  };

  AttributeParser(TextScanner& in, Program& program) : in_(in), program_(program) {}

  const Type* ParseType();
  // "(a, b)" or "a".
  TypeList ParseTypes();

  const Attribute* ParseAttribute();
  // A number that takes no ": type", since the colon after it starts an op's types.
  const Attribute* ParseBareAttribute();
  // "{a = 1, b}".
  void ParseDictionary(Dictionary& entries);
  // "<a = 1, b = [2]>".
  void ParseFields(Dictionary& entries);
  // "[b, 0, f]x[0, i, o]->[b, 0, f]".
  void ParseConvolutionAxes(Dictionary& entries);
  // "@name".
  const Attribute* ParseSymbol();

  // Shardy's, as its ops write them.
  const Attribute* ParseMesh();
  const Attribute* ParseSharding();
  const Attribute* ParseShardings();
  const Attribute* ParseManualAxes();

  // "loc(...)", if it comes next.
  const Location* ParseOptionalLocation();
  // "#name = ..." or "!name = ...".
  void ParseAlias();
  // "{-# dialect_resources: {...} #-}".
  void ParseMetadata();
  // Gives each dense_resource its blob.
  void ResolveResources();

  const Attribute* NewInteger(int64_t value);

 private:
  struct ResourceUse {
    Attribute* attribute;
    Shape shape;
    std::string_view key;
    size_t offset;
  };

  const Type* ParseTensorType();
  const Type* ParseDialectType();
  const Attribute* ParseNumber(bool may_have_type);
  const Attribute* ParseDialectAttribute();
  const Attribute* ParseShardyAttribute(std::string_view name);
  const Attribute* ParseMeshAxes(bool& is_open);
  const Attribute* ParseDense();
  const Attribute* ParseDenseArray();
  const Attribute* ParseDenseResource();
  std::optional<Shape> ParseElementsType();
  const Location* ParseLocation();
  Location* LocationAlias(std::string_view name);

  TextScanner& in_;
  Program& program_;
  int depth_ = 0;
  // By their spelling. Programs repeat a few types over and over.
  absl::flat_hash_map<std::string_view, const Type*> tensor_types_;
  absl::flat_hash_map<std::string_view, const Type*> type_aliases_;
  absl::flat_hash_map<std::string_view, const Attribute*> attribute_aliases_;
  absl::flat_hash_map<std::string_view, Location*> location_aliases_;
  absl::flat_hash_map<std::string_view, std::string_view> blobs_;
  std::vector<ResourceUse> resource_uses_;
};

}  // namespace braze::mlir
