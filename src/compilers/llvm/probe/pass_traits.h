// What the probe must know about particular passes to recount no more than it has to.
#pragma once

#include "ir.h"
#include "native/probe/images.h"

// What a call-graph pass may change outside its own functions. Functions that it deletes or
// empties need no rule, because value handles report those.
typedef enum Reach {
  ReachesNothing,
  ReachesCallers,
  // It adds functions anywhere in the module's list.
  ReachesNewFunctions,
  ReachesAnything,
} Reach;

typedef enum Inliner {
  NoInliner,
  InlinesOnlyAlways,
  // It repeats the inlining of the profiled build, and judges no other call.
  InlinesByProfile,
  InlinesByCost,
} Inliner;

typedef struct PassTraits {
  bool isMarker;
  // It runs other passes, and of itself at most deletes functions.
  bool isContainer;
  bool isLoopAdaptor;
  bool isInlinerPipeline;
  // It may claim to preserve everything while changing a size.
  bool misreports;
  // It adds or removes no instruction in a function that it keeps, whatever it reports.
  bool keepsSizes;
  bool dropsVariablesSilently;
  // The direct calls that it creates were indirect.
  bool promotesCalls;
  Inliner inliner;
  Reach reach;
} PassTraits;

// A pass's name is a string in the library that defines it.
static inline PassTraits traitsOf(Text name, AddressRange llvm) {
  // Template arguments name managers too, as in RequireAnalysisPass<..., AnalysisManager<...>>.
  const char *arguments = (const char *)memchr(name.data, '<', name.size);
  const Text base = {name.data, arguments ? (size_t)(arguments - name.data) : name.size};
#define IS(list) isAmong(base, list, ' ')
  PassTraits traits;
  traits.isMarker = IS("RequireAnalysisPass") && memmem(name.data, name.size, "NoOpModule", 10);
  traits.isLoopAdaptor = IS("FunctionToLoopPassAdaptor");
  traits.isInlinerPipeline = IS("ModuleInlinerWrapperPass");
  traits.isContainer =
      IS("PassManager ModuleToFunctionPassAdaptor ModuleToPostOrderCGSCCPassAdaptor "
         "CGSCCToFunctionPassAdaptor FunctionToLoopPassAdaptor DevirtSCCRepeatedPass RepeatedPass "
         "ModuleInlinerWrapperPass CoroConditionalWrapper ExtraVectorPassManager "
         "ExtraFunctionPassManager ExtraLoopPassManager ExtraSimpleLoopUnswitchPassManager");
  traits.keepsSizes = IS("InvalidateAnalysisPass InferFunctionAttrsPass PostOrderFunctionAttrsPass "
                         "ReversePostOrderFunctionAttrsPass GlobalDCEPass ConstantMergePass");
  // Compilers make their own copies of these, which change nothing.
  const bool onlyReads =
      IS("VerifierPass RequireAnalysisPass BitcodeWriterPass PrintModulePass NameAnonGlobalPass");
  traits.misreports =
      IS("SimplifyCFGPass") || (!isWithin(llvm, name.data) && !onlyReads && !traits.keepsSizes);
  traits.dropsVariablesSilently = IS("ADCEPass");
  traits.promotesCalls = IS("PGOIndirectCallPromotion");
  traits.inliner = IS("AlwaysInlinerPass")               ? InlinesOnlyAlways
                   : IS("SampleProfileLoaderPass")       ? InlinesByProfile
                   : IS("InlinerPass ModuleInlinerPass") ? InlinesByCost
                                                         : NoInliner;
  traits.reach = IS("InlinerPass PostOrderFunctionAttrsPass InvalidateAnalysisPass")
                     ? ReachesNothing
                 : IS("ArgumentPromotionPass CoroAnnotationElidePass") ? ReachesCallers
                 : IS("CoroSplitPass")                                 ? ReachesNewFunctions
                                                                       : ReachesAnything;
#undef IS
  return traits;
}
