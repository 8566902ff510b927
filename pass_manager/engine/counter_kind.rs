//! The counters that passdelta understands. Readers ignore any other.

macro_rules! counter_kinds {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// What a counter counts, which decides what its keys and values mean.
        ///
        /// Values in brackets are left out when they were not measured. Equal keys add up.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum CounterKind {
            $($(#[$doc])* $variant,)*
        }

        impl CounterKind {
            /// Its name in a trace.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// The kind that a trace calls so.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

counter_kinds! {
    /// Variables that lost their location. Values: how many. Keys, if known: name, `file:line`,
    /// kind of loss.
    LostVariables = "lostvars",
    /// The bytes of a function's fixed stack objects, when they have changed. They do not add up: the
    /// last counts. Values: the bytes. Keys, if known: the symbol of the callee that brought most.
    Stack = "stack",
    /// Instructions that a pass created in the module. Values: how many.
    CreatedInstructions = "created_inst",
    /// Instructions that a pass deleted from the module. Values: how many.
    DeletedInstructions = "deleted_inst",
    /// Attributes that a pass added in a function. Keys: position (`functions`, `arguments`,
    /// `function returns`, `call sites` or `call site arguments`), attribute. Values: how many.
    Attribute = "attribute",
    /// A function's call sites. Keys: `inlined` or `not inlined`, kind of call. Values: how many,
    /// (executions in the profile).
    Calls = "calls",
    /// Why a function's call sites were not inlined. Keys: reason. Values: how many, (estimated
    /// frequency in thousandths, (executions in the profile)).
    NotInlined = "not_inlined",
    /// A callee that was inlined into a function. Keys: its symbol. Values: calls, instructions
    /// added, (cost, threshold). Those two do not add up: the costliest call's are kept.
    InlinedCallee = "inlined_callee",
    /// Any other figure of the inliner. Keys: description. Values: the figure in thousandths.
    InlinerFigure = "inliner_figure",
    /// A constant of the finished module. Keys: value, type. Values: uses, (uses at the start).
    Constant = "constant",
    /// A pass author's counter that adds up. Keys: pass, description. Values: how many.
    NamedSum = "sum",
    /// A pass author's counter that keeps its largest value. Keys and values as above.
    NamedMaximum = "maximum",
    /// A full recount disagreed with the cache. Keys: what differs. Values: cached, recounted.
    VerifyMismatch = "verify_mismatch",
    /// Nanoseconds spent inside the probe, reported after the last pass. Values: how many.
    ProbeTime = "probe_time",
    /// Nanoseconds of a run's duration in which its thread had no processor. Values: how many.
    Waited = "waited",
    /// When the pipeline ran, by the monotonic clock. Values: start, end.
    Clock = "clock",
    /// The functions of the call-graph cycle that a pass ran on. Values: some of their ids.
    Cycle = "cycle",
    /// A function as the optimizer got it. Values: a hash of its instructions, and one of the
    /// attributes that steer the optimizer. They can be compared only under one compiler.
    Arrival = "arrival",
    /// The functions that one referred to then. Values: the hashes of some of their symbols.
    Callees = "callees",
    /// A variable that has a location after the last pass. Keys: name, `file:line`. Values: 1.
    KeptVariable = "kept_variable",
    /// Swift's count of variables that were deleted. Values: how many.
    KilledVariables = "killedvars",
    /// Swift's count of variables that lost a part of their location. Values: how many.
    DegradedVariables = "degradedvars",
    /// On the baseline of a module that Swift counted. Keys: (`filtered`).
    SwiftSource = "swift_source",
    /// The first counter of a pass. Keys: (`recount`). Values: Swift's number and duration,
    /// (subpass).
    SwiftRun = "swift_run",
    /// A function's history rows. Keys: the name of each count. Values: each count.
    SwiftHistory = "swift_history",
    /// A function's or the module's change row. Keys: the name of the count. Values: old, new.
    SwiftChange = "swift_change",
}

impl CounterKind {
    /// The counters of debug variables, whose rows keep Swift's names.
    pub const VARIABLES: [Self; 3] =
        [Self::LostVariables, Self::KilledVariables, Self::DegradedVariables];
}
