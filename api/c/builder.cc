// Building a model op by op.
#include "compiler/ir/builder.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_split.h"
#include "api/c/handles.h"
#include "runtime/status.h"

struct braze_builder {
  braze::Builder ir{"main"};
  std::vector<braze::Value> values;
  // Made beforehand, since it takes memory.
  absl::Status out_of_memory = absl::ResourceExhaustedError("out of memory");
};

namespace braze {
namespace {

constexpr braze_value kNoValue = -1;

using Built = absl::StatusOr<Values>;

// Looks up the operands, lets `add` add an op on them, and numbers its results.
braze_value Add(braze_builder* b, std::initializer_list<braze_values> operand_lists,
                absl::FunctionRef<Built(Builder&, ValueSpan)> add) try {
  Values operands;
  for (const braze_values list : operand_lists) {
    for (const braze_value id : absl::MakeSpan(list.data, list.size)) {
      if (id < 0 || id >= std::ssize(b->values)) {
        b->ir.Fail(InvalidArgument("an operand is not a value of this builder"));
      } else {
        operands.push_back(b->values[id]);
      }
    }
  }
  if (!b->ir.status().ok()) return kNoValue;
  const Built results = add(b->ir, operands);
  if (!results.ok()) b->ir.Fail(results.status());
  if (!b->ir.status().ok()) return kNoValue;
  b->values.insert(b->values.end(), results->begin(), results->end());
  return static_cast<braze_value>(b->values.size() - results->size());
} catch (const std::bad_alloc&) {
  b->ir.Fail(b->out_of_memory);
  return kNoValue;
}

braze_values One(const braze_value& value) { return {&value, 1}; }

Dims ToDims(braze_dims dims) { return {dims.data, dims.data + dims.size}; }

absl::StatusOr<GraphPtr> Specialize(const braze_model& callee, ValueSpan arguments) {
  std::vector<Shape> shapes;
  for (const Value argument : arguments) shapes.push_back(argument.shape());
  BRAZE_ASSIGN_OR_RETURN(const Module module, callee.model.Import(shapes));
  return module.entry;
}

// Where each of `letters` stands in `layout`.
absl::StatusOr<Dims> FindAxes(std::string_view layout, std::string_view letters) {
  if (!std::ranges::is_permutation(layout, letters)) {
    return InvalidArgument("the layout '", layout, "' must have the letters '", letters, "'");
  }
  Dims axes;
  for (const char letter : letters) axes.push_back(static_cast<int64_t>(layout.find(letter)));
  return axes;
}

absl::StatusOr<ConvolutionAttrs> ParseLayouts(std::string_view text) {
  const std::vector<std::string> layouts = absl::StrSplit(text, ',');
  if (layouts.size() != 3) return InvalidArgument("'", text, "' is not like 'NHWC,HWIO,NHWC'");
  std::string spatial = layouts[0];
  std::erase_if(spatial, [](char letter) { return letter == 'N' || letter == 'C'; });
  ConvolutionAttrs attrs{.window = Window(spatial.size())};
  BRAZE_ASSIGN_OR_RETURN(attrs.input_axes, FindAxes(layouts[0], "NC" + spatial));
  BRAZE_ASSIGN_OR_RETURN(attrs.kernel_axes, FindAxes(layouts[1], "OI" + spatial));
  BRAZE_ASSIGN_OR_RETURN(attrs.output_axes, FindAxes(layouts[2], "NC" + spatial));
  return attrs;
}

}  // namespace
}  // namespace braze

// NOLINTNEXTLINE(google-build-using-namespace): C functions cannot be in the namespace.
using namespace braze;

braze_builder* braze_builder_new() { return new braze_builder; }

braze_error* braze_builder_build(braze_builder* b, braze_values results, braze_model** model) {
  Values found;
  Add(b, {results}, [&](Builder&, ValueSpan x) { return found = Values(x.begin(), x.end()); });
  return Attempt([&] {
    const auto graph = std::move(std::exchange(*b, {}).ir).Build(found);
    if (graph.ok()) *model = new braze_model(Model(Module{*graph}));
    return graph.status();
  });
}

void braze_builder_free(braze_builder* b) { delete b; }

braze_shape braze_builder_shape(braze_builder* b, braze_value value) {
  if (value < 0 || value >= std::ssize(b->values)) return {BRAZE_F32, {}};
  return ViewOf(b->values[value].shape());
}

braze_value braze_op_parameter(braze_builder* b, const char* name, braze_shape shape) {
  return Add(b, {}, [&](Builder& ir, ValueSpan) -> Built {
    BRAZE_ASSIGN_OR_RETURN(Shape checked, ToShape(shape));
    return Values{ir.Parameter(std::move(checked), name == nullptr ? "" : name)};
  });
}

braze_value braze_op_constant(braze_builder* b, braze_array value) {
  return Add(b, {}, [&](Builder& ir, ValueSpan) -> Built {
    BRAZE_ASSIGN_OR_RETURN(Tensor literal, CopyOf(value));
    return Values{ir.Constant(std::move(literal))};
  });
}

braze_value braze_op_scalar(braze_builder* b, braze_type type, double value) {
  return Add(b, {}, [&](Builder& ir, ValueSpan) -> Built {
    BRAZE_ASSIGN_OR_RETURN(const ElementType checked, ToElementType(type));
    return Values{ir.Splat(checked, value)};
  });
}

braze_value braze_op_iota(braze_builder* b, braze_shape shape, int64_t axis) {
  return Add(b, {}, [&](Builder& ir, ValueSpan) -> Built {
    BRAZE_ASSIGN_OR_RETURN(Shape checked, ToShape(shape));
    return Values{ir.Iota(std::move(checked), axis)};
  });
}

braze_value braze_op_map(braze_builder* b, const char* op, braze_values operands) {
  return Add(b, {operands}, [&](Builder& ir, ValueSpan x) -> Built {
    const std::optional<Op> known = ParseOp(op);
    if (known && Info(*known).kind == OpKind::kMap) return Values{ir.Map(*known, x)};
    return InvalidArgument("'", op, "' is not an elementwise op");
  });
}

braze_value braze_op_compare(braze_builder* b, const char* direction, braze_value lhs,
                             braze_value rhs) {
  return Add(b, {One(lhs), One(rhs)}, [&](Builder& ir, ValueSpan x) -> Built {
    constexpr std::array<std::string_view, 6> kNames = {"EQ", "NE", "GE", "GT", "LE", "LT"};
    const auto* found = std::ranges::find(kNames, direction);
    if (found == kNames.end()) return InvalidArgument("'", direction, "' is not a direction");
    return Values{ir.Compare(static_cast<Direction>(found - kNames.begin()), x[0], x[1])};
  });
}

braze_value braze_op_convert(braze_builder* b, braze_value operand, braze_type type) {
  return Add(b, {One(operand)}, [&](Builder& ir, ValueSpan x) -> Built {
    BRAZE_ASSIGN_OR_RETURN(const ElementType checked, ToElementType(type));
    return Values{ir.Convert(x[0], checked)};
  });
}

braze_value braze_op_broadcast(braze_builder* b, braze_value operand, braze_dims dims,
                               braze_dims axes) {
  return Add(b, {One(operand)}, [&](Builder& ir, ValueSpan x) {
    return Values{ir.Broadcast(x[0], ToSpan(dims), ToSpan(axes))};
  });
}

braze_value braze_op_reshape(braze_builder* b, braze_value operand, braze_dims dims) {
  return Add(b, {One(operand)},
             [&](Builder& ir, ValueSpan x) { return Values{ir.Reshape(x[0], ToSpan(dims))}; });
}

braze_value braze_op_transpose(braze_builder* b, braze_value operand, braze_dims permutation) {
  return Add(b, {One(operand)}, [&](Builder& ir, ValueSpan x) {
    return Values{ir.Transpose(x[0], ToSpan(permutation))};
  });
}

braze_value braze_op_slice(braze_builder* b, braze_value operand, braze_dims starts,
                           braze_dims limits, braze_dims strides) {
  return Add(b, {One(operand)}, [&](Builder& ir, ValueSpan x) {
    return Values{ir.Slice(x[0], {ToDims(starts), ToDims(limits), ToDims(strides)})};
  });
}

braze_value braze_op_pad(braze_builder* b, braze_value operand, braze_value filler, braze_dims low,
                         braze_dims high, braze_dims interior) {
  return Add(b, {One(operand), One(filler)}, [&](Builder& ir, ValueSpan x) {
    return Values{ir.Pad(x[0], x[1], {ToDims(low), ToDims(high), ToDims(interior)})};
  });
}

braze_value braze_op_concatenate(braze_builder* b, braze_values operands, int64_t axis) {
  return Add(b, {operands}, [&](Builder& ir, ValueSpan x) {
    return ir.Add(Op::kConcatenate, x, AxisAttrs{axis});
  });
}

braze_value braze_op_dynamic_slice(braze_builder* b, braze_value operand, braze_values starts,
                                   braze_dims sizes) {
  return Add(b, {One(operand), starts}, [&](Builder& ir, ValueSpan x) {
    return Values{ir.DynamicSlice(x[0], x.subspan(1), ToSpan(sizes))};
  });
}

braze_value braze_op_dynamic_update_slice(braze_builder* b, braze_value target, braze_value update,
                                          braze_values starts) {
  return Add(b, {One(target), One(update), starts},
             [&](Builder& ir, ValueSpan x) { return ir.Add(Op::kDynamicUpdateSlice, x); });
}

braze_value braze_op_reduce(braze_builder* b, const char* combiner, braze_value operand,
                            braze_dims axes) {
  return Add(b, {One(operand)}, [&](Builder& ir, ValueSpan x) -> Built {
    const std::optional<Op> op = ParseOp(combiner);
    if (op && Commutes(*op)) return Values{ir.Reduce(*op, x[0], ToSpan(axes))};
    return InvalidArgument("'", combiner, "' cannot combine the elements of a reduction");
  });
}

braze_value braze_op_dot(braze_builder* b, braze_value lhs, braze_value rhs,
                         braze_dims lhs_contracting, braze_dims rhs_contracting,
                         braze_dims lhs_batch, braze_dims rhs_batch) {
  return Add(b, {One(lhs), One(rhs)}, [&](Builder& ir, ValueSpan x) {
    const DotAttrs attrs = {ToDims(lhs_batch), ToDims(rhs_batch), ToDims(lhs_contracting),
                            ToDims(rhs_contracting)};
    return Values{ir.Dot(x[0], x[1], attrs, x[0].type())};
  });
}

braze_value braze_op_convolution(braze_builder* b, braze_value input, braze_value kernel,
                                 const char* layouts, braze_dims strides, braze_dims pad_low,
                                 braze_dims pad_high, braze_dims dilations, int64_t groups) {
  return Add(b, {One(input), One(kernel)}, [&](Builder& ir, ValueSpan x) -> Built {
    BRAZE_ASSIGN_OR_RETURN(ConvolutionAttrs attrs, ParseLayouts(layouts));
    const size_t count = attrs.window.size();
    if (x[1].dims().size() != count + 2 || strides.size != count || pad_low.size != count ||
        pad_high.size != count || dilations.size != count) {
      return InvalidArgument("the kernel, strides, padding and dilations of a convolution over '",
                             layouts, "' must each cover ", count, " spatial axes");
    }
    for (size_t i = 0; i < count; ++i) {
      attrs.window[i] = {.size = x[1].dims()[attrs.kernel_axes[i + 2]],
                         .stride = strides.data[i],
                         .pad_low = pad_low.data[i],
                         .pad_high = pad_high.data[i],
                         .window_dilation = dilations.data[i]};
    }
    attrs.feature_groups = groups;
    return Values{ir.Convolution(x[0], x[1], std::move(attrs), x[0].type())};
  });
}

braze_value braze_op_call(braze_builder* b, const braze_model* callee, braze_values arguments,
                          size_t* result_count) {
  *result_count = 0;
  return Add(b, {arguments}, [&](Builder& ir, ValueSpan x) -> Built {
    BRAZE_ASSIGN_OR_RETURN(const GraphPtr graph, Specialize(*callee, x));
    *result_count = graph->results().size();
    return ir.Inline(*graph, x);
  });
}

braze_value braze_op_while(braze_builder* b, const braze_model* condition, const braze_model* body,
                           braze_values state) {
  return Add(b, {state}, [&](Builder& ir, ValueSpan x) -> Built {
    BRAZE_ASSIGN_OR_RETURN(const GraphPtr test, Specialize(*condition, x));
    BRAZE_ASSIGN_OR_RETURN(const GraphPtr step, Specialize(*body, x));
    if (step->results().size() != x.size()) {
      return InvalidArgument("a loop's body must return all ", x.size(), " values of its state");
    }
    return ir.Add(Op::kWhile, x, WhileAttrs{}, {}, {test, step});
  });
}

braze_value braze_op_custom_call(braze_builder* b, const char* target, braze_values operands,
                                 const braze_shape* results, size_t result_count) {
  return Add(b, {operands}, [&](Builder& ir, ValueSpan x) -> Built {
    const auto site = std::make_shared<CallSite>(CallSite{.target = target});
    for (const Value operand : x) site->operands.push_back(operand.shape());
    for (const braze_shape& result : absl::MakeSpan(results, result_count)) {
      BRAZE_ASSIGN_OR_RETURN(site->results.emplace_back(), ToShape(result));
    }
    // Without results, an effect is all that it can have.
    return ir.CustomCall(x, {.site = site, .has_side_effect = result_count == 0});
  });
}
