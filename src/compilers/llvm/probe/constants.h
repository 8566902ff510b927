// Counts the uses of each number and symbol as an operand.
#pragma once

#include "compat.h"
#include "native/probe/trace_writer.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Constants.h"

#include <map>

namespace passdelta {

class Constants {
public:
  // Keeps text, since the module may be gone when it is known that this count was the last.
  void recount(const llvm::Module &module, bool isBaseline) {
    for (const llvm::Function &function : module)
      for (const llvm::BasicBlock &block : function)
        for (const llvm::Instruction &instruction : block)
          if (!isDebugRecord(instruction))
            addOperands(instruction);
    for (auto &entry : byText)
      entry.second.now = 0;
    for (const auto &[constant, count] : found) {
      Uses &uses = usesOf(*constant);
      uses.now += count;
      if (isBaseline)
        uses.atStart += count;
    }
    found.clear();
  }

  void write(TraceWriter &trace) const {
    for (const auto &[text, uses] : byText)
      if (uses.now > 0 || uses.atStart > 0)
        trace.counter("constant", FunctionId::None, {text.first, text.second},
                      {uses.now, uses.atStart});
  }

private:
  struct Uses {
    int64_t now = 0, atStart = 0;
  };

  void addOperands(const llvm::Instruction &instruction) {
    // Only some LLVM versions keep the cases among the operands.
    if (const auto *choice = llvm::dyn_cast<llvm::SwitchInst>(&instruction)) {
      add(choice->getCondition());
      for (const auto &branch : choice->cases())
        add(branch.getCaseValue());
      return;
    }
    // A plain stack slot has a count of 1 that the IR's text does not show.
    if (const auto *slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction))
      if (!slot->isArrayAllocation())
        return;
    for (const llvm::Value *operand : instruction.operand_values())
      add(operand);
  }

  void add(const llvm::Value *operand) {
    if (!llvm::isa_and_nonnull<llvm::Constant>(operand))
      return;
    if (llvm::isa<llvm::ConstantInt, llvm::ConstantFP>(operand)) {
      if (!operand->getType()->isVectorTy())
        ++found[operand];
    } else {
      addSymbols(*operand);
    }
  }

  // An address with an offset or a cast is a use of its symbol.
  void addSymbols(const llvm::Value &constant) {
    if (const auto *expression = llvm::dyn_cast<llvm::ConstantExpr>(&constant)) {
      for (const llvm::Value *part : expression->operand_values())
        addSymbols(*part);
    } else if (llvm::isa<llvm::GlobalValue>(constant)) {
      const auto *function = llvm::dyn_cast<llvm::Function>(&constant);
      if (!function || !function->isIntrinsic())
        ++found[&constant];
    }
  }

  Uses &usesOf(const llvm::Value &constant) {
    if (const auto *symbol = llvm::dyn_cast<llvm::GlobalValue>(&constant)) {
      const llvm::StringRef name = llvm::GlobalValue::dropLLVMManglingEscape(symbol->getName());
      return byText[{name.empty() ? "(unnamed)" : name.str(),
                     symbol->isDeclarationForLinker() ? "external symbol" : "defined symbol"}];
    }
    Uses *&uses = byNumber[&constant];
    if (!uses) {
      std::string type;
      llvm::raw_string_ostream(type) << *constant.getType();
      const auto *integer = llvm::dyn_cast<llvm::ConstantInt>(&constant);
      uses = &byText[{integer ? llvm::toString(integer->getValue(), 10, integer->getBitWidth() > 1)
                              : spell(llvm::cast<llvm::ConstantFP>(constant).getValueAPF()),
                      type}];
    }
    return *uses;
  }

  // Different bits give different text.
  static std::string spell(const llvm::APFloat &number) {
    if (number.isNaN())
      return "nan(0x" + llvm::toString(number.bitcastToAPInt(), 16, false) + ")";
    if (number.isInfinity())
      return number.isNegative() ? "-inf" : "inf";
    llvm::SmallString<48> text;
    for (unsigned digits = 6; digits <= 40; ++digits) {
      text.clear();
      number.toString(text, digits);
      if (llvm::APFloat(number.getSemantics(), text).bitwiseIsEqual(number))
        break;
    }
    return text.str().str() + (text.str().contains('.') ? "" : ".0");
  }

  llvm::DenseMap<const llvm::Value *, int64_t> found;
  // By value and type.
  std::map<std::pair<std::string, std::string>, Uses> byText;
  // Numbers live as long as their context. Symbols get renamed and deleted.
  llvm::DenseMap<const llvm::Value *, Uses *> byNumber;
};

} // namespace passdelta
