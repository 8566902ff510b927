//! The choices for a whole build that may make it smaller.

use super::arguments::{Arguments, as_text};

/// What a setting may cost. They are in the order in which one would accept them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    None,
    Speed,
    /// The text says how the program would behave differently.
    Behaviour(&'static str),
}

#[derive(Debug, PartialEq)]
pub struct Setting {
    /// As the user would write it: flags, or a line of a cargo profile.
    pub title: &'static str,
    pub flags: &'static str,
    pub risk: Risk,
    /// It is an optimization level, so it replaces any other.
    pub is_level: bool,
    /// It does nothing unless the same compiler also links.
    pub needs_link: bool,
    /// It is tried only if one of these passes added code, if any are listed.
    pub passes: &'static str,
    /// It is tried only if the program has or imports one of these symbols, if any are listed.
    pub symbols: &'static str,
    /// What the machine that runs the program must have.
    pub requirement: Option<&'static str>,
}

impl Setting {
    pub const fn safe(flags: &'static str) -> Self {
        Self {
            title: flags,
            flags,
            risk: Risk::None,
            is_level: false,
            needs_link: false,
            passes: "",
            symbols: "",
            requirement: None,
        }
    }

    pub const fn at_link(flags: &'static str) -> Self {
        Self { needs_link: true, ..Self::safe(flags) }
    }

    pub const fn slower(flags: &'static str) -> Self {
        Self { risk: Risk::Speed, ..Self::safe(flags) }
    }

    pub const fn level(flags: &'static str) -> Self {
        Self { is_level: true, ..Self::slower(flags) }
    }

    pub const fn against(flags: &'static str, passes: &'static str) -> Self {
        Self { passes, ..Self::slower(flags) }
    }

    pub const fn packed_relocations(flags: &'static str) -> Self {
        Self { requirement: Some("glibc 2.36 or musl 1.2.4"), ..Self::at_link(flags) }
    }

    pub const fn in_profile(self, title: &'static str) -> Self {
        Self { title, ..self }
    }

    pub fn is_in_profile(&self) -> bool {
        self.title != self.flags
    }

    pub fn caveat(&self) -> Option<&'static str> {
        match self.risk {
            Risk::Behaviour(caveat) => Some(caveat),
            Risk::None | Risk::Speed => None,
        }
    }

    pub const GC_SECTIONS: Self =
        Self::at_link("-ffunction-sections -fdata-sections -Wl,--gc-sections");
    pub const PACKED_RELOCATIONS: Self = Self::packed_relocations("-Wl,-z,pack-relative-relocs");
    pub const NO_ASSERTIONS: Self = Self {
        risk: Risk::Behaviour("assertions are not checked"),
        symbols: "__assert*",
        ..Self::safe("-DNDEBUG")
    };
    pub const NO_UNWIND_TABLES: Self = Self {
        risk: Risk::Behaviour("backtraces and profilers cannot walk through C code"),
        ..Self::safe("-fno-asynchronous-unwind-tables")
    };
}

/// Whether only a command that links makes use of this flag.
pub fn is_link_flag(flag: &str) -> bool {
    ["-Wl,", "-fuse-ld=", "-Clink-arg=", "-Clto="].iter().any(|start| flag.starts_with(start))
}

/// How much an optimization level, without its `-O`, favours size.
pub fn rank_of_level(level: &str) -> usize {
    ["2", "s", "z"].iter().position(|known| *known == level).map_or(0, |place| place + 1)
}

/// Whether some word has the linker's option in this flag, perhaps among others.
pub fn has_linker_option(arguments: &Arguments, flag: &str) -> bool {
    let option = flag.rsplit(',').next().unwrap_or(flag);
    arguments.words_where(|_| true).iter().any(|word| as_text(word).contains(option))
}

/// [`Dialect::has_flag`](super::dialect::Dialect::has_flag) for the compilers that take GCC's flags.
pub fn has_flag_in_c(arguments: &Arguments, flag: &str) -> bool {
    let words: Vec<_> = arguments.words_where(|_| true).iter().map(|word| as_text(word)).collect();
    if let Some(level) = flag.strip_prefix("-O") {
        let own = words.iter().rev().find_map(|word| word.strip_prefix("-O"));
        rank_of_level(own.unwrap_or_default()) >= rank_of_level(level)
    } else if flag == "-flto" {
        arguments.is_turned_on("-flto", "-fno-lto")
    } else if is_link_flag(flag) {
        has_linker_option(arguments, flag)
    } else {
        words.iter().any(|word| word == flag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compilers::arguments::Syntax;

    #[test]
    fn a_flag_is_found_however_it_is_spelled() {
        for (line, flag, has_it) in [
            ("-O2 -Os", "-Os", true),
            ("-Os -O2", "-Os", false),
            ("-Oz", "-Os", true),
            ("-O3", "-O2", false),
            ("-flto=auto", "-flto", true),
            ("-flto -fno-lto", "-flto", false),
            ("-Wl,-Map=a,--gc-sections", "-Wl,--gc-sections", true),
            ("-Xlinker --gc-sections", "-Wl,--gc-sections", true),
            ("-fdata-sections", "-ffunction-sections", false),
        ] {
            let arguments = Arguments::parse(line.split(' '), &Syntax::PLAIN);
            assert_eq!(has_flag_in_c(&arguments, flag), has_it, "{line}: {flag}");
        }
    }
}
