// The inliner's figures, read from the call graph just before and after the IPA pass `inline`.
#pragma once

#include "module_trace.h"
#include "speculations.h"

namespace passdelta {

inline int64_t thousandths(double figure) {
  return static_cast<int64_t>(std::min(std::round(figure * 1000), 1e18));
}

// Lives for one run of the pass.
class InlinerWatch {
public:
  void write(ModuleTrace &trace) {
    const auto figure = [&](const char *description, double value) {
      trace.writer.counter("inliner_figure", FunctionId::None, {description}, {thousandths(value)});
    };
    const Estimate after = estimate();
    const SpeculationWatch::Removed removed = speculations.removed();
    figure("overall time estimate before inlining", before.time);
    figure("overall time estimate after inlining", after.time);
    figure("removed speculations", static_cast<double>(removed.calls));
    if (before.hasProfile) {
      figure("overall time estimate before inlining, weighted by profile", before.weighted);
      figure("overall time estimate after inlining, weighted by profile", after.weighted);
      figure("removed speculations, weighted by profile", static_cast<double>(removed.executions));
    }
    writeCalls(trace);
  }

private:
  struct Estimate {
    double time = 0;
    double weighted = 0;
    bool hasProfile = false;
  };

  struct Sum {
    int64_t calls = 0;
    int64_t executions = 0;
    double frequency = 0;

    void add(cgraph_edge &call) {
      calls += 1;
      executions += passdelta::executions(call.count);
      frequency += call.sreal_frequency().to_double();
    }
  };

  // The call sites of one function, with those of all that is inlined into it.
  struct Sites {
    std::map<std::pair<std::string_view, std::string_view>, Sum> byKind;
    std::map<cgraph_inline_failed_t, Sum> byReason;
  };

  static Estimate estimate() {
    Estimate sum;
    cgraph_node *node = nullptr;
    FOR_EACH_DEFINED_FUNCTION(node) {
      const ipa_fn_summary *summary = ipa_fn_summaries ? ipa_fn_summaries->get(node) : nullptr;
      if (!summary || node->inlined_to || node->alias)
        continue;
      const auto runs = static_cast<double>(executions(node->count));
      sum.time += summary->time.to_double();
      sum.weighted += summary->time.to_double() * runs;
      sum.hasProfile |= runs > 0;
    }
    return sum;
  }

  static const char *kindOf(const cgraph_edge &call) {
    if (!call.callee)
      return isPolymorphic(*call.indirect_info) ? "still indirect, polymorphic" : "still indirect";
    const bool isVirtual = DECL_VIRTUAL_P(call.callee->decl);
    if (call.speculative && !call.inline_failed)
      return isVirtual ? "speculative, polymorphic" : "speculative";
    if (call.indirect_inlining_edge)
      return isVirtual ? "virtual, formerly indirect" : "formerly indirect";
    return isVirtual ? "virtual" : "direct";
  }

  void writeCalls(ModuleTrace &trace) const {
    std::map<std::string_view, Sites> callers;
    cgraph_node *node = nullptr;
    FOR_EACH_DEFINED_FUNCTION(node) {
      Sites &sites = callers[symbolOf((node->inlined_to ? node->inlined_to : node)->decl)];
      for (cgraph_edge *call = node->callees; call; call = call->next_callee) {
        sites.byKind[{call->inline_failed ? "not inlined" : "inlined", kindOf(*call)}].add(*call);
        if (call->inline_failed)
          sites.byReason[call->inline_failed].add(*call);
      }
      for (cgraph_edge *call = node->indirect_calls; call; call = call->next_callee)
        sites.byKind[{"not inlined", kindOf(*call)}].add(*call);
    }
    for (const auto &[name, sites] : callers)
      if (!sites.byKind.empty())
        writeSites(trace.writer, trace.symbol(name).id, sites);
  }

  void writeSites(TraceWriter &writer, FunctionId caller, const Sites &sites) const {
    for (const auto &[kind, sum] : sites.byKind) {
      if (before.hasProfile)
        writer.counter("calls", caller, {kind.first, kind.second}, {sum.calls, sum.executions});
      else
        writer.counter("calls", caller, {kind.first, kind.second}, {sum.calls});
    }
    for (const auto &[code, sum] : sites.byReason) {
      const std::string_view reason = reasonOf(code);
      const int64_t frequency = thousandths(sum.frequency);
      if (before.hasProfile)
        writer.counter("not_inlined", caller, {reason}, {sum.calls, frequency, sum.executions});
      else
        writer.counter("not_inlined", caller, {reason}, {sum.calls, frequency});
    }
  }

  static std::string_view reasonOf(cgraph_inline_failed_t code) {
    return code == CIF_UNSPECIFIED ? "no reason given" : cgraph_inline_failed_string(code);
  }

  const Estimate before = estimate();
  SpeculationWatch speculations;
};

// Lives for one run of `einline`, whose work the IPA pass never sees. It copies bodies at once,
// and so removes each call that it has inlined.
class EarlyInlinerWatch {
public:
  EarlyInlinerWatch() : hook(symtab->add_edge_removal_hook(onRemoval, this)) {}
  EarlyInlinerWatch(const EarlyInlinerWatch &) = delete;
  EarlyInlinerWatch &operator=(const EarlyInlinerWatch &) = delete;
  ~EarlyInlinerWatch() { symtab->remove_edge_removal_hook(hook); }

  void write(ModuleTrace &trace, FunctionId caller) const {
    if (inlined > 0)
      trace.writer.counter("inliner_figure", caller, {"calls inlined earlier, by einline"},
                           {inlined * 1000});
  }

private:
  static void onRemoval(cgraph_edge *call, void *self) {
    if (!call->inline_failed)
      ++static_cast<EarlyInlinerWatch *>(self)->inlined;
  }

  cgraph_edge_hook_list *hook;
  int64_t inlined = 0;
};

} // namespace passdelta
