#include "runtime/onednn/primitive.h"

#include <dnnl.hpp>
#include <dnnl_threadpool.hpp>
#include <functional>
#include <new>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "runtime/headroom.h"
#include "runtime/onednn/library.h"
#include "runtime/status.h"

namespace braze {
namespace {

using Descriptor = dnnl::memory::desc;
using Kind = PrimitiveSpec::Kind;

// oneDNN does not check all its allocations. A primitive has up to some hundred kernels, and each
// reserves 256 KB for its code.
constexpr int64_t kBytesToDescribe = int64_t{2} << 20;
constexpr int64_t kBytesToCreate = int64_t{32} << 20;

// A lack of memory says nothing of what oneDNN supports, so it must not be remembered as a refusal.
void ThrowIfOutOfMemory(const dnnl::error& error) {
  if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
}

// Gives oneDNN the calling thread and no other.
class CallingThread final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  int get_num_threads() const override { return 1; }
  bool get_in_parallel() const override { return false; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& body) override {
    for (int i = 0; i < count; ++i) body(i, count);
  }
};

const dnnl::engine& Engine() {
  static const dnnl::engine* const engine = [] {
    // oneDNN's own cache would keep alive what ours has evicted.
    dnnl::set_primitive_cache_capacity(0);
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return *engine;
}

dnnl::memory::data_type DataType(ElementType type) {
  switch (type) {
    case ElementType::kF32: return dnnl::memory::data_type::f32;
    case ElementType::kBF16: return dnnl::memory::data_type::bf16;
    case ElementType::kS32: return dnnl::memory::data_type::s32;
    case ElementType::kS8: return dnnl::memory::data_type::s8;
    case ElementType::kU8: return dnnl::memory::data_type::u8;
    default: return dnnl::memory::data_type::undef;
  }
}

dnnl::memory::dims ToDnnl(const Dims& dims) { return {dims.begin(), dims.end()}; }

Descriptor Describe(const MemorySpec& spec) {
  if (spec.is_strided()) return {ToDnnl(spec.dims), DataType(spec.type), ToDnnl(spec.strides)};
  if (spec.blocked.empty()) {
    return {ToDnnl(spec.dims), DataType(spec.type), dnnl::memory::format_tag::any};
  }
  return {std::vector<uint8_t>(spec.blocked.begin(), spec.blocked.end())};
}

dnnl::primitive_desc Describe(const PrimitiveSpec& spec) {
  const dnnl::engine& engine = Engine();
  // A primitive is laid out for the thread count that holds, on this thread, when it is made.
  dnnl_threadpool_interop_set_max_concurrency(1);

  Descriptor bias;
  dnnl::post_ops post_ops;
  for (const auto& [kind, operand] : spec.post_ops) {
    switch (kind) {
      case PostOpSpec::Kind::kBias: bias = Describe(operand); break;
      case PostOpSpec::Kind::kSum: post_ops.append_sum(); break;
      case PostOpSpec::Kind::kMultiply:
        post_ops.append_binary(dnnl::algorithm::binary_mul, Describe(operand));
        break;
      case PostOpSpec::Kind::kAdd:
        post_ops.append_binary(dnnl::algorithm::binary_add, Describe(operand));
        break;
    }
  }
  dnnl::primitive_attr attr;
  attr.set_post_ops(post_ops);
  // The default follows ONEDNN_DEFAULT_FPMATH_MODE, which hosts set for other frameworks.
  attr.set_fpmath_mode(dnnl::fpmath_mode::strict);
  // The library's own scratchpad is not safe when threads share a primitive.
  attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);

  const Descriptor lhs = Describe(spec.lhs);
  const Descriptor result = Describe(spec.result);
  if (spec.kind == Kind::kReorder) {
    const dnnl::reorder::primitive_desc reorder(engine, lhs, engine, result, attr);
    dnnl::primitive_desc erased;
    static_cast<dnnl::primitive_desc_base&>(erased) = reorder;
    return erased;
  }
  const Descriptor rhs = Describe(spec.rhs);
  if (spec.kind == Kind::kMatMul) {
    return dnnl::matmul::primitive_desc(engine, lhs, rhs, bias, result, attr);
  }

  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const auto strides = ToDnnl(spec.strides);
  const auto dilations = ToDnnl(spec.dilations);
  const auto low = ToDnnl(spec.pad_low);
  const auto high = ToDnnl(spec.pad_high);
  // A backward pass has to be told its forward one, of any implementation.
  const auto forward = [&](const MemorySpec& source, const MemorySpec& weights,
                           const MemorySpec& destination) {
    const auto any = [&](const MemorySpec& array) {
      return Describe(MemorySpec{spec.lhs.type, array.dims});
    };
    return dnnl::convolution_forward::primitive_desc(
        engine, dnnl::prop_kind::forward_training, kDirect, any(source), any(weights),
        any(destination), strides, dilations, low, high);
  };
  if (spec.kind == Kind::kBackwardData) {
    return dnnl::convolution_backward_data::primitive_desc(
        engine, kDirect, result, rhs, lhs, strides, dilations, low, high,
        forward(spec.result, spec.rhs, spec.lhs), attr);
  }
  if (spec.kind == Kind::kBackwardWeights) {
    return dnnl::convolution_backward_weights::primitive_desc(
        engine, kDirect, lhs, result, rhs, strides, dilations, low, high,
        forward(spec.lhs, spec.result, spec.rhs), attr);
  }
  return dnnl::convolution_forward::primitive_desc(engine, dnnl::prop_kind::forward_inference,
                                                   kDirect, lhs, rhs, bias, result, strides,
                                                   dilations, low, high, attr);
}

// oneDNN's name for each entry of PrimitiveCall::Execute's `data`, or 0 for one that it ignores.
std::vector<int> ArgumentIds(const PrimitiveSpec& spec) {
  switch (spec.kind) {
    case Kind::kReorder: return {DNNL_ARG_SRC, DNNL_ARG_DST};
    case Kind::kBackwardData: return {DNNL_ARG_DIFF_DST, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_SRC};
    case Kind::kBackwardWeights: return {DNNL_ARG_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_WEIGHTS};
    case Kind::kMatMul:
    case Kind::kConvolution: break;
  }
  std::vector<int> ids = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
  int position = 0;
  for (const PostOpSpec& post_op : spec.post_ops) {
    if (post_op.kind == PostOpSpec::Kind::kBias) {
      ids.push_back(DNNL_ARG_BIAS);
      continue;
    }
    const int id = DNNL_ARG_ATTR_MULTIPLE_POST_OP(position) | DNNL_ARG_SRC_1;
    ids.push_back(post_op.kind == PostOpSpec::Kind::kSum ? 0 : id);
    ++position;
  }
  return ids;
}

MemoryLayout LayoutOf(const MemorySpec& wanted, Descriptor chosen) {
  MemoryLayout layout{wanted, static_cast<int64_t>(chosen.get_size()), std::nullopt};
  if (wanted.is_strided()) return layout;
  const std::vector<uint8_t> blob = chosen.get_blob();
  layout.spec.blocked.assign(blob.begin(), blob.end());
  // Blocks of rows by columns that follow one another down the matrix.
  const auto blocks = chosen.get_inner_blks();
  const auto strides = chosen.get_strides();
  if (wanted.dims.size() == 2 && chosen.get_inner_idxs() == dnnl::memory::dims{0, 1} &&
      strides[0] == blocks[0] * blocks[1]) {
    layout.column_blocks = {.width = blocks[1], .stride = strides[1]};
  }
  return layout;
}

bool HasIsa(dnnl::cpu_isa isa) {
  const auto bits = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

}  // namespace

struct Primitive::Handles {
  dnnl::primitive primitive;
  // The scratchpad comes last.
  std::vector<std::pair<int, Descriptor>> arguments;
};

Primitive::Primitive() = default;
Primitive::~Primitive() = default;

absl::StatusOr<PrimitivePtr> Primitive::Create(const PrimitiveSpec& spec) try {
  RequireHeadroom(kBytesToCreate);
  const dnnl::primitive_desc description = Describe(spec);
  auto made = std::make_shared<Primitive>();
  made->handles_ = std::make_unique<Handles>(Handles{dnnl::primitive(description), {}});
  auto& arguments = made->handles_->arguments;
  for (const int id : ArgumentIds(spec)) {
    arguments.emplace_back(
        id, id == 0 ? Descriptor() : description.query_md(dnnl::query::exec_arg_md, id));
  }
  if (spec.kind != Kind::kReorder) {
    made->rhs_ = LayoutOf(spec.rhs, arguments[1].second);
    made->result_ = LayoutOf(spec.result, arguments[2].second);
  }
  made->scratchpad_bytes_ = static_cast<int64_t>(description.scratchpad_desc().get_size());
  arguments.emplace_back(made->scratchpad_bytes_ == 0 ? 0 : DNNL_ARG_SCRATCHPAD,
                         description.scratchpad_desc());
  made->implementation_ = description.impl_info_str();
  return made;
} catch (const dnnl::error& error) {
  ThrowIfOutOfMemory(error);
  return Unimplemented("oneDNN: ", error.what());
}

bool HasFastImplementation(const PrimitiveSpec& spec) try {
  RequireHeadroom(kBytesToDescribe);
  return !absl::StrContains(Describe(spec).impl_info_str(), "ref");
} catch (const dnnl::error& error) {
  ThrowIfOutOfMemory(error);
  return false;
}

struct PrimitiveCall::Handles {
  CallingThread thread;
  dnnl::stream stream;
  // Empty for an argument that oneDNN ignores.
  std::vector<dnnl::memory> memories;
  std::vector<dnnl_exec_arg_t> arguments;
};

PrimitiveCall::PrimitiveCall() = default;
PrimitiveCall::PrimitiveCall(PrimitiveCall&& other) noexcept = default;
PrimitiveCall::~PrimitiveCall() = default;

bool PrimitiveCall::Execute(const Primitive& primitive, absl::Span<std::byte* const> data,
                            std::byte* scratchpad) try {
  if (handles_ == nullptr) {
    auto made = std::make_unique<Handles>();
    made->stream = dnnl::threadpool_interop::make_stream(Engine(), &made->thread);
    for (const auto& [id, descriptor] : primitive.handles_->arguments) {
      dnnl::memory& memory = made->memories.emplace_back();
      if (id == 0) continue;
      memory = dnnl::memory(descriptor, Engine(), DNNL_MEMORY_NONE);
      made->arguments.push_back({id, memory.get()});
    }
    handles_ = std::move(made);
  }
  for (size_t i = 0; i <= data.size(); ++i) {
    const dnnl::memory& memory = handles_->memories[i];
    if (memory) memory.set_data_handle(i < data.size() ? data[i] : scratchpad);
  }
  return dnnl_primitive_execute(primitive.handles_->primitive.get(), handles_->stream.get(),
                                static_cast<int>(handles_->arguments.size()),
                                handles_->arguments.data()) == dnnl_success;
} catch (const dnnl::error& error) {
  ThrowIfOutOfMemory(error);
  return false;
}

std::string OneDnnVersion() {
  const dnnl_version_t& version = *dnnl_version();
  return absl::StrCat(version.major, ".", version.minor, ".", version.patch);
}

uint32_t OneDnnIsa() { return static_cast<uint32_t>(dnnl::get_effective_cpu_isa()); }

bool HasNativeBf16() { return HasIsa(dnnl::cpu_isa::avx512_core_bf16); }

bool HasExactInt8() {
  return HasIsa(dnnl::cpu_isa::avx512_core_vnni) || HasIsa(dnnl::cpu_isa::avx2_vnni);
}

}  // namespace braze
