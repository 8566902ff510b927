// The measurements that need LLVM's headers, and which functions they have to look at again.
#pragma once

#include "attributes.h"
#include "constants.h"
#include "inlining.h"
#include "machine.h"
#include "observer.h"
#include "variables.h"

using namespace passdelta;

struct Captures {
  // Writes facts.
  explicit Captures(SizeCache &cache) : module(*cache.module), trace(*cache.trace), cache(cache) {
    const auto wants = [&](const char *name) {
      if (isSwitchedOn(name))
        trace.fact("capture", name);
      hasAny |= isSwitchedOn(name);
      return isSwitchedOn(name);
    };
    if (wants("variables")) {
      if (Variables::existIn(module))
        variables = std::make_unique<Variables>(trace);
      else
        trace.fact("no-debug-variables", "yes");
    }
    if (wants("attributes"))
      attributes = std::make_unique<Attributes>(trace, calls);
    if (wants("inlining"))
      inlining = std::make_unique<Inlining>(module, trace, cache, calls);
    if (wants("constants"))
      constants = std::make_unique<Constants>();
  }

  bool hasAny = false;
  // A function that metadata referred to was deleted since the last update.
  bool hasDeletedFromMetadata = false;

  void passStarts(const PassTraits &traits) {
    if (inlining && traits.inliner != NoInliner)
      inlining->listen();
  }

  // Returns the nanoseconds that were spent here during the pass.
  uint64_t passStops(const PassTraits &traits) {
    return inlining && traits.inliner != NoInliner ? inlining->stopListening() : 0;
  }

  // Comes after the cache has counted what the pass changed.
  void runEnds(const PassTraits &traits, const Frame &unit) {
    if (variables && traits.dropsVariablesSilently)
      forEachIn(unit, [&](Tracked &known) { APPEND(cache.recounts, &known); });
    update(traits.inliner != NoInliner, traits.promotesCalls);
    // Many passes add attributes and report no change. Checking needs no walk over instructions.
    if (attributes && unit.kind != LoopUnit && !traits.isContainer)
      forEachIn(unit, [&](Tracked &known) { attributes->update(known, false); });
    if (inlining && traits.inliner != NoInliner) {
      inlining->write();
      if (traits.inliner != InlinesByProfile)
        forEachIn(unit, [&](Tracked &known) {
          inlining->refusals.look(known, traits.inliner == InlinesOnlyAlways);
        });
      inlining->refusals.forgetReasons();
    }
  }

  // Looks at the functions that the cache has recounted.
  void update(bool isAfterInliner = false, bool hasPromotedCalls = false) {
    // Records that named a deleted function have lost their location, wherever they are.
    if (std::exchange(hasDeletedFromMetadata, false) && variables)
      forEachFunction([&](Tracked &known) { updateVariables(known); });
    hasChangedSincePause |= cache.recounts.size > 0;
    for (const Tracked *known : range(cache.recounts)) {
      if (!known->function || known->function->getParent() != &module)
        continue;
      if (attributes || inlining)
        scanCalls(*known, isAfterInliner, hasPromotedCalls);
      if (attributes)
        attributes->update(*known, isAfterInliner);
      if (variables)
        updateVariables(*known);
    }
  }

  void verify() {
    if (variables || attributes)
      forEachFunction([&](const Tracked &known) {
        if (variables && known.symbol)
          variables->verify(functionId(known), *known.function);
        if (attributes)
          attributes->verify(known);
      });
  }

  void pipelinePauses() {
    if (!std::exchange(hasChangedSincePause, false))
      return;
    if (variables)
      forEachFunction([&](const Tracked &known) {
        if (known.symbol)
          variables->noteKept(functionId(known), *known.function);
      });
    if (constants)
      constants->recount(module, trace.nextPassNumber() == 1);
    if (inlining)
      inlining->refusals.readProfile();
  }

  // Touches no IR.
  void writeClosingCounters() {
    if (variables)
      variables->writeKept();
    if (constants)
      constants->write(trace);
    if (inlining)
      inlining->refusals.write(trace);
  }

private:
  static llvm::iterator_range<Tracked **> range(const TrackedList &list) {
    return {list.items, list.items + list.size};
  }

  template <typename Visit> void forEachFunction(Visit visit) {
    for (const llvm::Function &function : module)
      if (Tracked *known = findTracked(&cache, &function))
        visit(*known);
  }

  template <typename Visit> void forEachIn(const Frame &unit, Visit visit) {
    if (unit.kind == ModuleUnit)
      return forEachFunction(visit);
    for (Tracked *known : range(unit.functions))
      if (known->function)
        visit(*known);
  }

  void updateVariables(const Tracked &known) {
    if (known.symbol)
      variables->update(functionId(known), *known.function);
  }

  void scanCalls(const Tracked &known, bool isAfterInliner, bool hasPromotedCalls) {
    const CallSites::Resolved resolved(calls.of(known));
    calls.scan(known, [&](CallSites::Site &site) {
      site.wasIndirect |= hasPromotedCalls || (!isAfterInliner && resolved.includes(site));
      // A pass that emits a library call also gives the declaration its attributes.
      if (attributes && site.callee && site.callee->isDeclaration())
        if (const Tracked *callee = findTracked(&cache, site.callee))
          attributes->update(*callee, false);
    });
  }

  const llvm::Module &module;
  TraceWriter trace;
  SizeCache &cache;
  bool hasChangedSincePause = false;
  CallSites calls;
  std::unique_ptr<Variables> variables;
  std::unique_ptr<Attributes> attributes;
  std::unique_ptr<Inlining> inlining;
  std::unique_ptr<Constants> constants;
};

static Captures *capturesCreate(SizeCache *cache, PipelineShape shape) {
  followIntoBackEnd(*cache->module, shape);
  auto captures = std::make_unique<Captures>(*cache);
  if (!captures->hasAny)
    return nullptr;
  cache->context = captures.get();
  cache->onDeleted = [](void *own, const IrFunction *function) {
    static_cast<Captures *>(own)->hasDeletedFromMetadata |= function->isUsedByMetadata();
  };
  return captures.release();
}

static void capturesPassStarts(Captures *captures, const Frame *frame) {
  captures->passStarts(frame->pass->traits);
}

static uint64_t capturesPassStops(Captures *captures, const Frame *frame) {
  return captures->passStops(frame->pass->traits);
}

static void capturesUpdate(Captures *captures, const Frame *frame, bool verifies) {
  frame ? captures->runEnds(frame->pass->traits, *frame) : captures->update();
  if (verifies)
    captures->verify();
}

static void capturesPause(Captures *captures) { captures->pipelinePauses(); }

static void capturesFinish(Captures *captures) {
  std::unique_ptr<Captures>(captures)->writeClosingCounters();
}
