// Names the parts of a pipeline, by passes that do nothing at its extension points.
#pragma once

#include "ir.h"

typedef enum Stage {
  InputStage,
  // Before any marker, which is all of a pipeline that the user wrote.
  PipelineStage,
  EarlyCleanup,
  ModuleSimplification,
  // The inliner, and the function passes that run between its visits.
  InlinerPipeline,
  ModuleOptimization,
  LinkTimeOptimization,
  LatePasses,
  CodeGeneration,
  StageCount,
} Stage;

// LLVM's own, and required, so that -opt-bisect-limit neither counts nor skips it.
#define MARKER_PASS "require<no-op-module>"

// Filled while the pipeline is built, so it is known before the first pass.
typedef struct PipelineShape {
  bool hasStart, hasSimplification, isPreLink, isFullLto;
} PipelineShape;

// Only ThinLTO's second run simplifies without having started a pipeline.
static inline bool isThinLto(PipelineShape shape) {
  return shape.hasSimplification && !shape.hasStart && !shape.isFullLto;
}

static inline Stage firstStage(PipelineShape shape) {
  if (shape.isFullLto)
    return LinkTimeOptimization;
  return shape.hasStart || shape.hasSimplification ? EarlyCleanup : PipelineStage;
}

// A linker's module is named after an object file, which is often a temporary one.
static inline Text moduleName(PipelineShape shape, const IrModule *module) {
  return isThinLto(shape) ? moduleSource(module) : moduleIdentifier(module);
}

// Empty without link-time optimization.
static inline const char *ltoFact(PipelineShape shape) {
  return shape.isFullLto ? "full" : isThinLto(shape) ? "thin" : shape.isPreLink ? "pre-link" : "";
}

static inline uint32_t stageId(Trace *trace, PipelineShape shape, Stage stage) {
  static const char *const names[StageCount] = {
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
  const char *phase = shape.isFullLto    ? "Full LTO: "
                      : isThinLto(shape) ? "ThinLTO: "
                      : shape.isPreLink  ? "Pre-link: "
                                         : "";
  char name[64];
  snprintf(name, sizeof name, "%s%s", phase, names[stage]);
  return textId(trace, textOf(name));
}
