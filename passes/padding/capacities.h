// Chooses how far each class of axes is padded. Any capacity that holds the extent gives the right
// results; these are chosen so that neighbouring shapes agree on them and little work is wasted.
#pragma once

#include <optional>
#include <vector>

#include "passes/padding/axes.h"

namespace braze::padding {

// Gives the positions of the parameters that are caches: a result is the same array with more at
// its end, and has the same capacity. Gives nothing if padding would not pay.
std::optional<std::vector<int>> ChooseCapacities(const Frame& entry, AxisClasses& classes,
                                                 bool counts_rows);

}  // namespace braze::padding
