// Follows the back end, whose passes fire no callbacks, through its `size-info` remarks.
#pragma once

#include "native/probe/trace_writer.h"
#include "remark_tap.h"
#include "stages.h"

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineOptimizationRemarkEmitter.h"
#include "llvm/IR/LLVMRemarkStreamer.h"

namespace passdelta {

// The trace of one module's machine code.
class MachineTrace {
public:
  MachineTrace(const std::string &name, PipelineShape shape) {
    WITH_MEMORY(open(name, shape), fileFail(&file.file, ENOMEM));
  }

  MachineTrace(const MachineTrace &) = delete;
  MachineTrace &operator=(const MachineTrace &) = delete;
  ~MachineTrace() { WITH_MEMORY(trace.moduleEnd(probeTime), fileFail(&file.file, ENOMEM)); }

  // Ends a run of `pass` if the size is new.
  void recount(const llvm::MachineFunction &function, llvm::StringRef pass) {
    if (file.file.live)
      WITH_MEMORY(count(function, pass), fileFail(&file.file, ENOMEM));
  }

private:
  void open(const std::string &name, PipelineShape shape) {
    traceOpen(&file, true);
    trace.fact("name", name);
    trace.fact("part", "machine code");
    trace.fact("unit", "machine instructions");
    if (*ltoFact(shape))
      trace.fact("lto", ltoFact(shape));
    stage = TextId{stageId(&file, shape, CodeGeneration)};
    trace.passEnd({trace.pass("(input)"), stage, FunctionId::None}, NOT_TIMED, nanosecondsNow());
  }

  // LLVM's own figure counts CFI directives, labels and debug values, which are no code and come
  // with `-g`.
  void count(const llvm::MachineFunction &function, llvm::StringRef pass) {
    const uint64_t entered = nanosecondsNow();
    Counts counts;
    for (const llvm::MachineBasicBlock &block : function) {
      ++counts.blocks;
      for (const llvm::MachineInstr &instruction : block.instrs())
        counts.instructions += instruction.isMetaInstruction() || instruction.isBundle() ? 0 : 1;
    }
    Known &known = functions[&function.getFunction()];
    if (known.id == FunctionId::None) {
      const llvm::StringRef name = llvm::GlobalValue::dropLLVMManglingEscape(function.getName());
      known.id = trace.defineFunction(name.empty() ? "(unnamed " + std::to_string(unnamed++) + ")"
                                                   : name.str());
    }
    if (std::exchange(known.counts, counts) != counts) {
      trace.snapshot(known.id, counts);
      trace.passEnd({trace.pass(view(pass)), stage, known.id}, NOT_TIMED, entered);
    }
    probeTime += nanosecondsNow() - entered;
  }

  struct Known {
    FunctionId id = FunctionId::None;
    Counts counts;
  };

  Trace file{};
  TraceWriter trace{file};
  TextId stage{};
  llvm::DenseMap<const llvm::Function *, Known> functions;
  unsigned unnamed = 0;
  uint64_t probeTime = 0;
};

// Stays the context's handler until the compiler replaces it. A linker may never do that, so the
// trace ends when the last function has been printed.
class MachineObserver final : public RemarkTap {
public:
  static void attach(const llvm::Module &module, const PipelineShape &shape) {
    module.getContext().setDiagnosticHandler(std::make_unique<MachineObserver>(module, shape));
  }

  MachineObserver(const llvm::Module &module, const PipelineShape &shape)
      : RemarkTap(module.getContext()), context(module.getContext()),
        name(moduleName(shape, &module).data, moduleName(shape, &module).size), shape(shape) {}

  // Each machine pass asks this before it runs, and each function pass manager before a function.
  bool isAnalysisRemarkEnabled(llvm::StringRef pass) const override {
    return (pass == SizeInfo && !answersForUser && phase != Phase::Finished &&
            const_cast<MachineObserver *>(this)->wantsSizes()) ||
           RemarkTap::isAnalysisRemarkEnabled(pass);
  }

  // Passes do extra analysis for a remarks file, which they cannot see while it is held here.
  bool isPassedOptRemarkEnabled(llvm::StringRef pass) const override {
    return (usersFile && !answersForUser) || RemarkTap::isPassedOptRemarkEnabled(pass);
  }

private:
  enum class Phase : uint8_t { Waiting, Running, BetweenFunctions, Finished };
  static constexpr llvm::StringLiteral SizeInfo = "size-info";

  bool isListening() const override { return phase != Phase::Waiting && phase != Phase::Finished; }

  bool wantsSizes() {
    if (phase == Phase::Waiting)
      start();
    // A pass that changed blocks, or traded an instruction for a debug one, made no remark.
    if (current)
      trace->recount(*current, "(unattributed)");
    // Told yes, the manager would count the whole module before each function.
    return std::exchange(phase, Phase::Running) != Phase::BetweenFunctions;
  }

  void start() {
    // Another tap may have left the context filtering remarks.
    context.setDiagnosticHandler(context.getDiagnosticHandler());
    // The context writes every remark to the user's file before it calls the handler.
    if (context.getLLVMRemarkStreamer() && context.getMainRemarkStreamer()) {
      usersFile = std::make_unique<llvm::LLVMRemarkStreamer>(*context.getMainRemarkStreamer());
      context.setLLVMRemarkStreamer(nullptr);
    }
  }

  void read(const Remark &remark) override {
    const bool isSize = remark.getPassName() == SizeInfo;
    if (usersFile && (!isSize || RemarkTap::isAnalysisRemarkEnabled(SizeInfo)))
      usersFile->emit(remark);
    if (!isListening())
      return;
    if (isSize && remark.getRemarkName() == "FunctionMISizeChange")
      sizeChanged(llvm::cast<llvm::DiagnosticInfoMIROptimization>(remark));
    else if (remark.getPassName() == "asm-printer" && remark.getRemarkName() == "InstructionCount")
      functionPrinted(remark.getFunction());
  }

  void sizeChanged(const llvm::DiagnosticInfoMIROptimization &remark) {
    // It is about to be freed.
    if (&remark.getFunction() == lastPrinted)
      return;
    if (!trace)
      trace = std::make_unique<MachineTrace>(name, shape);
    current = remark.getBlock()->getParent();
    trace->recount(*current, argumentOf(remark, "Pass"));
  }

  void functionPrinted(const llvm::Function &function) {
    current = nullptr;
    lastPrinted = &function;
    phase = Phase::BetweenFunctions;
    if (++printed < definitions)
      return;
    // Passes of the back end add functions too.
    definitions = llvm::count_if(*function.getParent(), [](const llvm::Function &other) {
      return !other.isDeclarationForLinker();
    });
    if (printed < definitions)
      return;
    phase = Phase::Finished;
    trace.reset();
    if (usersFile)
      context.setLLVMRemarkStreamer(std::move(usersFile));
  }

  llvm::LLVMContext &context;
  const std::string name;
  const PipelineShape shape;
  Phase phase = Phase::Waiting;
  std::unique_ptr<MachineTrace> trace;
  std::unique_ptr<llvm::LLVMRemarkStreamer> usersFile;
  // The function that machine passes are running on.
  const llvm::MachineFunction *current = nullptr;
  const llvm::Function *lastPrinted = nullptr;
  int64_t printed = 0, definitions = 0;
};

// The pipeline that last ran on this thread. Compilers generate a module's code right after it.
inline thread_local PipelineShape lastShape;

inline void observeBackEnd(const llvm::Module &module) {
  MachineObserver::attach(module, lastShape);
}

// Registered as the probe is loaded, because the list of such hooks has no lock.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): the probe is built without exceptions.
const CodeGenerationHook backEndHook(isSwitchedOn("backend") ? observeBackEnd : nullptr);

inline void followIntoBackEnd(const llvm::Module &module, PipelineShape shape) {
  lastShape = shape;
  backEndHook.pipelineStarts(module);
}

} // namespace passdelta
