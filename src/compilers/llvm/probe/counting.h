// Counts one function's blocks, instructions and opcodes.
#pragma once

#include "ir.h"

static inline InstructionRange prefetched(InstructionRange range) {
  prefetchValue(range.first, 40);
  prefetchValue(range.last, 40);
  return range;
}

// Walking one block alone waits for memory at each step and mispredicts its end. Taking a step
// from both ends of each of several, with no branch on where they meet, avoids both.
static uint32_t finishWalks(InstructionRange *walks, size_t active, Histogram *histogram) {
  uint32_t instructions = 0;
  while (active > 0) {
    size_t kept = 0;
    for (size_t index = 0; index < active; ++index) {
      const InstructionRange walk = walks[index];
      const unsigned firstCode = histogramCode(walk.first), lastCode = histogramCode(walk.last);
      const bool areTwo = walk.first != walk.last;
      const uint32_t countsFirst = isCounted(walk.first, firstCode);
      const uint32_t countsLast = areTwo & isCounted(walk.last, lastCode);
      histogram->byCode[firstCode] += countsFirst;
      histogram->byCode[lastCode] += countsLast;
      instructions += countsFirst + countsLast;
      // Past a block's ends these are no instructions, but then the walk is dropped unread.
      const InstructionRange rest = prefetched(withoutEnds(walk));
      walks[kept] = rest;
      kept += areTwo & (rest.first != walk.last);
    }
    active = kept;
  }
  return instructions;
}

// The cost is in waiting for memory, not in counting: a function is a linked list of linked lists.
static const Sizes *countFunction(const IrFunction *function, BlockTrail *trail,
                                  Histogram *histogram, Trace *trace) {
  InstructionRange walks[BlocksAtOnce];
  size_t started = 0;
  uint32_t blocks = 0, instructions = 0;
  for (const void *block = entryBlockOf(function); block; block = nextBlock(block)) {
    followTrail(trail, block, blocks++);
    walks[started] = prefetched(instructionsOf(block));
    started += walks[started].first != NULL;
    if (started == BlocksAtOnce) {
      instructions += finishWalks(walks, started, histogram);
      started = 0;
    }
  }
  instructions += finishWalks(walks, started, histogram);
  return histogramTake(histogram, blocks, instructions, trace, opcodeName);
}
