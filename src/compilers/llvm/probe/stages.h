// Names the parts of a pipeline, by empty passes at its extension points.
#pragma once

#include "compat.h"

#include <array>
#include <memory>
#include <string>

namespace passdelta {

enum class Stage : uint8_t {
  Input,
  // Before any marker, which is all of a pipeline that the user wrote.
  Pipeline,
  EarlyCleanup,
  ModuleSimplification,
  // The inliner, and the function passes that run between its visits.
  InlinerPipeline,
  ModuleOptimization,
  LinkTimeOptimization,
  LatePasses,
  CodeGeneration,
};

constexpr std::array<const char *, 9> StageNames = {
    "Input",
    "Pipeline",
    "Early cleanup",
    "Module simplification",
    "Inliner pipeline",
    "Module optimization",
    "Whole-program optimization",
    "Late passes",
    "Code generation",
};

// Filled while the pipeline is built, so it is known before the first pass.
struct PipelineShape {
  bool hasStart = false;
  bool hasSimplification = false;
  bool isPreLink = false;
  bool isFullLto = false;

  // Only ThinLTO's second run simplifies without having started a pipeline.
  bool isThinLto() const { return hasSimplification && !hasStart && !isFullLto; }

  Stage firstStage() const {
    if (isFullLto)
      return Stage::LinkTimeOptimization;
    return hasStart || hasSimplification ? Stage::EarlyCleanup : Stage::Pipeline;
  }

  // A linker's module is named after an object file, which is often a temporary one.
  const std::string &moduleName(const llvm::Module &module) const {
    return isThinLto() ? module.getSourceFileName() : module.getModuleIdentifier();
  }

  const char *ltoFact() const {
    return isFullLto ? "full" : isThinLto() ? "thin" : isPreLink ? "pre-link" : nullptr;
  }

  std::string stageName(Stage stage) const {
    const char *phase = isFullLto     ? "Full LTO: "
                        : isThinLto() ? "ThinLTO: "
                        : isPreLink   ? "Pre-link: "
                                      : "";
    return std::string(phase) + StageNames[static_cast<size_t>(stage)];
  }
};

constexpr llvm::StringLiteral MarkerName = "PassdeltaStageMarker";

// Required, so that -opt-bisect-limit neither counts nor skips it.
struct StageMarker : llvm::PassInfoMixin<StageMarker> {
  StageMarker(std::shared_ptr<Stage> current, Stage stage)
      : current(std::move(current)), stage(stage) {}

  static llvm::StringRef name() { return MarkerName; }
  static bool isRequired() { return true; }

  // Keeps the output of -print-pipeline-passes valid.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the mixin means it to be.
  void printPipeline(llvm::raw_ostream &out, llvm::function_ref<llvm::StringRef(llvm::StringRef)>) {
    out << "no-op-module";
  }

  llvm::PreservedAnalyses run(llvm::Module &, llvm::ModuleAnalysisManager &) {
    *current = stage;
    return llvm::PreservedAnalyses::all();
  }

  std::shared_ptr<Stage> current;
  Stage stage;
};

inline void markStages(llvm::PassBuilder &builder, const std::shared_ptr<PipelineShape> &shape,
                       const std::shared_ptr<Stage> &current) {
  using llvm::ModulePassManager;
  using llvm::OptimizationLevel;
  const auto marking = [&](Stage stage) {
    return [=](ModulePassManager &passes, OptimizationLevel, auto... phase) {
      shape->hasSimplification |= stage == Stage::ModuleSimplification;
      shape->isPreLink |= isPreLink(phase...);
      passes.addPass(StageMarker(current, stage));
    };
  };
  builder.registerPipelineStartEPCallback(
      [=](ModulePassManager &, OptimizationLevel) { shape->hasStart = true; });
  builder.registerPipelineEarlySimplificationEPCallback(marking(Stage::ModuleSimplification));
  atOptimizerEarly(builder, marking(Stage::ModuleOptimization));
  builder.registerOptimizerLastEPCallback(marking(Stage::LatePasses));
  atFullLtoStart(builder, [=](ModulePassManager &, OptimizationLevel) { shape->isFullLto = true; });
}

} // namespace passdelta
