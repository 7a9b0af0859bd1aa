#include "compiler/ir/graph.h"

#include <algorithm>

namespace braze {

Values Node::results() const {
  Values values(shapes.size());
  for (int index = 0; index < result_count(); ++index) values[index] = result(index);
  return values;
}

bool Node::HasSideEffect() const {
  if (op == Op::kRng || IsCollective(op)) return true;
  if (op == Op::kCustomCall) return attrs<CustomCallAttrs>().has_side_effect;
  return std::ranges::any_of(regions, [](const GraphPtr& r) { return r->has_side_effect(); });
}

}  // namespace braze
