// One of the two traces of a compile, with the size that it last gave each symbol.
//
// Functions reach GCC's optimizer one by one, so each arrives in an `(input)` pass of its own.
// pass_manager/engine/trace/late_inputs.rs gathers these into the first.
#pragma once

#include "pipeline.h"

namespace passdelta {

struct Symbol {
  FunctionId id = FunctionId::None;
  Counts counts;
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
    if (counts == Counts{})
      writer.deleted(symbol.id);
    else
      writer.snapshot(symbol.id, counts);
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

  Trace file{};
  TraceWriter writer{file};

private:
  TextId stageId(Stage stage) const { return stageIds[static_cast<size_t>(stage)]; }

  std::array<TextId, StageNames.size()> stageIds{};
  std::unordered_map<std::string, Symbol> symbols;
};

} // namespace passdelta
