// Sorts one function's instructions by the compiler's own codes, of which there are `Codes`.
#pragma once

#include "trace_writer.h"

#include <array>

namespace passdelta {

template <size_t Codes> class Histogram {
public:
  void add(size_t code, uint32_t count = 1) { byCode[code] += count; }

  // Empties the histogram, to which `instructions` were added. The result lasts until the next
  // call.
  template <typename NameOf>
  const Counts &take(uint32_t blocks, uint32_t instructions, TraceWriter &trace, NameOf name) {
    counts.blocks = blocks;
    counts.instructions = instructions;
    // Which opcodes a function has cannot be predicted, so this loop does not branch on them.
    counts.opcodes.resize(defined.size());
    size_t present = 0;
    for (const auto &[id, code] : defined) {
      const uint32_t count = std::exchange(byCode[code], 0);
      counts.opcodes[present] = {id, count};
      present += count != 0;
      instructions -= count;
    }
    counts.opcodes.resize(present);
    for (uint32_t code = 0; instructions > 0; ++code)
      if (const uint32_t count = std::exchange(byCode[code], 0)) {
        defined.emplace_back(trace.opcode(name(code)), code);
        counts.opcodes.emplace_back(defined.back().first, count);
        instructions -= count;
      }
    return counts;
  }

private:
  std::array<uint32_t, Codes> byCode{};
  // The codes that the trace has an opcode for.
  std::vector<std::pair<OpcodeId, uint32_t>> defined;
  Counts counts;
};

} // namespace passdelta
