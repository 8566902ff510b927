// trace.h for C++, with a type for each kind of id.
#pragma once

#include "histogram.h"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace passdelta {

enum class FunctionId : uint32_t { None = NO_FUNCTION };
enum class PassId : uint32_t {};
enum class TextId : uint32_t {};

inline Text asText(std::string_view text) { return {text.data(), text.size()}; }

// Sizes that own their opcodes.
struct Counts {
  uint32_t blocks = 0;
  uint32_t instructions = 0;
  std::vector<OpcodeCount> opcodes;

  const Counts &assign(const Sizes &sizes) {
    blocks = sizes.blocks;
    instructions = sizes.instructions;
    opcodes.assign(sizes.opcodes.items, sizes.opcodes.items + sizes.opcodes.size);
    return *this;
  }

  Sizes sizes() const {
    return {blocks, instructions, {const_cast<OpcodeCount *>(opcodes.data()), opcodes.size(), 0}};
  }

  bool operator==(const Counts &other) const {
    const Sizes own = sizes(), others = other.sizes();
    return isSameSizes(&own, &others);
  }
  bool operator!=(const Counts &other) const { return !(*this == other); }
};

struct PassRun {
  PassId pass;
  TextId stage;
  FunctionId function;
};

// Writes to a trace that someone else opens.
class TraceWriter {
public:
  explicit TraceWriter(Trace &trace) : trace(trace) {}

  bool hasPendingEvents() const { return trace.hasPendingEvents; }
  uint64_t nextPassNumber() const { return trace.endedPasses; }

  void fact(const char *key, std::string_view text) { traceFact(&trace, key, asText(text)); }

  FunctionId defineFunction(std::string_view symbol) {
    return FunctionId{traceFunction(&trace, asText(symbol))};
  }
  PassId pass(std::string_view name) { return PassId{passId(&trace, asText(name))}; }
  TextId text(std::string_view text) { return TextId{textId(&trace, asText(text))}; }

  void snapshot(FunctionId function, const Counts &counts) {
    const Sizes sizes = counts.sizes();
    traceSnapshot(&trace, index(function), &sizes);
  }

  void deleted(FunctionId function) { traceDeleted(&trace, index(function)); }

  void counter(std::string_view name, FunctionId function,
               std::initializer_list<std::string_view> keys,
               std::initializer_list<int64_t> values) {
    const TextId nameId = text(name);
    std::vector<uint32_t> ids;
    ids.reserve(keys.size());
    for (const std::string_view key : keys)
      ids.push_back(index(text(key)));
    traceCounter(&trace, index(nameId), index(function), ids.data(), ids.size(), values.begin(),
                 values.size());
  }

  void mismatch(FunctionId function, const Counts &cached, const Counts &actual) {
    const Sizes before = cached.sizes(), now = actual.sizes();
    traceMismatch(&trace, index(function), &before, &now);
  }

  void passRunning(const PassRun &run, uint64_t since) {
    const Run ids = plain(run);
    traceRunning(&trace, &ids, since);
  }

  void noPassRunning() { traceRunning(&trace, nullptr, 0); }

  void passEnd(const PassRun &run, uint64_t duration, uint64_t now) {
    const Run ids = plain(run);
    tracePassEnd(&trace, &ids, duration, now);
  }

  void moduleEnd(uint64_t probeNanoseconds) { traceClose(&trace, probeNanoseconds); }

  Trace &trace;

private:
  template <typename Id> static uint32_t index(Id id) { return static_cast<uint32_t>(id); }
  static Run plain(const PassRun &run) {
    return {index(run.pass), index(run.stage), index(run.function)};
  }
};

} // namespace passdelta
