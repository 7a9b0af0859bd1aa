#include "compiler/codegen/llvm/translate.h"

#include <cstddef>
#include <vector>

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "runtime/tiled_kernel.h"

namespace braze::codegen {
namespace {

using lir::Instruction;
using lir::Opcode;
using lir::Scalar;
using lir::Val;

constexpr int kIterationsPerPoll = 4096;

llvm::Instruction::BinaryOps BinaryOp(Opcode opcode, bool is_float) {
  using I = llvm::Instruction;
  switch (opcode) {
    case Opcode::kAdd: return is_float ? I::FAdd : I::Add;
    case Opcode::kSub: return is_float ? I::FSub : I::Sub;
    case Opcode::kMul: return is_float ? I::FMul : I::Mul;
    default: break;
  }
  constexpr I::BinaryOps kFromFDiv[] = {I::FDiv, I::SDiv, I::UDiv, I::SRem, I::URem, I::And,
                                        I::Or,   I::Xor,  I::Shl,  I::LShr, I::AShr};
  return kFromFDiv[static_cast<int>(opcode) - static_cast<int>(Opcode::kFDiv)];
}

llvm::Instruction::CastOps CastOp(Opcode opcode) {
  using I = llvm::Instruction;
  constexpr I::CastOps kFromTrunc[] = {I::Trunc,  I::ZExt,   I::SExt,   I::FPTrunc, I::FPExt,
                                       I::SIToFP, I::UIToFP, I::FPToSI, I::FPToUI,  I::BitCast};
  return kFromTrunc[static_cast<int>(opcode) - static_cast<int>(Opcode::kTrunc)];
}

llvm::CmpInst::Predicate Comparison(int64_t predicate, bool is_float) {
  using C = llvm::CmpInst;
  constexpr C::Predicate kInteger[] = {C::ICMP_EQ,  C::ICMP_NE,  C::ICMP_SLT, C::ICMP_SLE,
                                       C::ICMP_SGT, C::ICMP_SGE, C::ICMP_ULT, C::ICMP_ULE,
                                       C::ICMP_UGT, C::ICMP_UGE};
  constexpr C::Predicate kFloat[] = {C::FCMP_OEQ, C::FCMP_UNE, C::FCMP_OLT, C::FCMP_OLE,
                                     C::FCMP_OGT, C::FCMP_OGE, C::FCMP_ULT, C::FCMP_ULE,
                                     C::FCMP_UGT, C::FCMP_UGE};
  return is_float ? kFloat[predicate] : kInteger[predicate];
}

class Translator {
 public:
  Translator(const lir::Function& source, llvm::Function& target)
      : source_(source),
        target_(target),
        live_(lir::FindLive(source)),
        values_(source.instructions.size()),
        results_(source.instructions.size()),
        b_(target.getContext()) {}

  void Run() {
    b_.SetInsertPoint(NewBlock());
    EmitBlock(source_.blocks[0]);
    b_.CreateRetVoid();
  }

 private:
  llvm::BasicBlock* NewBlock() { return llvm::BasicBlock::Create(b_.getContext(), "", &target_); }

  // Blocks are laid out in the order in which they are filled.
  void Enter(llvm::BasicBlock* block) {
    block->moveAfter(b_.GetInsertBlock());
    b_.SetInsertPoint(block);
  }

  llvm::Type* TypeOf(lir::Type type) {
    llvm::Type* scalar = nullptr;
    switch (type.scalar) {
      case Scalar::kF16: scalar = b_.getHalfTy(); break;
      case Scalar::kF32: scalar = b_.getFloatTy(); break;
      case Scalar::kF64: scalar = b_.getDoubleTy(); break;
      case Scalar::kPointer: scalar = b_.getPtrTy(); break;
      default: scalar = b_.getIntNTy(BitWidth(type.scalar));
    }
    return type.lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, type.lanes);
  }

  llvm::Constant* ConstantOf(Scalar scalar, int64_t bits) {
    const llvm::APInt pattern(BitWidth(scalar), bits, false, /*implicitTrunc=*/true);
    return llvm::ConstantExpr::getBitCast(b_.getInt(pattern), TypeOf({scalar}));
  }

  llvm::Value* Get(Val value) {
    if (values_[value.id] != nullptr) return values_[value.id];
    const Instruction& constant = source_[value];
    llvm::SmallVector<llvm::Constant*, 16> lanes;
    if (constant.opcode == Opcode::kLanes) {
      for (int64_t bits : source_.tables[constant.immediate]) {
        lanes.push_back(ConstantOf(constant.type.scalar, bits));
      }
    } else {
      lanes.assign(constant.type.lanes, ConstantOf(constant.type.scalar, constant.immediate));
    }
    return values_[value.id] = lanes.size() == 1 ? lanes[0] : llvm::ConstantVector::get(lanes);
  }

  void EmitBlock(const lir::Block& block) {
    for (Val value : block.instructions) {
      if (live_[value.id] && values_[value.id] == nullptr) values_[value.id] = Emit(value);
    }
  }

  llvm::Value* Emit(Val value) {
    const Instruction& instruction = source_[value];
    const Opcode opcode = instruction.opcode;
    if (opcode >= Opcode::kFor) return EmitControl(value);
    llvm::SmallVector<llvm::Value*, 4> in;
    for (Val operand : instruction.operands) in.push_back(Get(operand));
    if (opcode >= Opcode::kLoad) return EmitAccess(instruction, in);
    if (opcode >= Opcode::kAdd && opcode <= Opcode::kAShr) {
      return b_.CreateBinOp(BinaryOp(opcode, IsFloat(instruction.type.scalar)), in[0], in[1]);
    }
    switch (opcode) {
      case Opcode::kArgument: return target_.getArg(instruction.immediate);
      case Opcode::kFNeg: return b_.CreateFNeg(in[0]);
      case Opcode::kCompare:
        return b_.CreateCmp(Comparison(instruction.immediate, in[0]->getType()->isFPOrFPVectorTy()),
                            in[0], in[1]);
      case Opcode::kSelect: return b_.CreateSelect(in[0], in[1], in[2]);
      case Opcode::kSplat: return b_.CreateVectorSplat(instruction.type.lanes, in[0]);
      case Opcode::kExtract: return b_.CreateExtractElement(in[0], instruction.immediate);
      case Opcode::kShuffle: return EmitShuffle(source_.tables[instruction.immediate], in);
      case Opcode::kIntrinsic:
      case Opcode::kCall: return EmitCall(instruction, in);
      case Opcode::kRareCall: return EmitRareCall(instruction, in);
      case Opcode::kOffset:
        return b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), instruction.immediate), in[0],
                            in[1]);
      default: return b_.CreateCast(CastOp(opcode), in[0], TypeOf(instruction.type));
    }
  }

  llvm::Value* EmitShuffle(const std::vector<int64_t>& table, llvm::ArrayRef<llvm::Value*> in) {
    // A poisoned lane would spread through masks and horizontal sums, so "any" takes a real one.
    llvm::SmallVector<int, 16> picks(table.begin(), table.end());
    const auto lanes = llvm::cast<llvm::FixedVectorType>(in[0]->getType())->getNumElements();
    const int first = *llvm::find_if(picks, [](int pick) { return pick >= 0; });
    const bool is_splat = llvm::all_of(picks, [&](int pick) { return pick < 0 || pick == first; });
    for (unsigned lane = 0; lane < picks.size(); ++lane) {
      if (picks[lane] < 0) picks[lane] = is_splat ? first : static_cast<int>(lane % lanes);
    }
    return in.size() == 1 ? b_.CreateShuffleVector(in[0], picks)
                          : b_.CreateShuffleVector(Opaque(in[0]), Opaque(in[1]), picks);
  }

  // LLVM searches every tree of shuffles for a shorter one. Those that merge different vectors have
  // none, and for a transposition the search takes 10 ms. The fence costs no instruction.
  llvm::Value* Opaque(llvm::Value* vector) {
    const auto* shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(vector);
    if (shuffle == nullptr || shuffle->isSingleSource() || shuffle->changesLength() ||
        !vector->getType()->getScalarType()->isFloatTy()) {
      return vector;
    }
    return b_.CreateArithmeticFence(vector, vector->getType());
  }

  llvm::Value* EmitCall(const Instruction& instruction, llvm::ArrayRef<llvm::Value*> in) {
    llvm::Type* type = TypeOf(instruction.type);
    const std::string& name = source_.names[instruction.immediate];
    if (instruction.opcode == Opcode::kIntrinsic) {
      return b_.CreateIntrinsic(llvm::Intrinsic::lookupIntrinsicID("llvm." + name), {type}, in);
    }
    llvm::SmallVector<llvm::Type*, 4> parameters;
    for (llvm::Value* operand : in) parameters.push_back(operand->getType());
    llvm::CallInst* call =
        b_.CreateCall(target_.getParent()->getOrInsertFunction(
                          name, llvm::FunctionType::get(type, parameters, false)),
                      in);
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    return call;
  }

  llvm::Value* EmitRareCall(const Instruction& instruction, llvm::ArrayRef<llvm::Value*> in) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* rare = NewBlock();
    llvm::BasicBlock* rest = NewBlock();
    b_.CreateCondBr(in[0], rare, rest,
                    llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights());
    b_.SetInsertPoint(rare);
    llvm::Value* called = EmitCall(instruction, in.drop_front(2));
    b_.CreateBr(rest);
    b_.SetInsertPoint(before);
    Enter(rest);
    llvm::PHINode* result = b_.CreatePHI(called->getType(), 2);
    result->addIncoming(in[1], before);
    result->addIncoming(called, rare);
    return result;
  }

  llvm::Value* EmitAccess(const Instruction& instruction, llvm::ArrayRef<llvm::Value*> in) {
    const Opcode opcode = instruction.opcode;
    const bool is_indexed = opcode == Opcode::kGather || opcode == Opcode::kScatter;
    const bool is_store = opcode == Opcode::kStore || opcode == Opcode::kScatter;
    const size_t mask_position = 1 + (is_indexed ? 1 : 0) + (is_store ? 1 : 0);
    llvm::Value* mask = in.size() > mask_position ? in.back() : nullptr;
    llvm::Value* stored = is_store ? in[mask_position - 1] : nullptr;
    llvm::Type* type = is_store ? stored->getType() : TypeOf(instruction.type);
    const llvm::Align any(1);
    llvm::Constant* zero = llvm::Constant::getNullValue(type);
    if (is_indexed) {
      llvm::Value* pointers = b_.CreateGEP(type->getScalarType(), in[0], in[1]);
      return is_store ? b_.CreateMaskedScatter(stored, pointers, any, mask)
                      : b_.CreateMaskedGather(type, pointers, any, mask, zero);
    }
    if (mask == nullptr) {
      if (is_store) return b_.CreateAlignedStore(stored, in[0], any);
      return b_.CreateAlignedLoad(type, in[0], any);
    }
    return is_store ? b_.CreateMaskedStore(stored, in[0], any, mask)
                    : b_.CreateMaskedLoad(type, in[0], any, mask, zero);
  }

  llvm::Value* EmitControl(Val value) {
    const Instruction& instruction = source_[value];
    switch (instruction.opcode) {
      case Opcode::kResult: return results_[instruction.operands[0].id][instruction.immediate];
      case Opcode::kExitUnless: {
        llvm::BasicBlock* rest = NewBlock();
        b_.CreateCondBr(Get(instruction.operands[0]), rest, exit_);
        Enter(rest);
        break;
      }
      case Opcode::kSwitch: EmitSwitch(instruction, results_[value.id]); break;
      default: EmitLoop(instruction, results_[value.id]);
    }
    return nullptr;
  }

  void EmitLoop(const Instruction& loop, std::vector<llvm::Value*>& results) {
    const lir::Block& body = source_.blocks[loop.immediate];
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* header = NewBlock();
    llvm::BasicBlock* outer_exit = std::exchange(exit_, NewBlock());
    b_.CreateBr(header);
    Enter(header);
    const auto start = [&](Val variable, llvm::Value* initial) {
      llvm::PHINode* phi = b_.CreatePHI(TypeOf(source_[variable].type), 2);
      phi->addIncoming(initial, before);
      values_[variable.id] = phi;
    };
    const auto step = [&](Val variable, llvm::Value* next) {
      llvm::cast<llvm::PHINode>(Get(variable))->addIncoming(next, b_.GetInsertBlock());
    };
    if (body.counter) start(body.counter, b_.getInt64(0));
    for (Val carried : body.carried) {
      if (live_[carried.id]) start(carried, Get(source_[carried].operands[0]));
    }
    EmitBlock(body);
    if (!body.counter) EmitPoll();
    results.resize(body.carried.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (!live_[body.carried[i].id]) continue;
      step(body.carried[i], Get(body.yields[i]));
      results[i] = Get(body.counter ? body.yields[i] : body.carried[i]);
    }
    if (body.counter) {
      llvm::Value* next = b_.CreateNSWAdd(Get(body.counter), b_.getInt64(1));
      step(body.counter, next);
      b_.CreateCondBr(b_.CreateICmpSLT(next, Get(loop.operands[0])), header, exit_);
    } else {
      b_.CreateBr(header);
    }
    Enter(std::exchange(exit_, outer_exit));
  }

  // Counts the iteration, and now and then asks the runtime whether to give up.
  void EmitPoll() {
    if (iterations_ == nullptr) {
      llvm::IRBuilder<> entry(&target_.getEntryBlock(), target_.getEntryBlock().begin());
      iterations_ = entry.CreateAlloca(b_.getInt32Ty());
      entry.CreateStore(b_.getInt32(0), iterations_);
    }
    llvm::Value* count = b_.CreateAdd(b_.CreateLoad(b_.getInt32Ty(), iterations_), b_.getInt32(1));
    b_.CreateStore(count, iterations_);
    llvm::BasicBlock* ask = NewBlock();
    llvm::BasicBlock* stop = NewBlock();
    llvm::BasicBlock* rest = NewBlock();
    b_.CreateCondBr(b_.CreateIsNull(b_.CreateAnd(count, kIterationsPerPoll - 1)), ask, rest,
                    llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights());
    Enter(rest);
    llvm::IRBuilder<> cold(ask);
    llvm::Value* arguments = target_.getArg(1);
    llvm::Value* poll = cold.CreateLoad(
        b_.getPtrTy(),
        cold.CreateConstGEP1_64(b_.getInt8Ty(), arguments, offsetof(TileArguments, interrupted)));
    llvm::FunctionType* type = llvm::FunctionType::get(b_.getInt1Ty(), {b_.getPtrTy()}, false);
    cold.CreateCondBr(cold.CreateCall(type, poll, {arguments}), stop, rest);
    llvm::ReturnInst::Create(b_.getContext(), stop);
  }

  void EmitSwitch(const Instruction& choice, std::vector<llvm::Value*>& results) {
    const std::vector<int64_t>& branches = source_.tables[choice.immediate];
    llvm::Value* index = Get(choice.operands[0]);
    llvm::BasicBlock* after = NewBlock();
    llvm::SwitchInst* dispatch = b_.CreateSwitch(index, after);
    const lir::Vals& first_yields = source_.blocks[branches[0]].yields;
    for (Val yield : first_yields) {
      results.push_back(
          llvm::PHINode::Create(TypeOf(source_[yield].type), branches.size(), "", after));
    }
    for (size_t number = 0; number < branches.size(); ++number) {
      Enter(NewBlock());
      if (number + 1 == branches.size()) {
        dispatch->setDefaultDest(b_.GetInsertBlock());
      } else {
        dispatch->addCase(b_.getIntN(index->getType()->getIntegerBitWidth(), number),
                          b_.GetInsertBlock());
      }
      const lir::Block& branch = source_.blocks[branches[number]];
      EmitBlock(branch);
      for (size_t i = 0; i < results.size(); ++i) {
        const Val yield = branch.yields[i];
        llvm::cast<llvm::PHINode>(results[i])
            ->addIncoming(
                live_[yield.id] ? Get(yield) : llvm::PoisonValue::get(results[i]->getType()),
                b_.GetInsertBlock());
      }
      b_.CreateBr(after);
    }
    Enter(after);
  }

  const lir::Function& source_;
  llvm::Function& target_;
  const std::vector<bool> live_;
  std::vector<llvm::Value*> values_;
  // By loop or switch.
  std::vector<std::vector<llvm::Value*>> results_;
  llvm::IRBuilder<> b_;
  // Follows the innermost loop.
  llvm::BasicBlock* exit_ = nullptr;
  llvm::Value* iterations_ = nullptr;
};

}  // namespace

llvm::Function* Translate(const lir::Function& function, const char* name, llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* pointer = llvm::PointerType::getUnqual(context);
  llvm::Function* target = llvm::Function::Create(
      llvm::FunctionType::get(llvm::Type::getVoidTy(context), {pointer, pointer, pointer}, false),
      llvm::Function::ExternalLinkage, name, module);
  Translator(function, *target).Run();
  return target;
}

}  // namespace braze::codegen
