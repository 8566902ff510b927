// Counts one function's blocks, instructions and opcodes, with LLVM's headers.
#pragma once

#include "ir.h"

namespace passdelta {

// What is left of one block.
struct Walk {
  const llvm::Instruction *first;
  const llvm::Instruction *last;

  void prefetchEnds() const {
    prefetchValue(first, 40);
    prefetchValue(last, 40);
  }
};

// Walking one block alone waits for memory at each step and mispredicts its end. Taking a step
// from both ends of each of several, with no branch on where they meet, avoids both.
inline uint32_t finishWalks(Walk *walks, size_t active, Histogram &histogram) {
  uint32_t instructions = 0;
  while (active > 0) {
    size_t kept = 0;
    for (size_t index = 0; index < active; ++index) {
      const auto [first, last] = walks[index];
      const bool areTwo = first != last;
      const uint32_t countsFirst = !isDebugRecord(*first);
      const uint32_t countsLast = areTwo & !isDebugRecord(*last);
      histogram.byCode[codeOf(*first)] += countsFirst;
      histogram.byCode[codeOf(*last)] += countsLast;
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

} // namespace passdelta

static const Sizes *countFunction(const IrFunction *function, BlockTrail *trail,
                                  Histogram *histogram, Trace *trace) {
  passdelta::Walk walks[BlocksAtOnce];
  size_t started = 0;
  uint32_t blocks = 0, instructions = 0;
  for (const llvm::BasicBlock &block : *function) {
    followTrail(trail, &block, blocks++);
    if (block.empty())
      continue;
    walks[started] = {&block.front(), &block.back()};
    walks[started++].prefetchEnds();
    if (started == BlocksAtOnce)
      instructions += passdelta::finishWalks(walks, std::exchange(started, 0), *histogram);
  }
  instructions += passdelta::finishWalks(walks, started, *histogram);
  return histogramTake(histogram, blocks, instructions, trace, [](unsigned code) {
    return textOf(llvm::Instruction::getOpcodeName(code));
  });
}
