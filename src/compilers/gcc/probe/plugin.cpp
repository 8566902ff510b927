// Connects the observer to GCC's events, and to the hooks of its IPA passes.
#include "cut.h"
#include "observer.h"

// GCC loads no plugin without this. The MIT licence is compatible with the GPL.
int plugin_is_GPL_compatible;

namespace passdelta {
namespace {

// Never destroyed: a compiler that exits in a pass must leave its trace unfinished.
Observer *observer;

// A hook is not told whose it is, so each pass gets a pair of stand-ins of its own.
struct Hooks {
  const opt_pass *pass;
  void (*analyze)();
  unsigned (*transform)(cgraph_node *);
};

// GCC has about 20 such passes.
std::array<Hooks, 64> originalHooks;

template <size_t Index> void analyze() {
  observe([] { observer->beginHook(originalHooks[Index].pass, Stage::IpaAnalysis, nullptr); });
  originalHooks[Index].analyze();
  observe([] { observer->endHook(); });
}

template <size_t Index> unsigned transform(cgraph_node *node) {
  observe(
      [&] { observer->beginHook(originalHooks[Index].pass, Stage::IpaTransforms, node->decl); });
  const unsigned cleanups = originalHooks[Index].transform(node);
  observe([] { observer->endHook(); });
  return cleanups;
}

template <size_t... Index> void wrapHooks(std::index_sequence<Index...>) {
  const std::array standIns = {Hooks{nullptr, analyze<Index>, transform<Index>}...};
  size_t used = 0;
  for (opt_pass *pass = g->get_passes()->all_regular_ipa_passes; pass && used < standIns.size();
       pass = pass->next) {
    if (pass->type != IPA_PASS)
      continue;
    auto &ipa = *static_cast<ipa_opt_pass_d *>(pass);
    originalHooks[used] = {pass, ipa.generate_summary, ipa.function_transform};
    if (ipa.generate_summary)
      ipa.generate_summary = standIns[used].analyze;
    if (ipa.function_transform)
      ipa.function_transform = standIns[used].transform;
    ++used;
  }
}

// Starts at the first pass: a precompiled header replaces the call graph until then.
void onGate(void *gate, void *) {
  observe([&] {
    if (!observer) {
      observer = new Observer();
      stopRecording = [] { observer->stopRecording(ENOMEM); };
      wrapHooks(std::make_index_sequence<std::tuple_size_v<decltype(originalHooks)>>());
    }
    observer->reachGate(current_pass);
    bool &isOpen = *static_cast<bool *>(gate);
    isOpen = isOpen && !(*skipList() && observer->skips(current_pass));
  });
}

void onExecution(void *pass, void *) {
  observe([&] { observer->beginPass(static_cast<opt_pass *>(pass)); });
}

void onFunctionEnd(void *, void *) {
  observe([] { observer->endFunction(); });
}

void onFinish(void *, void *) {
  if (observer)
    observe([] { observer->finish(); });
}

// GCC copies its options into debug information, LTO objects and -frecord-gcc-switches.
void hideOwnOption(std::string_view path) {
  const auto isOwn = [&](const cl_decoded_option &option) {
    return option.opt_index == OPT_fplugin_ && option.arg == path;
  };
  cl_decoded_option *first = save_decoded_options;
  const cl_decoded_option *end = std::remove_if(first, first + save_decoded_options_count, isOwn);
  save_decoded_options_count = static_cast<unsigned>(end - first);
}

} // namespace
} // namespace passdelta

int plugin_init(plugin_name_args *plugin, plugin_gcc_version *version) {
  using namespace passdelta;
  // GCC's own check also compares configure's arguments, which conda rewrites when it installs.
  if (std::string_view(version->basever) != gcc_version.basever ||
      std::string_view(version->datestamp) != gcc_version.datestamp)
    return 1;
  hideOwnOption(plugin->full_name);
  if (!*tracePrefix())
    return 0;
  std::set_new_handler(onFailedNew);
  if (strstr(skipList(), BODY))
    register_callback(plugin->base_name, PLUGIN_PRE_GENERICIZE, cutBodyIfAsked, nullptr);
  register_callback(plugin->base_name, PLUGIN_OVERRIDE_GATE, onGate, nullptr);
  register_callback(plugin->base_name, PLUGIN_PASS_EXECUTION, onExecution, nullptr);
  register_callback(plugin->base_name, PLUGIN_ALL_PASSES_END, onFunctionEnd, nullptr);
  register_callback(plugin->base_name, PLUGIN_FINISH, onFinish, nullptr);
  return 0;
}
