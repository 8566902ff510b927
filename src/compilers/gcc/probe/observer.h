// Follows one compile, and gives each change to the innermost pass that was running.
//
// GCC's passes do not say whether they changed anything, so a pass's unit is always recounted.
#pragma once

#include "inlining.h"
#include "native/probe/phase_file.h"
#include "native/probe/skip.h"
#include "size_cache.h"

namespace passdelta {

class Observer {
public:
  Observer()
      : gimple("GIMPLE statements", nullptr), cache(gimple), verifies(isSwitchedOn("verify")),
        watchesInliner(isSwitchedOn("inlining")) {}

  // A pass has ended when GCC turns to the one after it, or to its first sub-pass. Any other pass
  // runs inside it.
  void reachGate(const opt_pass *pass) {
    const bool endsPass = !stack.empty() &&
                          stack.back().declaration == declarationFor(*stack.back().pass) &&
                          (stack.back().pass->next == pass || stack.back().pass->sub == pass);
    if (endsPass || cleaningUp) {
      const uint64_t entered = suspend();
      if (endsPass)
        endInnermost(entered);
      resume(entered);
    }
    // Between lists GCC does work of its own.
    if (ListEnd::is(pass))
      forgetWhatIsFresh();
  }

  bool skips(const opt_pass *pass) {
    const KnownPass *known = pipeline.find(pass);
    const tree declaration = declarationFor(*pass);
    const std::string_view symbol = declaration ? symbolOf(declaration) : "";
    // Later passes need what such a pass provides.
    return known && pass->properties_provided == 0 &&
           isSkipped({known->name.data(), known->name.size()}, {symbol.data(), symbol.size()});
  }

  void beginPass(const opt_pass *pass) {
    KnownPass *known = pipeline.find(pass);
    if (!known)
      return;
    const uint64_t entered = suspend();
    begin(pass, *known, known->stage, declarationFor(*pass));
    if (watchesInliner && known->stage == Stage::Ipa && known->name == "inline")
      inliner.emplace();
    if (watchesInliner && known->name == "einline")
      earlyInliner.emplace();
    resume(entered);
  }

  // The parts of an IPA pass that GCC announces by no event: its analysis of all functions, and the
  // editing of one.
  void beginHook(const opt_pass *pass, Stage stage, tree declaration) {
    const uint64_t entered = suspend();
    begin(pass, *pipeline.find(pass), stage, declaration);
    resume(entered);
  }

  void endHook() {
    const uint64_t entered = suspend();
    if (stack.back().stage == Stage::IpaTransforms) {
      cleaningUp = stack.back();
      stack.pop_back();
    } else {
      endInnermost(entered);
    }
    resume(entered);
  }

  // A pass that discards its function is followed by no other.
  void endFunction() {
    const uint64_t entered = suspend();
    if (!stack.empty() && stack.back().stage >= Stage::Gimple)
      endInnermost(entered);
    resume(entered);
  }

  void finish() {
    const uint64_t entered = suspend();
    while (!stack.empty())
      endInnermost(entered);
    if (!seen_error()) {
      catchUp(nullptr, lastStage);
      if (!isPreLink() || flag_fat_lto_objects)
        cache.dropUnexpanded();
      gimple.endUnattributed(lastStage);
    }
    resume(entered);
    enterPhase(!generatesCode);
    reportPhase('o', phaseTime[0]);
    reportPhase('e', phaseTime[1]);
    if (rtl)
      rtl->writer.moduleEnd(probeTime[1]);
    gimple.writer.moduleEnd(probeTime[0]);
  }

  void stopRecording(int error) {
    fileFail(&gimple.file.file, error);
    if (rtl)
      fileFail(&rtl->file.file, error);
  }

private:
  struct Frame {
    const opt_pass *pass;
    KnownPass *known;
    Stage stage;
    // Both null for a pass over the whole module.
    tree declaration;
    SizeCache::Tracked *function;
    PassRun run;
    uint64_t ownTime = 0;
  };

  static tree declarationFor(const opt_pass &pass) {
    return pass.type == GIMPLE_PASS || pass.type == RTL_PASS ? current_function_decl : nullptr;
  }

  // `expand` is timed with the GIMPLE that it reads, whose size explains a crash in it.
  static bool isRtl(Stage stage) { return stage > Stage::Expansion; }
  ModuleTrace &traceOf(Stage stage) { return isRtl(stage) ? rtlTrace() : gimple; }

  ModuleTrace &rtlTrace() { return rtl ? *rtl : rtl.emplace("RTL insns", "RTL"); }

  Frame *running() { return !stack.empty() ? &stack.back() : cleaningUp ? &*cleaningUp : nullptr; }

  uint64_t suspend() {
    const uint64_t now = nanosecondsNow();
    if (Frame *frame = running()) {
      frame->ownTime += now - resumedAt;
      traceOf(frame->stage).writer.noPassRunning();
    }
    if (std::optional<Frame> transform = std::exchange(cleaningUp, std::nullopt))
      end(*transform, now);
    return now;
  }

  void resume(uint64_t entered) {
    resumedAt = nanosecondsNow();
    probeTime[isRtl(lastStage)] += resumedAt - entered;
    if (const Frame *frame = running())
      traceOf(frame->stage).writer.passRunning(frame->run, resumedAt - frame->ownTime);
  }

  void enterPhase(bool isCodeGeneration) {
    if (isCodeGeneration == generatesCode)
      return;
    const uint64_t cpu = threadCpuTime();
    phaseTime[std::exchange(generatesCode, isCodeGeneration)] +=
        cpu - std::exchange(phaseStart, cpu);
  }

  void forgetWhatIsFresh() {
    freshFunction = nullptr;
    isModuleFresh = false;
  }

  void begin(const opt_pass *pass, KnownPass &known, Stage stage, tree declaration) {
    cgraph_node *node = declaration ? cgraph_node::get(declaration) : nullptr;
    SizeCache::Tracked *function = node && !isRtl(stage) ? &cache.track(node) : nullptr;
    FunctionId id = FunctionId::None;
    if (isRtl(stage)) {
      id = rtlSymbol().id;
    } else {
      const bool isFresh = declaration ? !function || function == freshFunction : isModuleFresh;
      if (stage != Stage::Lowering && !isFresh)
        catchUp(function, stage);
      if (function)
        id = cache.idOf(*function);
      if (function && stage == Stage::Expansion)
        function->state = SizeCache::State::Expanded;
    }
    forgetWhatIsFresh();
    enterPhase(stage >= Stage::Expansion);
    lastStage = stage;
    stack.push_back(
        {pass, &known, stage, declaration, function, traceOf(stage).run(known, stage, id)});
  }

  // Counts a function, or else the module, before a pass that must not be blamed for the past.
  void catchUp(SizeCache::Tracked *function, Stage stage) {
    if (!function) {
      cache.invalidateAll();
    } else if (function->state == SizeCache::State::Promised) {
      return countMadeClone(*function);
    } else if (function->state == SizeCache::State::Unread && !flag_wpa) {
      function->state = SizeCache::State::Counted;
      cache.invalidate(*function);
      cache.admitArrivals();
    } else {
      cache.invalidate(*function);
    }
    if (stack.empty() || isRtl(stack.back().stage)) {
      cache.admitArrivals();
      cache.commit(nullptr);
      return gimple.endUnattributed(stage);
    }
    Frame &outer = stack.back();
    cache.commit(outer.known);
    if (gimple.writer.hasPendingEvents())
      gimple.writer.passEnd(outer.run, std::exchange(outer.ownTime, 0), nanosecondsNow());
  }

  // Making the body changes its parameters and drops dead blocks, as the clone's maker planned.
  void countMadeClone(SizeCache::Tracked &clone) {
    clone.state = SizeCache::State::Counted;
    cache.invalidate(clone);
    cache.commit(clone.maker);
    if (clone.maker && gimple.writer.hasPendingEvents())
      gimple.endUntimed(gimple.run(*clone.maker, Stage::IpaTransforms, cache.idOf(clone)));
    gimple.endUnattributed(Stage::IpaTransforms);
  }

  void endInnermost(uint64_t now) {
    const Frame frame = stack.back();
    stack.pop_back();
    end(frame, now);
  }

  void end(const Frame &frame, uint64_t now) {
    if (isRtl(frame.stage))
      countRtl(frame);
    else if (frame.stage != Stage::Lowering)
      countGimple(frame);
    traceOf(frame.stage).writer.passEnd(frame.run, frame.ownTime, now);
    if (frame.stage == Stage::Expansion && countRtl(frame))
      rtlTrace().endInput();
  }

  void countGimple(const Frame &frame) {
    if (frame.function)
      cache.invalidate(*frame.function);
    if (frame.declaration)
      cache.findNewFunctions();
    else
      cache.invalidateAll();
    cache.commit(frame.known);
    // An outer pass may have made changes that are not counted yet.
    if (verifies && stack.empty()) {
      cache.verify();
      cache.commit(frame.known);
    }
    freshFunction = frame.function;
    isModuleFresh = !frame.declaration;
    if (inliner && frame.stage == Stage::Ipa) {
      inliner->write(gimple);
      inliner.reset();
    }
    if (earlyInliner) {
      earlyInliner->write(gimple, frame.run.function);
      earlyInliner.reset();
    }
  }

  // Only one function is RTL at a time. When that is freed, it keeps its last size.
  bool countRtl(const Frame &frame) {
    if (!cfun || cfun->decl != frame.declaration || !(cfun->curr_properties & PROP_rtl))
      return false;
    rtlTrace().resize(rtlSymbol(), rtlCounter.count(rtlTrace().writer));
    if (rtlTrace().countsStack) {
      const auto slots = static_cast<uint64_t>(constant_lower_bound(get_frame_size()));
      rtlTrace().resizeStack(rtlSymbol(), {slots, {}});
    }
    return true;
  }

  Symbol &rtlSymbol() {
    const int uid = static_cast<int>(DECL_UID(current_function_decl));
    if (std::exchange(rtlUid, uid) != uid)
      currentRtl = &rtlTrace().symbol(symbolOf(current_function_decl));
    return *currentRtl;
  }

  Pipeline pipeline;
  ModuleTrace gimple;
  std::optional<ModuleTrace> rtl;
  SizeCache cache;
  RtlCounter rtlCounter;
  Symbol *currentRtl = nullptr;
  int rtlUid = -1;
  const bool verifies;
  const bool watchesInliner;
  std::optional<InlinerWatch> inliner;
  std::optional<EarlyInlinerWatch> earlyInliner;
  std::vector<Frame> stack;
  // A transform that has returned. GCC cleans up after it, so it is counted at the next event.
  std::optional<Frame> cleaningUp;
  // What was counted with nothing run since.
  const SizeCache::Tracked *freshFunction = nullptr;
  bool isModuleFresh = false;
  Stage lastStage = Stage::Input;
  uint64_t resumedAt = 0;
  // For GIMPLE and for RTL.
  std::array<uint64_t, 2> probeTime{}, phaseTime{};
  bool generatesCode = false;
  uint64_t phaseStart = threadCpuTime();
};

} // namespace passdelta
