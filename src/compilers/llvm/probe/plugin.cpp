// The two ways into a compiler: as a pass plugin, or called by the interposer.
#include "machine.h"
#include "observer.h"

namespace passdelta {
namespace {

// The pipeline that last ran on this thread. Compilers generate a module's code right after it.
thread_local PipelineShape lastShape;

void observeBackEnd(const llvm::Module &module) { MachineObserver::attach(module, lastShape); }

// Registered as the probe is loaded, because the list of such hooks has no lock.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): the probe is built without exceptions.
const CodeGenerationHook backEndHook(Settings().isOn("backend") ? observeBackEnd : nullptr);

// Owned by the callbacks, so the trace ends when the compiler drops them after the pipeline.
struct Attachment {
  Settings settings;
  std::shared_ptr<PipelineShape> shape = std::make_shared<PipelineShape>();
  std::shared_ptr<Stage> stage = std::make_shared<Stage>();
  Excerpt excerpt;
  std::optional<Observer> observer;

  void beforePass(llvm::StringRef name, const llvm::Any &ir) {
    if (!observer || observer->isBetweenPipelines()) {
      const llvm::Module *module = moduleOf(ir);
      if (module && !(observer && observer->observes(module))) {
        observer.emplace(*module, settings, *shape, *stage, excerpt);
        lastShape = *shape;
        backEndHook.pipelineStarts(*module);
      }
    }
    if (observer)
      observer->beforePass(name, ir);
  }

  void afterPass(const llvm::Any *ir, const llvm::PreservedAnalyses &preserved) {
    if (observer)
      observer->afterPass(ir, preserved);
  }
};

void attach(llvm::PassBuilder &builder) {
  llvm::PassInstrumentationCallbacks *callbacks = builder.getPassInstrumentationCallbacks();
  const auto attachment = std::make_shared<Attachment>();
  if (!callbacks || attachment->settings.tracePrefix.empty())
    return;
  markStages(builder, attachment->shape, attachment->stage);
  attachment->excerpt.listen(*callbacks);
  using llvm::Any;
  using llvm::PreservedAnalyses;
  using llvm::StringRef;
  callbacks->registerBeforeNonSkippedPassCallback(
      [attachment](StringRef name, const Any &ir) { attachment->beforePass(name, ir); });
  callbacks->registerAfterPassCallback(
      [attachment](StringRef, const Any &ir, const PreservedAnalyses &preserved) {
        attachment->afterPass(&ir, preserved);
      });
  callbacks->registerAfterPassInvalidatedCallback(
      [attachment](StringRef, const PreservedAnalyses &preserved) {
        attachment->afterPass(nullptr, preserved);
      });
}

} // namespace
} // namespace passdelta

extern "C" void passdelta_attach(llvm::PassBuilder *builder) { passdelta::attach(*builder); }

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "passdelta", "1", passdelta::attach};
}
