//! How cargo was started, so that it can build again with another profile.
//!
//! A profile decides the hashes in symbols and what build scripts are told. Only cargo itself
//! gives the exact result.

use std::env;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::compilers::arguments::{Arguments, Syntax, as_text, is_listed};
use crate::native::cache;
use crate::recording::secret::{Sealed, Secret};
use crate::session::protocol::CargoCall;
use crate::session::variables;

const SYNTAX: Syntax = Syntax {
    separate: "--config --color --manifest-path --profile -C -Z",
    passes_on: true,
    ..Syntax::PLAIN
};

/// One start of cargo. It is stored only under seal, which also shows that this user recorded it.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub program: OsString,
    pub words: Vec<OsString>,
    pub directory: OsString,
    pub environment: Vec<(OsString, OsString)>,
}

impl Start {
    pub fn from_call(call: &CargoCall) -> Self {
        let mut environment = call.environment.clone();
        let libraries = environment.iter().find(|(name, _)| name == variables::PRELOAD);
        let libraries = libraries.map(|(_, paths)| paths.clone()).unwrap_or_default();
        environment.retain(|(name, _)| {
            !variables::is_private(name) && variables::JOB_SERVERS.iter().all(|own| name != *own)
        });
        for (_, value) in environment.iter_mut().filter(|(name, _)| name == "LD_PRELOAD") {
            *value =
                env::join_paths(cache::without_libraries(value, &libraries)).unwrap_or_default();
        }
        let CargoCall { program, words, directory, .. } = call.clone();
        Self { program, words, directory, environment }
    }

    pub fn seal(&self, secret: &Secret) -> Option<Sealed> {
        secret.seal(&serde_json::to_vec(self).ok()?)
    }

    pub fn unseal(sealed: &Sealed, secret: &Secret) -> Option<Self> {
        serde_json::from_slice(&secret.unseal(sealed)?).ok()
    }

    fn arguments(&self) -> Arguments {
        Arguments::parse(&self.words[1..], &SYNTAX)
    }

    /// Whether the subcommand only builds. Other subcommands would run or install what they build.
    pub fn only_builds(&self) -> bool {
        let arguments = self.arguments();
        let mut words = arguments.inputs().map(|word| as_text(word.as_os_str()));
        words
            .find(|word| !word.starts_with('+'))
            .is_some_and(|word| is_listed("build b rustc", &word))
    }

    pub fn profile(&self) -> String {
        let arguments = self.arguments();
        // Short flags may be joined, as in `-qr`.
        let mut options = arguments.all.iter().filter_map(|argument| argument.option.as_deref());
        let is_release = options.any(|option| {
            option == "--release"
                || (option.contains('r') && option.chars().all(|letter| "-qrv".contains(letter)))
        });
        arguments.value("--profile").unwrap_or(if is_release { "release" } else { "dev" }).into()
    }

    pub fn variable(&self, name: &str) -> Option<&OsString> {
        self.environment.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    /// The command line that makes cargo print the path of the manifest that defines the profiles.
    pub fn words_to_locate_manifest(&self) -> Vec<OsString> {
        let mut words = vec![self.words[0].clone()];
        words.extend(["locate-project", "--workspace", "--message-format=plain"].map(Into::into));
        words.extend(self.arguments().words_where(|argument| argument.is("--manifest-path")));
        words
    }
}
