#include "compiler/codegen/tile.h"

namespace braze::codegen {

TileDomain::TileDomain(IndexPool& pool, DimSpan dims, const Tile& tile)
    : pool_(pool), tile_(tile), dims_(dims.begin(), dims.end()), row_dims_{tile.outer, tile.span} {
  // The rows use up the leading axes, and perhaps a factor of the next.
  size_t axis = 0;
  int64_t leading = 1;
  while (leading % (tile.outer * tile.span) != 0) leading *= dims[axis++];
  row_dims_.push_back(leading / (tile.outer * tile.span));
  row_dims_.insert(row_dims_.end(), dims.begin() + axis, dims.end());
  nest_dims_.assign(row_dims_.begin() + 1, row_dims_.end());
  nest_dims_[0] = tile.count;
}

Points TileDomain::Translate(PointSpan points) const {
  Points translated;
  for (const Point& point : points) {
    Indices indices = point.indices;
    indices[0] = indices[0] + tile_.first;
    indices.insert(indices.begin(), tile_.outer_index);
    translated.push_back(point.At(pool_.Reshape(indices, row_dims_, dims_)));
  }
  return translated;
}

}  // namespace braze::codegen
