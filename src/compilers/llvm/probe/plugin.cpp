// The probe that is built from LLVM's headers. It gets into a compiler as a pass plugin, or is
// called by the interposer.
#include "attachment.h"
#include "captures.h"
#include "headers_ir.h"

namespace passdelta {
namespace {

void markStages(llvm::PassBuilder &builder, const std::shared_ptr<Attachment> &attachment) {
  const auto at = [&, weak = std::weak_ptr(attachment)](ExtensionPoint point) {
    return [&builder, weak, point](llvm::ModulePassManager &passes, llvm::OptimizationLevel,
                                   auto... phase) {
      if (const auto own = weak.lock();
          own && reachExtensionPoint(own.get(), point, isPreLink(phase...)))
        llvm::consumeError(builder.parsePassPipeline(passes, MARKER_PASS));
    };
  };
  builder.registerPipelineStartEPCallback(at(AtPipelineStart));
  builder.registerPipelineEarlySimplificationEPCallback(at(AtEarlySimplification));
  atOptimizerEarly(builder, at(AtOptimizerEarly));
  builder.registerOptimizerLastEPCallback(at(AtOptimizerLast));
  atFullLtoStart(builder, at(AtFullLtoStart));
}

void attach(llvm::PassBuilder &builder) {
  llvm::PassInstrumentationCallbacks *callbacks = builder.getPassInstrumentationCallbacks();
  if (!callbacks || !*tracePrefix())
    return;
  Attachment *created = newAttachment(callbacks);
  if (!created)
    return;
  // Owned by the callbacks, so the trace ends when the compiler drops them after the pipeline.
  const std::shared_ptr<Attachment> attachment(created, freeAttachment);
  markStages(builder, attachment);
  using llvm::Any;
  using llvm::PreservedAnalyses;
  using llvm::StringRef;
  if (watchesOptionalPasses(attachment.get()))
    callbacks->registerShouldRunOptionalPassCallback([attachment](StringRef name, const Any &ir) {
      return shouldRun(attachment.get(), asText(name), unitOf(ir));
    });
  callbacks->registerBeforeNonSkippedPassCallback([attachment](StringRef name, const Any &ir) {
    passStarts(attachment.get(), asText(name), unitOf(ir));
  });
  callbacks->registerAfterPassCallback(
      [attachment](StringRef, const Any &ir, const PreservedAnalyses &preserved) {
        passEnds(attachment.get(), isInScc(attachment.get()) ? unitOf(ir).ir : nullptr,
                 !preserved.areAllPreserved());
      });
  callbacks->registerAfterPassInvalidatedCallback(
      [attachment](StringRef, const PreservedAnalyses &) {
        passEnds(attachment.get(), nullptr, true);
      });
}

} // namespace
} // namespace passdelta

extern "C" void passdelta_attach(llvm::PassBuilder *builder) { passdelta::attach(*builder); }

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "passdelta", "1", passdelta::attach};
}
