//! The optional measurements. What is not captured is unknown, not zero.

/// How a user asks for a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    /// There is no flag for it alone. A route takes it if it can, and says nothing if it cannot.
    None,
    /// By this flag, which has other effects too and is declared with them.
    Shared(&'static str),
    /// By a flag that is generated from the table.
    Generated {
        /// clap's id.
        id: &'static str,
        /// With its dashes.
        long: &'static str,
        /// Its line in `--help`.
        help: &'static str,
    },
}

macro_rules! captures {
    ($($variant:ident, $name:literal, $flag:ident $(($long:literal))?, $text:literal;)*) => {
        /// A measurement beyond the sizes of functions.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "cli", derive(serde::Serialize, serde::Deserialize))]
        pub enum Capture {
            $(#[doc = $text] $variant,)*
        }

        impl Capture {
            /// Every capture, in the order in which messages list them.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in a trace, and for a probe.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// How a user asks for it.
            pub fn flag(self) -> Flag {
                match self { $(Self::$variant => captures!(@$flag $name $text $($long)?)),* }
            }
        }
    };
    (@None $name:literal $text:literal) => { Flag::None };
    (@Shared $name:literal $text:literal $long:literal) => { Flag::Shared($long) };
    (@Generated $name:literal $text:literal) => {
        Flag::Generated {
            id: concat!("stats_", $name),
            long: concat!("--stats-", $name),
            help: concat!("Capture ", $text),
        }
    };
}

captures! {
    Opcodes, "opcodes", None, "instructions by opcode";
    Times, "times", None, "the duration of each pass run";
    Memory, "memory", None, "the compiler's resident memory";
    Churn, "churn", None, "created and deleted instructions";
    Verify, "verify", Shared("--verify"), "a full recount after each pass";
    Variables, "variables", Shared("--stats-lost-variables"), "lost debug variables";
    Stack, "stack", Shared("--stats-stack"), "the bytes of fixed stack objects";
    Attributes, "attributes", Generated, "which pass added which attribute";
    Inlining, "inlining", Generated, "which calls were inlined, and why the others were not";
    Constants, "constants", Generated, "how often each constant is used";
    Backend, "backend", Shared("--backend"), "the passes over machine code";
}

impl Capture {
    /// The capture that a trace calls so.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|capture| capture.name() == name)
    }

    /// The flag that asks for it, with its dashes.
    pub fn long_flag(self) -> Option<&'static str> {
        match self.flag() {
            Flag::None => None,
            Flag::Shared(long) | Flag::Generated { long, .. } => Some(long),
        }
    }
}
