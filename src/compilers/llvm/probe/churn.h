// Counts the instructions that passes create and delete, which a size alone nets out.
#pragma once

#include "size_cache.h"

#include "llvm/IR/ValueMap.h"

namespace passdelta {

class Churn {
public:
  void update(const llvm::Function &function) {
    for (const llvm::BasicBlock &block : function)
      for (const llvm::Instruction &instruction : block)
        if (!isDebugRecord(instruction) && seen.count(&instruction) == 0) {
          seen.insert({&instruction, true});
          ++created;
        }
  }

  // Whatever is missing from the old size plus the new instructions was deleted.
  void write(TraceWriter &trace, int64_t moduleSize, bool isBaseline) {
    const int64_t growth = moduleSize - std::exchange(lastSize, moduleSize);
    // An instruction that one pass takes out and another puts back is new again.
    const int64_t added = std::max(std::exchange(created, 0), growth);
    if (isBaseline)
      return;
    if (added > 0)
      trace.counter("created_inst", FunctionId::None, {}, {added});
    if (added > growth)
      trace.counter("deleted_inst", FunctionId::None, {}, {added - growth});
  }

private:
  struct ByIdentity : llvm::ValueMapConfig<const llvm::Value *> {
    enum { FollowRAUW = false };
  };

  // Forgets an instruction when it dies, since its address gets reused.
  llvm::ValueMap<const llvm::Value *, bool, ByIdentity> seen;
  int64_t created = 0;
  int64_t lastSize = 0;
};

} // namespace passdelta
