// Phrases that several forms of a report share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/report/report.h"

namespace braze {

// "12.8 MFLOP": three digits, and a decimal prefix.
std::string Amount(double value, std::string_view unit);
// "33.8 us".
std::string Duration(double seconds);
// "1 step" or "2 steps".
std::string Count(int64_t count, std::string_view noun);

// The step's kind and its most telling ops: "matmul + add, maximum".
std::string Title(const Report& report, const StepReport& step);
// Where the step comes from, in short: "train.py:12,14-16" or a node's name.
std::string ShortSource(const Report& report, const StepReport& step);
// "once", "each call" and the like.
std::string_view Name(StepReport::Packing packing);

}  // namespace braze
