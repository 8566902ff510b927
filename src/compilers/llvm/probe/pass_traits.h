// What the probe must know about particular passes to recount no more than it has to.
#pragma once

#include "stages.h"

#include "llvm/ADT/StringSwitch.h"

namespace passdelta {

// What a call-graph pass may change outside its own functions. Functions that it deletes or
// empties need no rule, because value handles report those.
enum class Reach : uint8_t {
  Nothing,
  Callers,
  // It adds functions anywhere in the module's list.
  NewFunctions,
  Anything,
};

enum class Inliner : uint8_t {
  None,
  OnlyAlways,
  // It repeats the inlining of the profiled build, and judges no other call.
  ByProfile,
  ByCost,
};

struct PassTraits {
  bool isMarker = false;
  // It runs other passes, and of itself at most deletes functions.
  bool isContainer = false;
  bool isLoopAdaptor = false;
  bool isInlinerPipeline = false;
  // It has claimed to preserve everything while changing a size.
  bool misreports = false;
  // It adds or removes no instruction in a function that it keeps, whatever it reports.
  bool keepsSizes = false;
  bool dropsVariablesSilently = false;
  // The direct calls that it creates were indirect.
  bool promotesCalls = false;
  Inliner inliner = Inliner::None;
  Reach reach = Reach::Anything;

  explicit PassTraits(llvm::StringRef name) {
    // Template arguments name managers too, as in RequireAnalysisPass<..., AnalysisManager<...>>.
    const llvm::StringRef base = name.split('<').first;
    isMarker = name == MarkerName;
    isLoopAdaptor = base == "FunctionToLoopPassAdaptor";
    isInlinerPipeline = base == "ModuleInlinerWrapperPass";
    isContainer = llvm::StringSwitch<bool>(base)
                      .Case("PassManager", true)
                      .Case("ModuleToFunctionPassAdaptor", true)
                      .Case("ModuleToPostOrderCGSCCPassAdaptor", true)
                      .Case("CGSCCToFunctionPassAdaptor", true)
                      .Case("FunctionToLoopPassAdaptor", true)
                      .Case("DevirtSCCRepeatedPass", true)
                      .Case("RepeatedPass", true)
                      .Case("ModuleInlinerWrapperPass", true)
                      .Case("CoroConditionalWrapper", true)
                      .Case("ExtraVectorPassManager", true)
                      .Case("ExtraFunctionPassManager", true)
                      .Case("ExtraLoopPassManager", true)
                      .Case("ExtraSimpleLoopUnswitchPassManager", true)
                      .Default(false);
    misreports = base == "SimplifyCFGPass";
    keepsSizes = llvm::StringSwitch<bool>(base)
                     .Case("InvalidateAnalysisPass", true)
                     .Case("InferFunctionAttrsPass", true)
                     .Case("PostOrderFunctionAttrsPass", true)
                     .Case("ReversePostOrderFunctionAttrsPass", true)
                     .Case("GlobalDCEPass", true)
                     .Case("ConstantMergePass", true)
                     .Default(false);
    dropsVariablesSilently = base == "ADCEPass";
    promotesCalls = base == "PGOIndirectCallPromotion";
    inliner = llvm::StringSwitch<Inliner>(base)
                  .Case("AlwaysInlinerPass", Inliner::OnlyAlways)
                  .Case("SampleProfileLoaderPass", Inliner::ByProfile)
                  .Case("InlinerPass", Inliner::ByCost)
                  .Case("ModuleInlinerPass", Inliner::ByCost)
                  .Default(Inliner::None);
    reach = llvm::StringSwitch<Reach>(base)
                .Case("InlinerPass", Reach::Nothing)
                .Case("PostOrderFunctionAttrsPass", Reach::Nothing)
                .Case("InvalidateAnalysisPass", Reach::Nothing)
                .Case("ArgumentPromotionPass", Reach::Callers)
                .Case("CoroAnnotationElidePass", Reach::Callers)
                .Case("CoroSplitPass", Reach::NewFunctions)
                .Default(Reach::Anything);
  }
};

} // namespace passdelta
