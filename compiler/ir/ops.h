// The op table. An op is declared here once; passes ask for its kind rather than list opcodes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace braze {

enum class OpKind : uint8_t {
  kSource,    // Has no operands.
  kMap,       // Elementwise. Each operand has the result's dimensions, or rank 0.
  kView,      // Each result element is a copy of one operand element.
  kReduce,    // Combines elements through region 0.
  kContract,  // Sums of products.
  kInPlace,   // Its leading operands, with a part replaced.
  kControl,   // Runs regions.
  kOpaque,    // A library call, or an op that passes/expand rewrites into others.
};

// Flags. Those from kPreds on say which element types a map op accepts.
inline constexpr uint8_t kNoFlags = 0;
inline constexpr uint8_t kCommutes = 1 << 0;
inline constexpr uint8_t kPreds = 1 << 1;
inline constexpr uint8_t kInts = 1 << 2;
inline constexpr uint8_t kFloats = 1 << 3;
inline constexpr uint8_t kComplexes = 1 << 4;
inline constexpr uint8_t kBits = kPreds | kInts;
inline constexpr uint8_t kInexact = kFloats | kComplexes;
inline constexpr uint8_t kNumbers = kInts | kInexact;
inline constexpr uint8_t kAnyType = kPreds | kNumbers;

inline constexpr int kVariadic = -1;

// `cost` is roughly the vector instructions for each result element. `attributes` names a struct
// of attributes.h, and `shape rule` a function of shape_rules.h.
// clang-format off
#define BRAZE_OPS(OP)                                                                                                           \
  /* id                    text                     arity      kind       flags               cost attributes        shape rule */ \
  OP(kParameter,           "parameter",             0,         kSource,   kNoFlags,             0, NoAttrs,          Declared)  \
  OP(kConstant,            "constant",              0,         kSource,   kNoFlags,             0, ConstantAttrs,    Constant)  \
  OP(kUninitialized,       "uninitialized",         0,         kSource,   kNoFlags,             0, NoAttrs,          Declared)  \
  OP(kIota,                "iota",                  0,         kSource,   kNoFlags,             1, AxisAttrs,        Iota)      \
  OP(kAbs,                 "abs",                   1,         kMap,      kNumbers,             1, NoAttrs,          RealPart)  \
  OP(kNegate,              "negate",                1,         kMap,      kNumbers,             1, NoAttrs,          Same)      \
  OP(kSign,                "sign",                  1,         kMap,      kNumbers,             3, NoAttrs,          Same)      \
  OP(kNot,                 "not",                   1,         kMap,      kBits,                1, NoAttrs,          Same)      \
  OP(kPopcnt,              "popcnt",                1,         kMap,      kInts,                4, NoAttrs,          Same)      \
  OP(kCountLeadingZeros,   "count-leading-zeros",   1,         kMap,      kInts,                4, NoAttrs,          Same)      \
  OP(kCeil,                "ceil",                  1,         kMap,      kFloats,              1, NoAttrs,          Same)      \
  OP(kFloor,               "floor",                 1,         kMap,      kFloats,              1, NoAttrs,          Same)      \
  OP(kRoundNearestAfz,     "round-nearest-afz",     1,         kMap,      kFloats,              3, NoAttrs,          Same)      \
  OP(kRoundNearestEven,    "round-nearest-even",    1,         kMap,      kFloats,              1, NoAttrs,          Same)      \
  OP(kIsFinite,            "is-finite",             1,         kMap,      kFloats,              2, NoAttrs,          Predicate) \
  OP(kSqrt,                "sqrt",                  1,         kMap,      kInexact,            12, NoAttrs,          Same)      \
  OP(kRsqrt,               "rsqrt",                 1,         kMap,      kInexact,            16, NoAttrs,          Same)      \
  OP(kCbrt,                "cbrt",                  1,         kMap,      kInexact,            60, NoAttrs,          Same)      \
  OP(kExp,                 "exponential",           1,         kMap,      kInexact,            14, NoAttrs,          Same)      \
  OP(kExp2,                "exp2",                  1,         kMap,      kFloats,             12, NoAttrs,          Same)      \
  OP(kExpm1,               "exponential-minus-one", 1,         kMap,      kInexact,            24, NoAttrs,          Same)      \
  OP(kLog,                 "log",                   1,         kMap,      kInexact,            22, NoAttrs,          Same)      \
  OP(kLog2,                "log2",                  1,         kMap,      kFloats,             24, NoAttrs,          Same)      \
  OP(kLog1p,               "log-plus-one",          1,         kMap,      kInexact,            32, NoAttrs,          Same)      \
  OP(kLogistic,            "logistic",              1,         kMap,      kInexact,            26, NoAttrs,          Same)      \
  OP(kSin,                 "sine",                  1,         kMap,      kInexact,            30, NoAttrs,          Same)      \
  OP(kCos,                 "cosine",                1,         kMap,      kInexact,            30, NoAttrs,          Same)      \
  OP(kTan,                 "tan",                   1,         kMap,      kInexact,            60, NoAttrs,          Same)      \
  OP(kAsin,                "asin",                  1,         kMap,      kInexact,            60, NoAttrs,          Same)      \
  OP(kAcos,                "acos",                  1,         kMap,      kInexact,            60, NoAttrs,          Same)      \
  OP(kAtan,                "atan",                  1,         kMap,      kInexact,            60, NoAttrs,          Same)      \
  OP(kSinh,                "sinh",                  1,         kMap,      kInexact,            60, NoAttrs,          Same)      \
  OP(kCosh,                "cosh",                  1,         kMap,      kInexact,            60, NoAttrs,          Same)      \
  OP(kTanh,                "tanh",                  1,         kMap,      kInexact,            24, NoAttrs,          Same)      \
  OP(kAsinh,               "asinh",                 1,         kMap,      kInexact,           100, NoAttrs,          Same)      \
  OP(kAcosh,               "acosh",                 1,         kMap,      kInexact,           100, NoAttrs,          Same)      \
  OP(kAtanh,               "atanh",                 1,         kMap,      kInexact,           100, NoAttrs,          Same)      \
  OP(kErf,                 "erf",                   1,         kMap,      kFloats,             28, NoAttrs,          Same)      \
  OP(kErfc,                "erfc",                  1,         kMap,      kFloats,             40, NoAttrs,          Same)      \
  OP(kErfInv,              "erf-inv",               1,         kMap,      kFloats,             60, NoAttrs,          Same)      \
  OP(kLgamma,              "lgamma",                1,         kMap,      kFloats,            200, NoAttrs,          Same)      \
  OP(kDigamma,             "digamma",               1,         kMap,      kFloats,            200, NoAttrs,          Same)      \
  OP(kBesselI1e,           "bessel-i1e",            1,         kMap,      kFloats,            100, NoAttrs,          Same)      \
  OP(kReal,                "real",                  1,         kMap,      kInexact,             0, NoAttrs,          RealPart)  \
  OP(kImag,                "imag",                  1,         kMap,      kInexact,             0, NoAttrs,          RealPart)  \
  OP(kConvert,             "convert",               1,         kMap,      kAnyType,             1, NoAttrs,          Convert)   \
  OP(kBitcastConvert,      "bitcast-convert",       1,         kMap,      kAnyType,             0, NoAttrs,          BitcastConvert) \
  OP(kReducePrecision,     "reduce-precision",      1,         kMap,      kFloats,              8, PrecisionAttrs,   ReducePrecision) \
  OP(kAdd,                 "add",                   2,         kMap,      kAnyType | kCommutes, 1, NoAttrs,          Same)      \
  OP(kSubtract,            "subtract",              2,         kMap,      kNumbers,             1, NoAttrs,          Same)      \
  OP(kMultiply,            "multiply",              2,         kMap,      kAnyType | kCommutes, 1, NoAttrs,          Same)      \
  OP(kDivide,              "divide",                2,         kMap,      kNumbers,            10, NoAttrs,          Same)      \
  OP(kRemainder,           "remainder",             2,         kMap,      kNumbers,            40, NoAttrs,          Same)      \
  OP(kPower,               "power",                 2,         kMap,      kNumbers,           100, NoAttrs,          Same)      \
  OP(kAtan2,               "atan2",                 2,         kMap,      kInexact,            80, NoAttrs,          Same)      \
  OP(kMaximum,             "maximum",               2,         kMap,      kAnyType | kCommutes, 2, NoAttrs,          Same)      \
  OP(kMinimum,             "minimum",               2,         kMap,      kAnyType | kCommutes, 2, NoAttrs,          Same)      \
  OP(kAnd,                 "and",                   2,         kMap,      kBits | kCommutes,    1, NoAttrs,          Same)      \
  OP(kOr,                  "or",                    2,         kMap,      kBits | kCommutes,    1, NoAttrs,          Same)      \
  OP(kXor,                 "xor",                   2,         kMap,      kBits | kCommutes,    1, NoAttrs,          Same)      \
  OP(kShiftLeft,           "shift-left",            2,         kMap,      kInts,                1, NoAttrs,          Same)      \
  OP(kShiftRightArithmetic, "shift-right-arithmetic", 2,       kMap,      kInts,                1, NoAttrs,          Same)      \
  OP(kShiftRightLogical,   "shift-right-logical",   2,         kMap,      kInts,                1, NoAttrs,          Same)      \
  OP(kNextAfter,           "next-after",            2,         kMap,      kFloats,             12, NoAttrs,          Same)      \
  OP(kZeta,                "zeta",                  2,         kMap,      kFloats,           1000, NoAttrs,          Same)      \
  OP(kPolygamma,           "polygamma",             2,         kMap,      kFloats,           1000, NoAttrs,          Same)      \
  OP(kComplex,             "complex",               2,         kMap,      kFloats,              0, NoAttrs,          Complex)   \
  OP(kCompare,             "compare",               2,         kMap,      kAnyType,             1, CompareAttrs,     Predicate) \
  OP(kSelect,              "select",                3,         kMap,      kAnyType,             1, NoAttrs,          Select)    \
  OP(kClamp,               "clamp",                 3,         kMap,      kAnyType,             4, NoAttrs,          Same)      \
  OP(kFma,                 "fma",                   3,         kMap,      kFloats,              1, NoAttrs,          Same)      \
  OP(kCopy,                "copy",                  1,         kView,     kNoFlags,             0, NoAttrs,          Identity)  \
  OP(kBroadcast,           "broadcast",             1,         kView,     kNoFlags,             0, AxesAttrs,        Broadcast) \
  OP(kReshape,             "reshape",               1,         kView,     kNoFlags,             0, NoAttrs,          Reshape)   \
  OP(kTranspose,           "transpose",             1,         kView,     kNoFlags,             0, AxesAttrs,        Transpose) \
  OP(kReverse,             "reverse",               1,         kView,     kNoFlags,             0, AxesAttrs,        Reverse)   \
  OP(kSlice,               "slice",                 1,         kView,     kNoFlags,             0, SliceAttrs,       Slice)     \
  OP(kPad,                 "pad",                   2,         kView,     kNoFlags,             2, PadAttrs,         Pad)       \
  OP(kConcatenate,         "concatenate",           kVariadic, kView,     kNoFlags,             2, AxisAttrs,        Concatenate) \
  OP(kDynamicSlice,        "dynamic-slice",         kVariadic, kView,     kNoFlags,             0, NoAttrs,          DynamicSlice) \
  OP(kGather,              "gather",                2,         kView,     kNoFlags,             4, GatherAttrs,      Gather)    \
  OP(kReduce,              "reduce",                kVariadic, kReduce,   kNoFlags,             1, AxesAttrs,        Reduce)    \
  OP(kReduceWindow,        "reduce-window",         kVariadic, kReduce,   kNoFlags,             1, WindowAttrs,      ReduceWindow) \
  OP(kCumulative,          "cumulative",            1,         kReduce,   kNoFlags,             8, CumulativeAttrs,  Cumulative) \
  OP(kDot,                 "dot",                   2,         kContract, kNoFlags,             1, DotAttrs,         Dot)       \
  OP(kConvolution,         "convolution",           2,         kContract, kNoFlags,             1, ConvolutionAttrs, Convolution) \
  OP(kOneDnnMatMul,        "onednn-matmul",         kVariadic, kContract, kNoFlags,             1, OneDnnAttrs,      OneDnn)    \
  OP(kOneDnnConvolution,   "onednn-convolution",    kVariadic, kContract, kNoFlags,             1, OneDnnAttrs,      OneDnn)    \
  OP(kDynamicUpdateSlice,  "dynamic-update-slice",  kVariadic, kInPlace,  kNoFlags,             1, NoAttrs,          DynamicUpdateSlice) \
  OP(kScatter,             "scatter",               kVariadic, kInPlace,  kNoFlags,             4, GatherAttrs,      Scatter)   \
  OP(kWhile,               "while",                 kVariadic, kControl,  kNoFlags,             0, WhileAttrs,       While)     \
  OP(kConditional,         "conditional",           kVariadic, kControl,  kNoFlags,             0, NoAttrs,          Conditional) \
  OP(kFusion,              "fusion",                kVariadic, kControl,  kNoFlags,             0, NoAttrs,          Call)      \
  OP(kBitcast,             "bitcast",               1,         kOpaque,   kNoFlags,             0, NoAttrs,          Bitcast)   \
  OP(kOptimizationBarrier, "opt-barrier",           kVariadic, kOpaque,   kNoFlags,             0, NoAttrs,          Identity)  \
  OP(kSort,                "sort",                  kVariadic, kOpaque,   kNoFlags,            50, SortAttrs,        Sort)      \
  OP(kTopK,                "topk",                  1,         kOpaque,   kNoFlags,             4, TopKAttrs,        TopK)      \
  OP(kFft,                 "fft",                   1,         kOpaque,   kNoFlags,            50, FftAttrs,         Fft)       \
  OP(kCholesky,            "cholesky",              1,         kOpaque,   kNoFlags,            50, CholeskyAttrs,    Cholesky)  \
  OP(kTriangularSolve,     "triangular-solve",      2,         kOpaque,   kNoFlags,            50, SolveAttrs,       TriangularSolve) \
  OP(kLu,                  "lu",                    1,         kOpaque,   kNoFlags,            50, NoAttrs,          Lu)        \
  OP(kSelectAndScatter,    "select-and-scatter",    3,         kOpaque,   kNoFlags,             8, WindowAttrs,      SelectAndScatter) \
  OP(kBatchNormInference,  "batch-norm-inference",  5,         kOpaque,   kNoFlags,             4, BatchNormAttrs,   BatchNormInference) \
  OP(kBatchNormTraining,   "batch-norm-training",   3,         kOpaque,   kNoFlags,             8, BatchNormAttrs,   BatchNormTraining) \
  OP(kBatchNormGrad,       "batch-norm-grad",       5,         kOpaque,   kNoFlags,             8, BatchNormAttrs,   BatchNormGrad) \
  OP(kRng,                 "rng",                   2,         kOpaque,   kNoFlags,           100, RngAttrs,         Rng)       \
  OP(kRngBitGenerator,     "rng-bit-generator",     1,         kOpaque,   kNoFlags,            60, RngBitsAttrs,     RngBitGenerator) \
  OP(kAllReduce,           "all-reduce",            1,         kOpaque,   kNoFlags,             0, CollectiveAttrs,  Exchange) \
  OP(kReduceScatter,       "reduce-scatter",        1,         kOpaque,   kNoFlags,             0, CollectiveAttrs,  ExchangeParts) \
  OP(kAllGather,           "all-gather",            1,         kOpaque,   kNoFlags,             0, CollectiveAttrs,  ExchangeParts) \
  OP(kAllToAll,            "all-to-all",            1,         kOpaque,   kNoFlags,             0, CollectiveAttrs,  ExchangeParts) \
  OP(kCollectiveBroadcast, "collective-broadcast",  1,         kOpaque,   kNoFlags,             0, CollectiveAttrs,  Exchange) \
  OP(kCollectivePermute,   "collective-permute",    1,         kOpaque,   kNoFlags,             0, CollectiveAttrs,  Permute) \
  OP(kReplicaId,           "replica-id",            0,         kOpaque,   kNoFlags,             0, NoAttrs,          DeviceId) \
  OP(kPartitionId,         "partition-id",          0,         kOpaque,   kNoFlags,             0, NoAttrs,          DeviceId) \
  OP(kShardingHint,        "sharding-hint",         1,         kOpaque,   kNoFlags,             0, ShardingAttrs,    ShardingHint) \
  OP(kManual,              "manual",                kVariadic, kOpaque,   kNoFlags,             0, ManualAttrs,      Manual) \
  OP(kCustomCall,          "custom-call",           kVariadic, kOpaque,   kNoFlags,             0, CustomCallAttrs,  CustomCall)

enum class Op : uint8_t {
#define BRAZE_OP(id, ...) id,
  BRAZE_OPS(BRAZE_OP)
#undef BRAZE_OP
};

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  OpKind kind;
  uint8_t flags;
  int cost;
};

inline constexpr OpInfo kOpTable[] = {
#define BRAZE_OP(id, text, arity, kind, flags, cost, ...) {Op::id, text, arity, OpKind::kind, flags, cost},
  BRAZE_OPS(BRAZE_OP)
#undef BRAZE_OP
};
// clang-format on

constexpr const OpInfo& Info(Op op) { return kOpTable[static_cast<int>(op)]; }
constexpr std::string_view Name(Op op) { return Info(op).name; }
constexpr bool Commutes(Op op) { return (Info(op).flags & kCommutes) != 0; }
constexpr bool IsCollective(Op op) { return op >= Op::kAllReduce && op <= Op::kCollectivePermute; }
constexpr bool IsDeviceId(Op op) { return op == Op::kReplicaId || op == Op::kPartitionId; }

std::optional<Op> ParseOp(std::string_view name);

template <typename Sink>
void AbslStringify(Sink& sink, Op op) {
  sink.Append(Name(op));
}

}  // namespace braze
