// Keeps the fuzz targets in working order without libFuzzer.
#include <string>

#include "gtest/gtest.h"
#include "tests/fuzz/targets.h"

namespace braze::fuzz {
namespace {

TEST(FuzzTargetsTest, EachAcceptsItsSeedsAndRefusesHalfOfOne) {
  for (const Target& target : Targets()) {
    SCOPED_TRACE(target.name);
    const std::vector<std::string> seeds = target.seeds();
    EXPECT_FALSE(seeds.empty());
    for (const std::string& seed : seeds) {
      EXPECT_EQ(target.read(seed), absl::OkStatus());
      EXPECT_FALSE(target.read(seed.substr(0, seed.size() / 2)).ok());
    }
  }
}

}  // namespace
}  // namespace braze::fuzz
