// The text form of OneDnnAttrs.
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/ir/text_fields.h"

namespace braze {
namespace {

constexpr std::array<std::string_view, 4> kPostOpNames = {"bias", "scale", "sum", "binary_add"};

// {bias,binary_add}
std::string PrintPostOps(const std::vector<PostOp>& post_ops) {
  if (post_ops.empty()) return "";
  const auto name = [](std::string* text, const PostOp& post_op) {
    text->append(kPostOpNames[static_cast<size_t>(post_op.kind)]);
  };
  return absl::StrCat("{", absl::StrJoin(post_ops, ",", name), "}");
}

bool ParsePostOps(std::string_view text, std::vector<PostOp>& post_ops) {
  if (!absl::ConsumePrefix(&text, "{") || !absl::ConsumeSuffix(&text, "}")) return false;
  for (const std::string_view name :
       absl::StrSplit(text, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    const auto* found = std::ranges::find(kPostOpNames, name);
    if (found == kPostOpNames.end()) return false;
    post_ops.push_back({static_cast<PostOpKind>(found - kPostOpNames.begin())});
  }
  return true;
}

void DescribeView(std::string_view name, StridedView& view, TextFields& fields) {
  fields.Required(absl::StrCat(name, "_dims"), view.dims);
  fields.Optional(absl::StrCat(name, "_strides"), view.strides, RowMajorStrides(view.dims));
  fields.Optional(absl::StrCat(name, "_offset"), view.offset);
  fields.Optional(absl::StrCat(name, "_index_strides"), view.index_strides);
  fields.Optional(absl::StrCat(name, "_index_limits"), view.index_limits);
}

}  // namespace

void DescribeOneDnn(Op op, OneDnnAttrs& attrs, TextFields& fields) {
  DescribeView("lhs", attrs.lhs, fields);
  DescribeView("rhs", attrs.rhs, fields);
  DescribeView("product", attrs.product, fields);
  fields.Optional("accumulator", attrs.accumulator, ElementType::kF32);
  if (op == Op::kOneDnnMatMul) fields.Optional("counts_rows", attrs.counts_rows);
  if (op == Op::kOneDnnConvolution) {
    fields.Choice("pass", attrs.pass, {"forward", "backward_data", "backward_weights"});
    fields.Required("window", attrs.window);
    fields.Optional("groups", attrs.groups, int64_t{1});
    fields.Optional("winograd_tile", attrs.winograd_tile);
  }
  fields.Field(
      "post_ops", false, [&] { return PrintPostOps(attrs.post_ops); },
      [&](std::string_view text) { return ParsePostOps(text, attrs.post_ops); });
  for (size_t i = 0; i < attrs.post_ops.size(); ++i) {
    fields.Required(absl::StrCat("post_op_strides_", i), attrs.post_ops[i].strides);
  }
}

}  // namespace braze
