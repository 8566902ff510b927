// One of the two traces of a compile, with the size that it last gave each symbol.
//
// Functions reach GCC's optimizer one by one, so each arrives in an `(input)` pass of its own.
// pass_manager/engine/trace/late_inputs.rs gathers these into the first.
#pragma once

#include "pipeline.h"
#include "stack.h"

namespace passdelta {

struct Symbol {
  FunctionId id = FunctionId::None;
  Counts counts;
  StackObjects stack;
  bool hasArrived = false;
};

class ModuleTrace {
public:
  // `part` is null for the main trace.
  ModuleTrace(const char *unit, const char *part) {
    traceOpen(&file, false);
    // The files of a link are temporary ones, so passdelta names it.
    if (!in_lto_p)
      writer.fact("name", main_input_filename);
    writer.fact("unit", unit);
    if (part)
      writer.fact("part", part);
    if (isPreLink() || in_lto_p)
      writer.fact("lto", isPreLink() ? "pre-link" : "full");
    if (isSwitchedOn("verify"))
      writer.fact("capture", "verify");
    if (countsStack)
      writer.fact("capture", "stack");
    if (!part && isSwitchedOn("inlining"))
      writer.fact("capture", "inlining");
    const std::string phase = isPreLink() ? "Pre-link: " : in_lto_p ? "Full LTO: " : "";
    for (size_t index = 0; index < stageIds.size(); ++index)
      stageIds[index] = writer.text(phase + StageNames[index]);
    endInput();
  }

  Symbol &symbol(std::string_view name) {
    Symbol &symbol = symbols[std::string(name)];
    if (symbol.id == FunctionId::None)
      symbol.id = writer.defineFunction(name);
    return symbol;
  }

  // Writes the size if it is news.
  void resize(Symbol &symbol, const Counts &counts) {
    symbol.hasArrived = true;
    if (counts == symbol.counts)
      return;
    symbol.counts = counts;
    if (counts == Counts{}) {
      symbol.stack = {};
      writer.deleted(symbol.id);
    } else {
      writer.snapshot(symbol.id, counts);
    }
  }

  void resizeStack(Symbol &symbol, StackObjects stack) {
    if (stack.bytes != symbol.stack.bytes) {
      const std::string_view callee =
          stack.bytes > symbol.stack.bytes ? stack.grownSince(symbol.stack) : "";
      traceStack(&file, static_cast<uint32_t>(symbol.id), stack.bytes, asText(callee));
    }
    symbol.stack = std::move(stack);
  }

  PassRun run(KnownPass &pass, Stage stage, FunctionId function) {
    if (!pass.id)
      pass.id = writer.pass(pass.name);
    return {*pass.id, stageId(stage), function};
  }

  void endInput() { endUntimed({writer.pass("(input)"), stageId(Stage::Input), FunctionId::None}); }

  // Ends what GCC's own driver code changed between two passes, if it changed anything.
  void endUnattributed(Stage stage) {
    if (writer.hasPendingEvents())
      endUntimed({writer.pass("(unattributed)"), stageId(stage), FunctionId::None});
  }

  void endUntimed(const PassRun &run) { writer.passEnd(run, NOT_TIMED, nanosecondsNow()); }

  const bool countsStack = isSwitchedOn("stack");
  Trace file{};
  TraceWriter writer{file};

private:
  TextId stageId(Stage stage) const { return stageIds[static_cast<size_t>(stage)]; }

  std::array<TextId, StageNames.size()> stageIds{};
  std::unordered_map<std::string, Symbol> symbols;
};

} // namespace passdelta
