// Writes one module's events in the format that pass_manager/engine/trace/mod.rs describes.
// passdelta adds what it knows about the command.
#pragma once

#include "line.h"
#include "meters.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace passdelta {

enum class FunctionId : uint32_t { None = UINT32_MAX };
enum class PassId : uint32_t {};
enum class OpcodeId : uint32_t {};
enum class TextId : uint32_t {};

struct Counts {
  uint32_t blocks = 0;
  uint32_t instructions = 0;
  // In an order that is the same from count to count, and without zeros.
  std::vector<std::pair<OpcodeId, uint32_t>> opcodes;

  bool operator==(const Counts &other) const {
    return blocks == other.blocks && instructions == other.instructions && opcodes == other.opcodes;
  }
  bool operator!=(const Counts &other) const { return !(*this == other); }
};

struct PassRun {
  PassId pass;
  TextId stage;
  FunctionId function;
};

class TraceWriter {
public:
  static constexpr uint64_t NotTimed = UINT64_MAX;

  // A producer that only hears of changed sizes has no opcodes or times.
  explicit TraceWriter(const Settings &settings, bool hasOnlySizes = false) : file(settings) {
    textLine("passdelta-trace", "1");
    if (!hasOnlySizes) {
      fact("capture", "opcodes");
      fact("capture", "times");
    }
    if (memory.works())
      fact("capture", "memory");
  }

  bool isRecording() const { return file.isRecording(); }

  // Whether a snapshot, deletion or counter is waiting for its pass.
  bool hasPendingEvents() const { return pending; }

  // The number that the next pass will have.
  uint64_t nextPassNumber() const { return endedPasses; }

  // Facts come before everything else.
  void fact(std::string_view key, std::string_view text) {
    textLine(std::string("h ").append(key), text);
  }

  // Each call defines a new id, so the caller remembers it.
  FunctionId defineFunction(std::string_view symbol) {
    textLine("F", symbol);
    return static_cast<FunctionId>(functions++);
  }

  PassId pass(std::string_view name) { return static_cast<PassId>(intern(passes, "P", name)); }
  OpcodeId opcode(std::string_view name) {
    return static_cast<OpcodeId>(intern(opcodes, "O", name));
  }
  TextId text(std::string_view text) { return static_cast<TextId>(intern(texts, "T", text)); }

  void snapshot(FunctionId function, const Counts &counts) {
    Line line(file, 's');
    line << index(function) << counts.blocks << counts.instructions;
    for (const auto &[opcode, count] : counts.opcodes)
      line << index(opcode) << count;
    pending = true;
  }

  void deleted(FunctionId function) {
    Line(file, 'd') << index(function);
    pending = true;
  }

  void counter(std::string_view name, FunctionId function,
               std::initializer_list<std::string_view> keys,
               std::initializer_list<int64_t> values) {
    std::vector<TextId> keyIds;
    keyIds.reserve(keys.size());
    const TextId nameId = text(name);
    for (const std::string_view key : keys)
      keyIds.push_back(text(key));
    Line line(file, 'c');
    line << index(nameId) << optional(function) << keyIds.size();
    for (const TextId key : keyIds)
      line << index(key);
    for (const int64_t value : values)
      line.addSigned(std::clamp(value, -MaxValue, MaxValue));
    pending = true;
  }

  // For `--verify`: a full recount differs from the cache.
  void mismatch(FunctionId function, const Counts &cached, const Counts &actual) {
    const bool isSameSize = cached.instructions == actual.instructions;
    if (isSameSize && cached.blocks != actual.blocks)
      counter("verify_mismatch", function, {"blocks"}, {cached.blocks, actual.blocks});
    else
      counter("verify_mismatch", function, {isSameSize ? "opcodes" : "instructions"},
              {cached.instructions, actual.instructions});
  }

  // Notes what is running, for the case that it never ends.
  void passRunning(const PassRun &run, uint64_t since) {
    file.setRunning({index(run.pass) + 1U, index(run.stage), optional(run.function), since});
  }

  void passEnd(const PassRun &run, uint64_t duration, uint64_t now) {
    if (std::exchange(stage, run.stage) != run.stage)
      Line(file, 'g') << index(run.stage);
    if (std::exchange(function, run.function) != run.function)
      Line(file, 'u') << optional(run.function);
    if (const uint64_t bytes = memory.sample(now, duration == NotTimed ? 0 : duration))
      Line(file, 'm') << bytes;
    Line line(file, 'p');
    line << index(run.pass);
    if (duration != NotTimed)
      line << duration;
    pending = false;
    ++endedPasses;
  }

  void noPassRunning() { file.setRunning({}); }

  void moduleEnd(uint64_t probeNanoseconds) {
    counter("probe_time", FunctionId::None, {}, {static_cast<int64_t>(probeNanoseconds)});
    file.append("e\n");
    file.finish();
  }

private:
  static constexpr int64_t MaxValue = 999999999999999999;

  using Table = std::unordered_map<std::string, uint32_t>;

  template <typename Id> static uint32_t index(Id id) { return static_cast<uint32_t>(id); }
  // Wraps `None` to 0.
  static uint32_t optional(FunctionId function) { return index(function) + 1U; }

  uint32_t intern(Table &table, const char *tag, std::string_view text) {
    const auto [entry, isNew] = table.try_emplace(std::string(text), table.size());
    if (isNew)
      textLine(tag, text);
    return entry->second;
  }

  void textLine(std::string line, std::string_view text) {
    line += ' ';
    for (const char byte : text) {
      if (byte == '\\' || byte == '\n' || byte == '\r')
        line += '\\';
      line += byte == '\n' ? 'n' : byte == '\r' ? 'r' : byte;
    }
    line += '\n';
    file.append(line);
  }

  Table passes, opcodes, texts;
  TraceFile file;
  MemoryGauge memory;
  uint32_t functions = 0;
  uint64_t endedPasses = 0;
  TextId stage = static_cast<TextId>(UINT32_MAX);
  FunctionId function = FunctionId::None;
  bool pending = false;
};

} // namespace passdelta
