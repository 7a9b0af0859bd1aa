// A hint that only the leading rows of an array matter, which saves a product by weights the rest.
#pragma once

#include "compiler/ir/builder.h"

namespace braze {

// `x`, in which all rows but the first `count`, an s32, may hold anything. A row is its last axis.
Value WithUsedRows(Builder& b, Value x, Value count);

}  // namespace braze
