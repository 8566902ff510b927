// Names GCC's passes and their stages, and marks where its lists of passes end.
#pragma once

#include "gcc_api.h"

namespace passdelta {

enum class Stage : uint8_t {
  Input,
  Lowering,
  Early,
  IpaAnalysis,
  Ipa,
  LateIpa,
  IpaTransforms,
  Gimple,
  GimpleLoops,
  Expansion,
  Rtl,
  RegisterAllocation,
  LateRtl,
};

constexpr std::array<const char *, 13> StageNames = {
    "Input",
    "Lowering",
    "Early optimization",
    "IPA analysis",
    "IPA",
    "Late IPA",
    "IPA transforms",
    "GIMPLE optimization",
    "GIMPLE loop optimization",
    "Expansion",
    "RTL optimization",
    "Register allocation",
    "Late RTL",
};

struct KnownPass {
  std::string name;
  Stage stage = Stage::Gimple;
  // Its id in the one trace that it runs in, from its first run on.
  std::optional<PassId> id;
};

// GCC has no event for the end of a pass, but asks for the gate of the one that follows it. This
// follows the last of a list. Its gate is shut, and it has neither a number nor a dump.
class ListEnd final : public opt_pass {
public:
  explicit ListEnd(opt_pass_type type)
      : opt_pass({type, "*passdelta", OPTGROUP_NONE, TV_NONE, 0, 0, 0, 0, 0}, g) {
    static_pass_number = -1;
  }

  bool gate(function *) override { return false; }

  static bool is(const opt_pass *pass) { return pass->next == nullptr; }
};

class Pipeline {
public:
  // Other plugins must have registered their passes by now.
  Pipeline() {
    const gcc::pass_manager &manager = *g->get_passes();
    learn(manager.all_lowering_passes, Stage::Lowering);
    learn(manager.all_small_ipa_passes, Stage::Early);
    learn(manager.all_regular_ipa_passes, Stage::Ipa);
    learn(manager.all_late_ipa_passes, Stage::LateIpa);
    learn(manager.all_passes, Stage::Gimple);
  }

  // Null for a pass that someone runs outside the pipeline.
  KnownPass *find(const opt_pass *pass) {
    const auto found = passes.find(pass);
    return found == passes.end() ? nullptr : &found->second;
  }

private:
  void learn(opt_pass *first, Stage stage) {
    for (opt_pass *pass = first; pass; pass = pass->next) {
      const std::string name = nameOf(*pass);
      stage = stageFrom(*pass, name, stage);
      const Stage inner = pass->type == GIMPLE_PASS && name == "loop" ? Stage::GimpleLoops : stage;
      passes[pass] = {name, inner, {}};
      learn(pass->sub, inner);
      if (!pass->next) {
        pass->next = new ListEnd(pass->type == IPA_PASS ? SIMPLE_IPA_PASS : pass->type);
        return;
      }
    }
  }

  static Stage stageFrom(const opt_pass &pass, const std::string &name, Stage previous) {
    if (pass.type != RTL_PASS)
      return previous;
    if (name == "expand")
      return Stage::Expansion;
    if (name == "ira" || name == "reload")
      return Stage::RegisterAllocation;
    // The passes that follow the list in which registers are allocated only clean up.
    if (previous == Stage::RegisterAllocation || name == "*clean_state")
      return Stage::LateRtl;
    return previous == Stage::Expansion ? Stage::Rtl : previous;
  }

  // As in the name of its dump, which tells the runs of one pass apart: `fre3`, `cunroll`.
  static std::string nameOf(const opt_pass &pass) {
    const gcc::dump_manager &dumps = *g->get_dumps();
    const dump_file_info *dump =
        pass.static_pass_number > 0 ? dumps.get_dump_file_info(pass.static_pass_number) : nullptr;
    if (!dump || !dump->suffix)
      return pass.name ? pass.name : "(unnamed)";
    const std::string name = dump->suffix + 1;
    const bool isIpa = pass.type == IPA_PASS || pass.type == SIMPLE_IPA_PASS;
    const bool isAmbiguous = isIpa && dumps.get_dump_file_info_by_switch(("tree-" + name).c_str());
    return isAmbiguous ? "ipa-" + name : name;
  }

  std::unordered_map<const opt_pass *, KnownPass> passes;
};

} // namespace passdelta
