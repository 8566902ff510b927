// What the probe must know about particular passes to recount no more than it has to.
#pragma once

#include "ir.h"

#include <link.h>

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

typedef struct AddressRange {
  uintptr_t start, end;
} AddressRange;

static inline int findImage(struct dl_phdr_info *image, size_t size, void *result) {
  (void)size;
  AddressRange *wanted = (AddressRange *)result, own = {UINTPTR_MAX, 0};
  for (int index = 0; index < image->dlpi_phnum; ++index) {
    const ElfW(Phdr) *segment = &image->dlpi_phdr[index];
    const uintptr_t start = image->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
    own.start = segment->p_type == PT_LOAD && start < own.start ? start : own.start;
    own.end = segment->p_type == PT_LOAD && end > own.end ? end : own.end;
  }
  const bool isWanted = own.start <= wanted->start && wanted->start < own.end;
  if (isWanted)
    *wanted = own;
  return isWanted;
}

// The library, or else the executable, that holds LLVM.
static inline AddressRange llvmImage(void) {
  AddressRange range = {(uintptr_t)addressInLlvm(), 0};
  dl_iterate_phdr(findImage, &range);
  return range;
}

static inline bool isWithin(AddressRange range, const void *address) {
  return range.start <= (uintptr_t)address && (uintptr_t)address < range.end;
}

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
