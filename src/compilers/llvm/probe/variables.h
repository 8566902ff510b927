// Finds the debug variables that a pass leaves without a location.
#pragma once

#include "tracked.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/DebugInfoMetadata.h"

namespace passdelta {

class Variables {
public:
  explicit Variables(TraceWriter &trace) : trace(trace) {}

  static bool existIn(const llvm::Module &module) {
    bool found = false;
    for (auto function = module.begin(); function != module.end() && !found; ++function)
      forEachVariableRecord(*function, [&](const auto &) { found = true; });
    return found;
  }

  // Goes by name: a pass that drops an argument moves the body into a new function.
  void update(FunctionId id, const llvm::Function &function) {
    std::vector<Variable> &before = cacheOf(id);
    collect(function);
    // Most passes leave the records as they were, or change a few in the middle.
    const auto [first, firstNow] =
        std::mismatch(before.begin(), before.end(), located.begin(), located.end());
    const auto last = std::mismatch(before.rbegin(), std::make_reverse_iterator(first),
                                    located.rbegin(), std::make_reverse_iterator(firstNow));
    const std::vector<Variable> suspects(first, last.first.base());
    before = located;
    if (!suspects.empty())
      writeLosses(id, function, suspects);
  }

  void verify(FunctionId id, const llvm::Function &function) {
    const std::vector<Variable> &cache = cacheOf(id);
    collect(function);
    if (cache == located)
      return;
    const VariableSet cached(cache.begin(), cache.end()), actual(located.begin(), located.end());
    if (cached != actual)
      trace.counter("verify_mismatch", id, {"variables"}, {cached.size(), actual.size()});
    update(id, function);
  }

private:
  // LLVM keeps one node for each scope, name and line. The second is where it was inlined.
  using Variable = std::pair<const llvm::DILocalVariable *, const llvm::DILocation *>;
  using VariableSet = llvm::DenseSet<Variable>;
  using ScopeSet = llvm::DenseSet<std::pair<const llvm::DIScope *, const llvm::DILocation *>>;

  std::vector<Variable> &cacheOf(FunctionId id) {
    const auto index = static_cast<size_t>(id);
    if (byFunction.size() <= index)
      byFunction.resize(index + 1);
    return byFunction[index];
  }

  void collect(const llvm::Function &function) {
    located.clear();
    poisoned.clear();
    if (!function.getSubprogram())
      return;
    forEachVariableRecord(function, [&](const auto &record) {
      const llvm::DebugLoc &place = record.getDebugLoc();
      const Variable variable{record.getVariable(), place ? place->getInlinedAt() : nullptr};
      (hasLocation(record) ? located : poisoned).push_back(variable);
    });
  }

  void writeLosses(FunctionId id, const llvm::Function &function,
                   const std::vector<Variable> &suspects) {
    VariableSet gone(suspects.begin(), suspects.end());
    for (auto kept = located.begin(); kept != located.end() && !gone.empty(); ++kept)
      gone.erase(*kept);
    if (gone.empty())
      return;
    const ScopeSet scopes = scopesWithCode(function);
    const VariableSet withRecord(poisoned.begin(), poisoned.end());
    for (const Variable &suspect : suspects) {
      const auto &[variable, inlinedAt] = suspect;
      if (!gone.erase(suspect) ||
          !scopes.contains({variable->getScope()->getNonLexicalBlockFileScope(), inlinedAt}))
        continue;
      const std::string place = fileOf(*variable) + ":" + std::to_string(variable->getLine());
      const char *loss = withRecord.contains(suspect) ? "location poisoned" : "record deleted";
      const llvm::StringRef name = variable->getName();
      trace.counter("lostvars", id, {name.empty() ? "(unnamed)" : view(name), place, loss}, {1});
    }
  }

  // clang splits an absolute path wherever it parts from the working folder.
  static std::string fileOf(const llvm::DILocalVariable &variable) {
    const llvm::DICompileUnit *unit = variable.getScope()->getSubprogram()->getUnit();
    const std::string folder = variable.getDirectory().str(), file = variable.getFilename().str();
    const bool standsAlone =
        folder.empty() || file[0] == '/' || (unit && unit->getDirectory() == folder);
    return standsAlone ? file : folder + (folder.back() == '/' ? "" : "/") + file;
  }

  // A scope has code if it holds an instruction, a scope with code, or an inlined call with code.
  static ScopeSet scopesWithCode(const llvm::Function &function) {
    ScopeSet scopes;
    const auto addWithParents = [&](const llvm::DILocation *place) {
      for (; place; place = place->getInlinedAt())
        for (const llvm::DIScope *scope = place->getScope();; scope = scope->getScope()) {
          if (!scopes.insert({scope, place->getInlinedAt()}).second)
            return;
          if (!llvm::isa<llvm::DILexicalBlockBase>(scope))
            break;
        }
    };
    for (const llvm::BasicBlock &block : function)
      for (const llvm::Instruction &instruction : block)
        // Passes cut dead code down to an `unreachable`, which keeps its location.
        if (!isDebugRecord(instruction) && !llvm::isa<llvm::UnreachableInst>(instruction))
          addWithParents(instruction.getDebugLoc().get());
    return scopes;
  }

  TraceWriter &trace;
  // The variable of each record that has a location, in the function's order.
  std::vector<std::vector<Variable>> byFunction;
  // The records of the function that was last collected.
  std::vector<Variable> located, poisoned;
};

} // namespace passdelta
