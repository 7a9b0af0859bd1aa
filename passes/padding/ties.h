// What each op asks of the axes of its operands and results.
#pragma once

#include "passes/padding/axes.h"

namespace braze::padding {

// Unites, pins and marks the classes, and adds the frames of regions.
void TieAxes(Frame& entry, AxisClasses& classes, Sightings& sightings);

}  // namespace braze::padding
