//! What the reader must know about particular passes, since a dump shows only a pass's own unit.

use passdelta::engine::module_info::LtoPhase;

/// The passes of the default pipelines and of instrumentation that can change a size, as
/// `-filter-passes` names them. Giving that option keeps machine code out of the dumps. A pass that
/// is missing here still gets its changes, unless another such pass runs before the next dump.
pub const WATCHED: &str = "adce,aggressive-instcombine,alloc-token,always-inline,argpromotion,asan,\
    assign-guid,attributor,attributor-cgscc,bdce,bounds-checking,callsite-splitting,\
    canonicalize-aliases,chr,constraint-elimination,coro-annotation-elide,coro-cleanup,coro-early,\
    coro-elide,coro-split,correlated-propagation,cross-dso-cfi,ctx-instr-gen,dce,deadargelim,\
    declare-to-assign,dfa-jump-threading,dfsan,div-rem-pairs,drop-unnecessary-assumes,dse,\
    early-cse,ee-instrument,elim-avail-extern,embed-bitcode,expand-memcmp,\
    expand-variadics,float2int,globaldce,\
    globalopt,globalsplit,gvn,gvn-hoist,gvn-sink,hotcoldsplit,hwasan,indvars,\
    infer-address-spaces,inline,insert-gcov-profiling,instcombine,instrprof,instsimplify,\
    internalize,ipsccp,iroutliner,jump-table-to-switch,jump-threading,kcfi,lcssa,\
    libcalls-shrinkwrap,licm,loop-deletion,loop-distribute,loop-flatten,loop-fusion,loop-idiom,\
    loop-idiom-vectorize,loop-instsimplify,loop-interchange,loop-load-elim,loop-rotate,\
    loop-simplify,loop-simplifycfg,loop-sink,loop-unroll,loop-unroll-and-jam,loop-unroll-full,\
    loop-vectorize,loop-versioning-licm,lower-allow-check,lower-comment-string,\
    lower-constant-intrinsics,lower-expect,\
    lower-matrix-intrinsics,lowertypetests,mem2reg,memcpyopt,memprof,\
    memprof-context-disambiguation,mergefunc,mergeicmps,mldst-motion,module-inline,move-auto-init,msan,\
    name-anon-globals,newgvn,objc-arc,objc-arc-apelim,objc-arc-expand,openmp-opt,openmp-opt-cgscc,\
    partial-inliner,pgo-icall-prom,pgo-instr-gen,pgo-instr-use,pgo-memop-opt,pseudo-probe,\
    reassociate,rel-lookup-table-converter,rtsan,sample-profile,sancov-module,sccp,\
    simple-loop-unswitch,simplify-type-tests,simplifycfg,slp-vectorizer,speculative-execution,sroa,\
    tailcallelim,tsan,tsan-module,tysan,vector-combine,wholeprogramdevirt";

/// What a pass does, as far as blame depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Changes its own unit.
    Ordinary,
    /// Runs on the module, but deletes no function.
    KeepsFunctions,
    /// Changes no IR at all in a normal compile, so only a log of every pass shows it.
    Idle,
    /// Changes attributes or globals, but no size.
    Annotates,
    /// Runs other passes.
    Container,
    /// The container that walks the call graph, and at its end erases dead functions.
    CallGraphWalk,
    /// The container that visits every function of the module.
    FunctionWalk,
    /// Changes its unit, and then runs other passes on what it changed.
    Nests,
    /// Runs on a loop, whatever the banner calls its unit.
    OnLoops,
    /// Also deletes a callee once it has inlined the last call.
    Inliner,
    /// Also rewrites the callers of its unit.
    EditsCallers,
    /// Also adds functions.
    Splits,
}

impl Role {
    pub fn of(pass: &[u8]) -> Self {
        let class = pass.split(|&byte| byte == b'<').next().unwrap_or_default();
        match str::from_utf8(class).unwrap_or_default() {
            "RequireAnalysisPass"
            | "InvalidateAnalysisPass"
            | "RecomputeGlobalsAAPass"
            | "Annotation2MetadataPass"
            | "ForceFunctionAttrsPass"
            | "AnnotationRemarksPass"
            | "WarnMissedTransformationsPass"
            | "VerifierPass"
            | "PrintModulePass"
            | "BitcodeWriterPass"
            | "ThinLTOBitcodeWriterPass"
            | "forceattrs"
            | "Force set function attributes" => Self::Idle,
            "InferFunctionAttrsPass"
            | "PostOrderFunctionAttrsPass"
            | "ReversePostOrderFunctionAttrsPass"
            | "CalledValuePropagationPass"
            | "InferAlignmentPass"
            | "AlignmentFromAssumptionsPass"
            | "InjectTLIMappings"
            | "ConstantMergePass"
            | "CGProfilePass"
            | "AddDiscriminatorsPass"
            | "MemProfRemoveInfo"
            | "PGOForceFunctionAttrsPass"
            | "NoRecurseLTOInferencePass" => Self::Annotates,
            "ModuleToPostOrderCGSCCPassAdaptor" => Self::CallGraphWalk,
            "ModuleToFunctionPassAdaptor" => Self::FunctionWalk,
            "ModuleInlinerWrapperPass" | "CoroConditionalWrapper" => Self::Container,
            name if ["PassManager", "PassAdaptor", "RepeatedPass"]
                .iter()
                .any(|ending| name.ends_with(ending)) =>
            {
                Self::Container
            }
            "DeadArgumentEliminationPass" => Self::KeepsFunctions,
            "CoroCleanupPass" => Self::Nests,
            "LICMPass"
            | "LNICMPass"
            | "LoopRotatePass"
            | "LoopInstSimplifyPass"
            | "LoopSimplifyCFGPass"
            | "SimpleLoopUnswitchPass"
            | "LoopIdiomRecognizePass"
            | "LoopIdiomVectorizePass"
            | "IndVarSimplifyPass"
            | "LoopDeletionPass"
            | "LoopFullUnrollPass"
            | "LoopInterchangePass"
            | "LoopFlattenPass"
            | "LoopUnrollAndJamPass"
            | "LoopBoundSplitPass"
            | "LoopPredicationPass"
            | "LoopVersioningLICMPass"
            | "LoopStrengthReducePass" => Self::OnLoops,
            "InlinerPass"
            | "inline"
            | "always-inline"
            | "Function Integration/Inlining"
            | "Inliner for always_inline functions" => Self::Inliner,
            "ArgumentPromotionPass"
            | "CoroAnnotationElidePass"
            | "AttributorCGSCCPass"
            | "OpenMPOptCGSCCPass"
            | "argpromotion"
            | "Promote 'by reference' arguments to scalars" => Self::EditsCallers,
            "CoroSplitPass" | "coro-split" => Self::Splits,
            _ => Self::Ordinary,
        }
    }

    pub fn is_container(self) -> bool {
        matches!(self, Self::Container | Self::CallGraphWalk | Self::FunctionWalk)
    }

    pub fn can_change_sizes(self) -> bool {
        !self.is_container() && !matches!(self, Self::Idle | Self::Annotates)
    }

    pub fn is_on_call_graph(self) -> bool {
        matches!(self, Self::Inliner | Self::EditsCallers | Self::Splits)
    }
}

/// The value of the `lto` fact, by the passes that only one kind of pipeline has.
pub fn lto_phase(ran: impl Fn(&str) -> bool) -> LtoPhase {
    let continues = ran("IPSCCPPass") && ran("LowerTypeTestsPass") && !ran("CoroEarlyPass");
    if ran("CrossDSOCFIPass") {
        LtoPhase::Full
    } else if ran("NameAnonGlobalPass") && !continues {
        LtoPhase::PreLink
    } else if continues || ran("WholeProgramDevirtPass") {
        LtoPhase::Thin
    } else {
        LtoPhase::None
    }
}
