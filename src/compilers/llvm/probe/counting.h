// Counts one function's blocks, instructions and opcodes.
//
// The cost is in waiting for memory, not in counting: a function is a linked list of linked lists.
#pragma once

#include "compat.h"
#include "native/probe/histogram.h"

namespace passdelta {

// The fields that are read lie in a value's first `Bytes`, which may span two cache lines.
template <size_t Bytes = 64> void prefetch(const void *value) {
  __builtin_prefetch(value);
  __builtin_prefetch(static_cast<const char *>(value) + Bytes - 1);
}

// Where a function's blocks were at its last count, which foretells the next. They may have been
// freed, which does not matter to a prefetch.
class BlockTrail {
public:
  void prefetchStart() const {
    for (size_t position = 0; position < std::min(Ahead, blocks.size()); ++position)
      prefetch(blocks[position]);
  }

  void visit(const llvm::BasicBlock &block, size_t position) {
    if (position + Ahead < blocks.size())
      prefetch(blocks[position + Ahead]);
    if (position < blocks.size())
      blocks[position] = &block;
    else
      blocks.push_back(&block);
  }

private:
  static constexpr size_t Ahead = 12;
  llvm::SmallVector<const void *, 4> blocks;
};

class FunctionCounter {
public:
  explicit FunctionCounter(TraceWriter &trace) : trace(trace) {}

  // The result is overwritten by the next call.
  const Counts &count(const llvm::Function &function, BlockTrail &trail) {
    std::array<Walk, BlocksAtOnce> walks;
    size_t started = 0;
    uint32_t blocks = 0, instructions = 0;
    for (const llvm::BasicBlock &block : function) {
      trail.visit(block, blocks++);
      if (block.empty())
        continue;
      walks[started] = {&block.front(), &block.back()};
      walks[started++].prefetchEnds();
      if (started == walks.size())
        instructions += finishWalks(walks.data(), std::exchange(started, 0));
    }
    instructions += finishWalks(walks.data(), started);
    return histogram.take(blocks, instructions, trace,
                          [](unsigned code) { return llvm::Instruction::getOpcodeName(code); });
  }

private:
  // With room to spare, because a vendor's LLVM may have opcodes that these headers lack.
  static constexpr unsigned OpcodeLimit = llvm::Instruction::OtherOpsEnd + 8;
  static constexpr size_t BlocksAtOnce = 32;

  // What is left of one block.
  struct Walk {
    const llvm::Instruction *first;
    const llvm::Instruction *last;

    void prefetchEnds() const {
      prefetch<40>(first);
      prefetch<40>(last);
    }
  };

  // Walking one block alone waits for memory at each step and mispredicts its end. Taking a step
  // from both ends of each of several, with no branch on where they meet, avoids both.
  uint32_t finishWalks(Walk *walks, size_t active) {
    uint32_t instructions = 0;
    while (active > 0) {
      size_t kept = 0;
      for (size_t index = 0; index < active; ++index) {
        const auto [first, last] = walks[index];
        const bool areTwo = first != last;
        const uint32_t countsFirst = !isDebugRecord(*first);
        const uint32_t countsLast = areTwo & !isDebugRecord(*last);
        histogram.add(first->getOpcode(), countsFirst);
        histogram.add(last->getOpcode(), countsLast);
        instructions += countsFirst + countsLast;
        // Past a block's ends these are no instructions, but then the walk is dropped unread.
        const Walk rest{&*std::next(first->getIterator()), &*std::prev(last->getIterator())};
        rest.prefetchEnds();
        walks[kept] = rest;
        kept += areTwo & (rest.first != last);
      }
      active = kept;
    }
    return instructions;
  }

  TraceWriter &trace;
  Histogram<OpcodeLimit> histogram;
};

} // namespace passdelta
