// The optional measurements, and which functions they have to look at again.
//
// They write only when the observer ends a run, so pass numbers do not depend on them.
#pragma once

#include "attributes.h"
#include "churn.h"
#include "constants.h"
#include "inlining.h"
#include "ir_unit.h"
#include "variables.h"

namespace passdelta {

class Captures {
public:
  // Null if none is asked for. Writes facts.
  static std::unique_ptr<Captures> create(const llvm::Module &module, const Settings &settings,
                                          TraceWriter &trace, SizeCache &cache) {
    auto captures = std::make_unique<Captures>(module, trace, cache);
    bool hasAny = false;
    const auto wants = [&](const char *name) {
      if (!settings.isOn(name))
        return false;
      trace.fact("capture", name);
      return hasAny = true;
    };
    if (wants("variables")) {
      if (Variables::existIn(module))
        captures->variables = std::make_unique<Variables>(trace);
      else
        trace.fact("no-debug-variables", "yes");
    }
    if (wants("attributes"))
      captures->attributes = std::make_unique<Attributes>(trace, captures->calls);
    if (wants("inlining"))
      captures->inlining = std::make_unique<Inlining>(module, trace, cache, captures->calls);
    if (wants("constants"))
      captures->constants = std::make_unique<Constants>();
    if (wants("churn"))
      captures->churn = std::make_unique<Churn>();
    if (!hasAny)
      return nullptr;
    cache.reportRecountsTo(&captures->changed);
    return captures;
  }

  Captures(const llvm::Module &module, TraceWriter &trace, SizeCache &cache)
      : module(module), trace(trace), cache(cache) {}

  void passStarts(const PassTraits &traits) {
    if (inlining && traits.inliner != Inliner::None)
      inlining->listen();
  }

  // Returns the nanoseconds that were spent here during the pass.
  uint64_t passStops(const PassTraits &traits) {
    return inlining && traits.inliner != Inliner::None ? inlining->stopListening() : 0;
  }

  // Comes after the cache has counted what the pass changed.
  void runEnds(const PassTraits &traits, const IrUnit &unit) {
    if (variables && traits.dropsVariablesSilently)
      forEachIn(unit, [&](SizeCache::Tracked &known) { changed.push_back(&known); });
    update(traits.inliner != Inliner::None, traits.promotesCalls);
    // Many passes add attributes and report no change. Checking needs no walk over instructions.
    if (attributes && unit.kind != IrUnit::Kind::Loop && !traits.isContainer)
      forEachIn(unit, [&](SizeCache::Tracked &known) { attributes->update(known, false); });
    if (inlining && traits.inliner != Inliner::None) {
      inlining->write();
      if (traits.inliner != Inliner::ByProfile)
        forEachIn(unit, [&](SizeCache::Tracked &known) {
          inlining->refusals.look(known, traits.inliner == Inliner::OnlyAlways);
        });
      inlining->refusals.forgetReasons();
    }
  }

  // Looks at the functions that the cache has recounted.
  void update(bool isAfterInliner = false, bool hasPromotedCalls = false) {
    // Records that named a deleted function have lost their location, wherever they are.
    if (cache.takeDeletedFromMetadata() && variables)
      forEachFunction([&](SizeCache::Tracked &known) { updateVariables(known); });
    hasChangedSincePause |= !changed.empty();
    for (const SizeCache::Tracked *known : changed) {
      if (!known->function || known->function->getParent() != &module)
        continue;
      if (attributes || inlining)
        scanCalls(*known, isAfterInliner, hasPromotedCalls);
      if (attributes)
        attributes->update(*known, isAfterInliner);
      if (variables)
        updateVariables(*known);
      if (churn)
        churn->update(*known->function);
    }
    changed.clear();
    if (churn)
      churn->write(trace, cache.instructions(), trace.nextPassNumber() == 0);
  }

  void verify() {
    if (variables || attributes)
      forEachFunction([&](const SizeCache::Tracked &known) {
        if (variables && known.symbol)
          variables->verify(known.id(), *known.function);
        if (attributes)
          attributes->verify(known);
      });
  }

  // No pass is running. Nothing tells which such moment is the last, and after it the IR may be
  // gone.
  void pipelinePauses() {
    if (!std::exchange(hasChangedSincePause, false))
      return;
    if (constants)
      constants->recount(module, trace.nextPassNumber() == 1);
    if (inlining)
      inlining->refusals.readProfile();
  }

  // Touches no IR.
  void writeClosingCounters() const {
    if (constants)
      constants->write(trace);
    if (inlining)
      inlining->refusals.write(trace);
  }

private:
  template <typename Visit> void forEachFunction(Visit visit) {
    for (const llvm::Function &function : module)
      if (SizeCache::Tracked *known = cache.find(function))
        visit(*known);
  }

  template <typename Visit> void forEachIn(const IrUnit &unit, Visit visit) {
    if (unit.kind == IrUnit::Kind::Module)
      return forEachFunction(visit);
    for (SizeCache::Tracked *known : unit.functions)
      if (known->function)
        visit(*known);
  }

  void updateVariables(const SizeCache::Tracked &known) {
    if (known.symbol)
      variables->update(known.id(), *known.function);
  }

  void scanCalls(const SizeCache::Tracked &known, bool isAfterInliner, bool hasPromotedCalls) {
    const CallSites::Resolved resolved(calls.of(known));
    calls.scan(known, [&](CallSites::Site &site) {
      site.wasIndirect |= hasPromotedCalls || (!isAfterInliner && resolved.includes(site));
      // A pass that emits a library call also gives the declaration its attributes.
      if (attributes && site.callee && site.callee->isDeclaration())
        if (const SizeCache::Tracked *callee = cache.find(*site.callee))
          attributes->update(*callee, false);
    });
  }

  const llvm::Module &module;
  TraceWriter &trace;
  SizeCache &cache;
  std::vector<SizeCache::Tracked *> changed;
  bool hasChangedSincePause = false;
  CallSites calls;
  std::unique_ptr<Variables> variables;
  std::unique_ptr<Attributes> attributes;
  std::unique_ptr<Inlining> inlining;
  std::unique_ptr<Constants> constants;
  std::unique_ptr<Churn> churn;
};

} // namespace passdelta
