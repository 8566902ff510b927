// Finds the attributes that a pass adds to functions and calls which were there before it.
#pragma once

#include "call_sites.h"

#include <map>
#include <optional>

namespace passdelta {

class Attributes {
public:
  Attributes(TraceWriter &trace, CallSites &calls) : trace(trace), calls(calls) {}

  // An inliner gives the caller some of the callee's attributes, and that is no deduction.
  // Returns how many attributes were added.
  int64_t update(const Tracked &known, bool isAfterInliner) {
    if (byFunction.size() <= known.index)
      byFunction.resize(known.index + 1);
    const llvm::AttributeList now = known.function->getAttributes();
    const auto before = std::exchange(byFunction[known.index], now);
    if (before && *before != now)
      compare(*before, now,
              {isAfterInliner ? nullptr : "functions", "function returns", "arguments"});
    for (CallSites::Site *site : calls.of(known))
      if (const llvm::CallBase *call = site->call();
          call && call->getAttributes() != site->attributes)
        compare(std::exchange(site->attributes, call->getAttributes()), call->getAttributes(),
                {"call sites", "call sites", "call site arguments"});
    int64_t total = 0;
    for (const auto &[key, count] : added) {
      trace.counter("attribute", functionId(known), {key.first, key.second}, {count});
      total += count;
    }
    added.clear();
    return total;
  }

  void verify(const Tracked &known) {
    if (const int64_t missed = update(known, false))
      trace.counter("verify_mismatch", functionId(known), {"attributes"}, {0, missed});
  }

private:
  struct Positions {
    const char *whole, *result, *arguments;
  };

  void compare(llvm::AttributeList before, llvm::AttributeList now, const Positions &positions) {
    if (positions.whole)
      compare(before.getFnAttrs(), now.getFnAttrs(), positions.whole);
    compare(before.getRetAttrs(), now.getRetAttrs(), positions.result);
    for (unsigned argument = 0; argument < now.getNumAttrSets(); ++argument)
      compare(before.getParamAttrs(argument), now.getParamAttrs(argument), positions.arguments);
  }

  void compare(llvm::AttributeSet before, llvm::AttributeSet now, const char *position) {
    if (before == now)
      return;
    for (const llvm::Attribute attribute : now) {
      if (attribute.isStringAttribute()) {
        if (!before.hasAttribute(attribute.getKindAsString()))
          ++added[{position, view(attribute.getKindAsString())}];
        continue;
      }
      const llvm::Attribute old = before.getAttribute(attribute.getKindAsEnum());
      const llvm::StringRef name = llvm::Attribute::getNameFromAttrKind(attribute.getKindAsEnum());
      if (!old.isValid() || (old != attribute && isStronger(name, old, attribute)))
        ++added[{position, view(name)}];
    }
  }

  // The two differ. Going by name needs no list of the kinds that each LLVM version has.
  static bool isStronger(llvm::StringRef name, llvm::Attribute old, llvm::Attribute now) {
    if (!now.isIntAttribute())
      return hasStrongerRanges(old, now);
    const uint64_t before = old.getValueAsInt(), after = now.getValueAsInt();
    return llvm::StringSwitch<bool>(name)
        .Case("align", after > before)
        .Case("alignstack", after > before)
        .Case("dereferenceable", after > before)
        .Case("dereferenceable_or_null", after > before)
        // Each bit is something that may happen.
        .Case("memory", (after & ~before) == 0)
        .Case("captures", (after & ~before) == 0)
        // Each bit is something that cannot.
        .Case("nofpclass", (before & ~after) == 0)
        .Default(false);
  }

  TraceWriter &trace;
  CallSites &calls;
  // Empty for a function that was not seen yet: what it is created with was not deduced.
  std::vector<std::optional<llvm::AttributeList>> byFunction;
  // By position and attribute.
  std::map<std::pair<std::string_view, std::string_view>, int64_t> added;
};

} // namespace passdelta
