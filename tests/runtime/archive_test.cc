#include "runtime/archive.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <limits>
#include <map>

#include "runtime/blueprint.h"
#include "runtime/copy.h"
#include "runtime/custom_call.h"

namespace braze {
namespace {

using namespace std::string_literals;

struct Everything {
  int64_t least = 0;
  uint64_t greatest = 0;
  double number = 0;
  std::optional<int> absent = 5;
  std::array<bool, 2> flags = {};
  std::map<std::string, Shape> shapes;
  CallAttributes nested;
  bool operator==(const Everything&) const = default;
};

const Everything kExample = {std::numeric_limits<int64_t>::min(),
                             std::numeric_limits<uint64_t>::max(),
                             -0.1,
                             std::nullopt,
                             {false, true},
                             {{"a\0b"s, {ElementType::kC64, {3, 0}}}},
                             {{"outer", CallAttributes{{"inner", "text"s}}}}};

TEST(ArchiveTest, KeepsEveryField) {
  Everything copy;
  ASSERT_TRUE(Decode(Encode(kExample), copy));
  EXPECT_EQ(copy, kExample);
}

TEST(ArchiveTest, EncodingNeverChanges) {
  EXPECT_EQ(Encode(300U, -2, "ab"s, std::map<int, std::vector<int>>{{1, {2}}}).bytes,
            "\xac\x02\x03\x02"
            "ab"
            "\x01\x02\x01\x04");
}

TEST(ArchiveTest, RefusesTooLittleTooMuchAndTooDeep) {
  const std::string bytes = Encode(kExample).bytes;
  Everything copy;
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(Decode({bytes.substr(0, size)}, copy));
  }
  EXPECT_FALSE(Decode({bytes + '\0'}, copy));

  std::string nested;
  for (int depth = 0; depth < 100'000; ++depth) nested += "\x01\x00\x02"s;
  EXPECT_FALSE(Decode({nested + '\0'}, copy.nested));
}

TEST(BlueprintTest, BuildsOnlyWhatItKnows) {
  Blueprint blueprint = Blueprint::Of<MakeFill>(24, 0);
  EXPECT_EQ(blueprint.Build(nullptr).value()->Describe(), "fill 24 bytes");
  ++blueprint.factory;
  EXPECT_FALSE(blueprint.Build(nullptr).ok());
}

}  // namespace
}  // namespace braze
