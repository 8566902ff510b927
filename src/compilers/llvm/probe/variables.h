// Finds the debug variables that a pass leaves without a location.
#pragma once

#include "tracked.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/DebugInfoMetadata.h"

#include <map>
#include <unordered_map>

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
    changed.insert(static_cast<uint32_t>(id));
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

  // While the IR is still there: the variables that code generation would be given now.
  void noteKept(FunctionId id, const llvm::Function &function) {
    if (!changed.erase(static_cast<uint32_t>(id)))
      return;
    const ScopeSet scopes = scopesWithCode(function);
    llvm::DenseSet<const llvm::DILocalVariable *> seen;
    auto &list = kept[id];
    list.clear();
    for (const Variable &variable : cacheOf(id))
      if (hasCode(variable, scopes) && seen.insert(variable.first).second)
        list.push_back(&descriptionOf(*variable.first));
  }

  // passdelta looks for each in the output's DWARF.
  void writeKept() {
    for (const auto &[id, list] : kept)
      for (const Description *variable : list)
        trace.counter("kept_variable", id, {variable->first, variable->second}, {1});
  }

private:
  // A name, and `file:line`.
  using Description = std::pair<std::string, std::string>;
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
      if (!gone.erase(suspect) || !hasCode(suspect, scopes))
        continue;
      const auto &[name, place] = descriptionOf(*suspect.first);
      const char *loss = withRecord.contains(suspect) ? "location poisoned" : "record deleted";
      trace.counter("lostvars", id, {name, place, loss}, {1});
    }
  }

  static bool hasCode(const Variable &variable, const ScopeSet &scopes) {
    return scopes.contains(
        {variable.first->getScope()->getNonLexicalBlockFileScope(), variable.second});
  }

  const Description &descriptionOf(const llvm::DILocalVariable &variable) {
    const auto [entry, isNew] = descriptions.try_emplace(&variable);
    if (isNew)
      entry->second = {variable.getName().empty() ? "(unnamed)" : variable.getName().str(),
                       fileOf(variable) + ":" + std::to_string(variable.getLine())};
    return entry->second;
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
  llvm::DenseSet<uint32_t> changed;
  std::map<FunctionId, std::vector<const Description *>> kept;
  std::unordered_map<const llvm::DILocalVariable *, Description> descriptions;
};

} // namespace passdelta
