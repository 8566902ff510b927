// Follows one pipeline run, and gives each change to the innermost pass that was running.
#pragma once

#include "captures.h"
#include "excerpt.h"

namespace passdelta {

class Observer {
public:
  Observer(const llvm::Module &module, const Settings &settings, const PipelineShape &shape,
           const Stage &marked, Excerpt &excerpt)
      : module(module), trace(settings), cache(module, trace), marked(marked), excerpt(excerpt),
        verifies(settings.isOn("verify")),
        mergesLoopPasses(!verifies && !settings.isOn("no-merge")) {
    const uint64_t entered = clock.now();
    const std::string &name = shape.moduleName(module);
    trace.fact("name", name);
    trace.fact("unit", "LLVM IR instructions");
    if (const char *phase = shape.ltoFact())
      trace.fact("lto", phase);
    if (verifies)
      trace.fact("capture", "verify");
    captures = Captures::create(module, settings, trace, cache);
    for (size_t index = 0; index < stageIds.size(); ++index)
      stageIds[index] = trace.text(shape.stageName(static_cast<Stage>(index)));
    stage = shape.firstStage();
    excerpt.moduleStarts(name, shape.ltoFact());
    cache.invalidateAll();
    cache.commit();
    endUntimed("(input)", stageId(Stage::Input), FunctionId::None, entered);
    if (captures)
      captures->pipelinePauses();
    resume(entered);
  }

  Observer(const Observer &) = delete;
  Observer &operator=(const Observer &) = delete;

  // Touches no IR: the module may be gone.
  ~Observer() {
    if (captures)
      captures->writeClosingCounters();
    trace.moduleEnd(probeTime);
  }

  bool isBetweenPipelines() const { return stack.empty(); }
  bool observes(const llvm::Module *other) const { return other == &module; }

  void beforePass(llvm::StringRef name, const llvm::Any &ir) {
    if (!trace.isRecording())
      return;
    const uint64_t entered = suspend();
    const KnownPass pass = know(name);
    Frame &frame = stack.emplace_back(name, pass.traits, ir, cache);
    if (stack.size() > 1) {
      Frame &outer = stack[stack.size() - 2];
      frame.isNested = outer.isNested || !outer.traits.isContainer;
      cutOuterPass(outer, frame.unit, entered);
    }
    if (pass.traits.isInlinerPipeline && stage == Stage::ModuleSimplification)
      stage = Stage::InlinerPipeline;
    frame.run = {pass.id, stageId(stage), frame.unit.id(cache)};
    if (pass.traits.isLoopAdaptor)
      walkedInLoops = 0;
    if (captures)
      captures->passStarts(pass.traits);
    resume(entered);
  }

  // `ir` is null if the pass destroyed its unit.
  void afterPass(const llvm::Any *ir, const llvm::PreservedAnalyses &preserved) {
    if (stack.empty())
      return;
    const uint64_t entered = suspend();
    Frame &frame = stack.back();
    const PassTraits &traits = frame.traits;
    if (captures) {
      const uint64_t inRemarks = captures->passStops(traits);
      frame.ownTime -= std::min(frame.ownTime, inRemarks);
      probeTime += inRemarks;
    }
    if (!trace.isRecording())
      return stack.pop_back();
    if (traits.isContainer)
      endContainer(frame, entered);
    else if (traits.isMarker)
      stage = marked;
    else
      endPass(frame, ir, !ir || !preserved.areAllPreserved(), entered);
    stack.pop_back();
    if (captures && stack.empty())
      captures->pipelinePauses();
    resume(entered);
  }

private:
  // Recounting a function after each loop pass is quadratic in its loops. Past this many
  // instructions in one run over them, the rest of that run is measured as one.
  static constexpr uint64_t LoopBudget = 8000000;

  struct KnownPass {
    PassId id;
    PassTraits traits;
  };

  struct Frame {
    Frame(llvm::StringRef name, const PassTraits &traits, const llvm::Any &ir, SizeCache &cache)
        : name(name), traits(traits), unit(ir, cache) {}

    llvm::StringRef name;
    PassTraits traits;
    IrUnit unit;
    PassRun run{{}, {}, FunctionId::None};
    // It runs inside a pass that may have made changes which are not counted yet.
    bool isNested = false;
    bool ranOthers = false;
    uint64_t ownTime = 0;
  };

  TextId stageId(Stage which) const { return stageIds[static_cast<size_t>(which)]; }

  // Pass names are static strings, so their addresses identify them.
  const KnownPass &know(llvm::StringRef name) {
    const std::pair key(name.data(), name.size());
    auto known = passes.find(key);
    if (known == passes.end())
      known = passes.try_emplace(key, KnownPass{trace.pass(view(name)), PassTraits(name)}).first;
    return known->second;
  }

  uint64_t suspend() {
    const uint64_t now = clock.now();
    if (!stack.empty())
      stack.back().ownTime += now - resumedAt;
    return now;
  }

  void resume(uint64_t entered) {
    resumedAt = clock.now();
    probeTime += resumedAt - entered;
    if (stack.empty())
      trace.noPassRunning();
    else
      trace.passRunning(stack.back().run, resumedAt - stack.back().ownTime);
  }

  void endRun(Frame &frame, uint64_t now) {
    // Merged loop passes leave their changes uncounted until the last of them.
    if (captures && !hasMergedLoopPasses) {
      captures->runEnds(frame.traits, frame.unit);
      if (verifies && !frame.isNested)
        captures->verify();
    }
    excerpt.passEnds(trace.nextPassNumber(), module, frame.name);
    trace.passEnd(frame.run, std::exchange(frame.ownTime, 0), now);
  }

  void endUntimed(std::string_view name, TextId runStage, FunctionId function, uint64_t now) {
    if (captures)
      captures->update();
    excerpt.passEnds(trace.nextPassNumber(), module, {});
    trace.passEnd({trace.pass(name), runStage, function}, TraceWriter::NotTimed, now);
  }

  // Gives the outer pass what it has changed so far in the IR that the inner one will run on.
  void cutOuterPass(Frame &outer, const IrUnit &inner, uint64_t now) {
    if (hasMergedLoopPasses)
      return;
    outer.ranOthers = true;
    if (!outer.traits.isContainer)
      inner.invalidate(Reach::Nothing, cache);
    cache.commit();
    if (trace.hasPendingEvents())
      endRun(outer, now);
  }

  void endPass(Frame &frame, const llvm::Any *ir, bool reportsChange, uint64_t now) {
    const PassTraits &traits = frame.traits;
    const bool isLoopPass = frame.unit.kind == IrUnit::Kind::Loop;
    if (isLoopPass && reportsChange && mergesLoopPasses && walkedInLoops > LoopBudget)
      hasMergedLoopPasses = true;
    if (hasMergedLoopPasses)
      return endRun(frame, now);

    // Captures look at more than sizes.
    const bool matters = captures || !traits.keepsSizes;
    if ((reportsChange && matters) || traits.misreports || frame.ranOthers) {
      if (const Scc *scc = ir && frame.unit.kind == IrUnit::Kind::Scc ? unitAs<Scc>(*ir) : nullptr)
        frame.unit.add(*scc, cache);
      frame.unit.invalidate(reachOf(traits), cache);
    }
    const uint64_t walked = commitAndVerify(frame);
    if (isLoopPass)
      walkedInLoops += walked;
    endRun(frame, now);
  }

  // Splitting one of Swift's coroutines rewrites the functions that prepare to call it.
  Reach reachOf(const PassTraits &traits) const {
    const bool preparesCoroutines =
        traits.reach == Reach::NewFunctions && (module.getFunction("llvm.coro.prepare.retcon") ||
                                                module.getFunction("llvm.coro.prepare.async"));
    return preparesCoroutines ? Reach::Anything : traits.reach;
  }

  // A container is a pass run only if it changed something itself.
  void endContainer(Frame &frame, uint64_t now) {
    if (hasMergedLoopPasses && !frame.traits.isLoopAdaptor)
      return;
    if (std::exchange(hasMergedLoopPasses, false)) {
      frame.unit.invalidate(Reach::Nothing, cache);
      cache.commit();
      return endUntimed("(merged loop passes)", frame.run.stage, frame.run.function, now);
    }
    if (frame.unit.kind == IrUnit::Kind::Module)
      cache.findNewFunctions();
    commitAndVerify(frame);
    if (trace.hasPendingEvents())
      endRun(frame, now);
    if (frame.traits.isInlinerPipeline && stage == Stage::InlinerPipeline)
      stage = HasOptimizerEarly ? Stage::ModuleSimplification : Stage::ModuleOptimization;
  }

  uint64_t commitAndVerify(const Frame &frame) {
    const uint64_t walked = cache.commit();
    if (verifies && !frame.isNested) {
      cache.verify();
      cache.commit();
    }
    return walked;
  }

  // What every pass touches is held inline: each pointer followed costs a cache miss.
  const llvm::Module &module;
  TraceWriter trace;
  SizeCache cache;
  std::unique_ptr<Captures> captures;
  // Set by the last marker.
  const Stage &marked;
  Excerpt &excerpt;
  const bool verifies;
  const bool mergesLoopPasses;
  bool hasMergedLoopPasses = false;
  Stage stage = Stage::Input;
  std::array<TextId, StageNames.size()> stageIds{};
  QuickClock clock;
  uint64_t resumedAt = 0;
  uint64_t probeTime = 0;
  uint64_t walkedInLoops = 0;
  llvm::SmallVector<Frame, 12> stack;
  llvm::SmallDenseMap<std::pair<const char *, size_t>, KnownPass, 256> passes;
};

} // namespace passdelta
