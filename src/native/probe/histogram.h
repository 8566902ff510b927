// Sorts one function's instructions by the compiler's own codes. C and C++.
#pragma once

#include "trace.h"

enum { MaxCodes = 128 };

typedef struct Histogram {
  uint32_t byCode[MaxCodes];
  // The codes that the trace has an opcode for, each in place of a count.
  OpcodeCount defined[MaxCodes];
  size_t definedCount;
  OpcodeCount present[MaxCodes];
  Sizes sizes;
} Histogram;

// Empties the histogram, to which `instructions` were added. The result lasts until the next call.
static inline const Sizes *histogramTake(Histogram *histogram, uint32_t blocks,
                                         uint32_t instructions, Trace *trace,
                                         Text (*nameOf)(unsigned code)) {
  Sizes *sizes = &histogram->sizes;
  sizes->blocks = blocks;
  sizes->instructions = instructions;
  // Which opcodes a function has cannot be predicted, so this loop does not branch on them.
  size_t present = 0;
  for (size_t index = 0; index < histogram->definedCount; ++index) {
    const OpcodeCount defined = histogram->defined[index];
    const OpcodeCount found = {defined.opcode, histogram->byCode[defined.count]};
    histogram->byCode[defined.count] = 0;
    histogram->present[present] = found;
    present += found.count != 0;
    instructions -= found.count;
  }
  for (uint32_t code = 0; instructions > 0 && code < MaxCodes; ++code)
    if (histogram->byCode[code] > 0) {
      const OpcodeCount defined = {opcodeId(trace, nameOf(code)), code};
      const OpcodeCount found = {defined.opcode, histogram->byCode[code]};
      histogram->byCode[code] = 0;
      histogram->defined[histogram->definedCount++] = defined;
      histogram->present[present++] = found;
      instructions -= found.count;
    }
  sizes->opcodes.items = histogram->present;
  sizes->opcodes.size = present;
  return sizes;
}
