//! How the inputs of two builds differ: compilers, linkers, flags, dependencies and sources.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashSet;
use passdelta::engine::module_info::{LtoPhase, ModuleInfo, fact};
use serde::Serialize;

use crate::compilers::arguments::{Argument, Arguments, Syntax, as_text};
use crate::compilers::invocation::Invocation;
use crate::compilers::registry;
use crate::model::bytes::sources::source_name;
use crate::recording::graph::{BuildCommand, BuildGraph, CommandKind, File, Role};
use crate::recording::{Module, Recording};
use crate::support::library_paths;

/// These options only name files or choose messages. Any effect on the code shows in the files that
/// are read.
const WITHOUT_EFFECT: &str = "-o --output -c -M* -I -L -isystem -iquote -include -W -Wall -Wextra -Wno-* -w \
    -fdiagnostics* -ffile-prefix-map -fdebug-prefix-map --out-dir --extern --emit --error-format \
    --json --check-cfg --diagnostic-width --color --cap-lints --warn --allow --deny --crate-name --remap-path-*";
const CARGO_NAMES: [&str; 3] = ["metadata=", "extra-filename=", "incremental="];
/// These options cannot make a pass treat the same function differently.
const OF_FRONT_END: &str = "-D -U -std --cfg --edition -g* -s";
const OF_THE_SYSTEM: [&str; 6] = ["/etc", "/lib", "/lib64", "/usr/share", "/usr/bin", "/dev"];
/// The name that stands in for a crate or file, for commands that only link.
const LINK: &str = "the link";

/// The crate or source file by which a module is found in both builds.
pub fn unit_of(module: &Module) -> &str {
    module.crate_name().unwrap_or_else(|| source_name(module.info.name()))
}

#[derive(Default)]
struct Unit {
    compilers: BTreeSet<String>,
    /// In the order of the command line, in which the later one wins.
    flags: Vec<String>,
    optimizer_flags: Vec<String>,
    /// The file names of its sources.
    sources: BTreeSet<String>,
}

/// What one build was given.
#[derive(Default)]
struct BuildInputs {
    units: BTreeMap<String, Unit>,
    linkers: BTreeSet<String>,
    versions: BTreeMap<String, BTreeSet<String>>,
    /// The paths of the sources, keyed by file name, since two builds may be in different folders,
    /// and then by length and checksum.
    sources: BTreeMap<String, BTreeMap<(u64, Option<u32>), PathBuf>>,
    has_commands: bool,
    has_lto: bool,
}

fn flags_of(command: &BuildCommand) -> Result<Vec<Argument>> {
    let invocation = Invocation::from_facts(&ModuleInfo { facts: command.facts.to_vec() })?;
    let syntax =
        registry::dialect_at(&invocation.program).map_or(&Syntax::PLAIN, |dialect| dialect.syntax);
    let has_effect = |argument: &Argument| {
        let value = argument.value.as_deref().unwrap_or_default();
        let is_warning = argument.is("-W*") && !argument.is("-Wl,* -Wa,* -Wp,*");
        argument.option.is_some()
            && !argument.is(WITHOUT_EFFECT)
            && !is_warning
            && !CARGO_NAMES.iter().any(|name| value.starts_with(name))
    };
    Ok(Arguments::parse(&invocation.words[1..], syntax)
        .all
        .into_iter()
        .filter(has_effect)
        .collect())
}

/// A flag as text, with any absolute path cut down to its file name.
fn flag_text(argument: &Argument) -> String {
    let word = |word: &std::ffi::OsString| {
        let word = as_text(word);
        word.split_once('/').map_or(word.clone(), |(start, _)| {
            let is_absolute = start.is_empty()
                || start.ends_with(['=', ','])
                || (start.len() == 2 && start.starts_with('-'));
            if is_absolute { format!("{start}{}", source_name(&word)) } else { word.clone() }
        })
    };
    argument.words.iter().map(word).collect::<Vec<_>>().join(" ")
}

fn is_after_link(module: &Module) -> bool {
    matches!(module.info.lto_phase(), LtoPhase::Thin | LtoPhase::Full)
}

fn is_of_project(path: &Path) -> bool {
    !library_paths::is_library(path) && !OF_THE_SYSTEM.iter().any(|folder| path.starts_with(folder))
}

impl BuildInputs {
    fn read(recording: &Recording) -> Result<Self> {
        let mut inputs = Self::default();
        let mut units_by_trace = BTreeMap::new();
        for module in recording.modules() {
            inputs.has_lto |= module.info.lto_phase() != LtoPhase::None;
            if is_after_link(module) {
                continue;
            }
            let unit = inputs.units.entry(unit_of(module).to_owned()).or_default();
            unit.compilers.extend(module.info.get(fact::COMPILER).map(str::to_owned));
            units_by_trace
                .extend(module.info.get(fact::PART_OF).map(|part| (part, unit_of(module))));
        }
        // The modules that an update has left alone only keep their crates and sources from
        // looking added or removed.
        let mut all_traces = HashSet::default();
        for module in recording.source_modules().filter(|module| !is_after_link(module)) {
            all_traces.extend(module.info.get(fact::PART_OF));
            let of_crate = module.info.get(fact::CRATE).and_then(|text| text.split_once(' '));
            if let Some((_, version)) = of_crate {
                let versions = inputs.versions.entry(unit_of(module).to_owned()).or_default();
                versions.insert(version.to_owned());
            }
        }
        let graph = recording.whole_graph()?;
        let mut is_source = vec![None; graph.files.len()];
        let edges = recording.whole_edges(&graph);
        for id in graph.command_ids().filter(|&id| graph[id].kind == CommandKind::Recorded) {
            let command = &graph[id];
            let traced =
                command.traces.iter().filter_map(|part| units_by_trace.get(&**part).copied());
            let mut units: BTreeSet<_> = traced.collect();
            if command.outputs.iter().any(|output| output.role == Role::Linked) {
                inputs.add_linkers(&graph, command);
                units.extend(units.is_empty().then_some(LINK));
            }
            let flags = (!units.is_empty()).then(|| flags_of(command).ok()).flatten();
            let has_stayed =
                units.is_empty() && command.traces.iter().any(|part| all_traces.contains(&**part));
            if flags.is_none() && !has_stayed {
                continue;
            }
            let mut files = edges.sources(&graph, id);
            files.retain(|&file| {
                let path = &graph[file].path;
                *is_source[file.index()].get_or_insert_with(|| is_of_project(path))
                    && !graph.writes(id, path)
            });
            let sources: BTreeSet<_> =
                files.into_iter().filter_map(|file| inputs.add_source(&graph[file])).collect();
            let Some(flags) = flags else { continue };
            inputs.has_commands = true;
            for name in units {
                let unit = inputs.units.entry(name.to_owned()).or_default();
                unit.sources.extend(sources.iter().cloned());
                unit.flags.extend(flags.iter().map(flag_text));
                unit.optimizer_flags
                    .extend(flags.iter().filter(|flag| !flag.is(OF_FRONT_END)).map(flag_text));
            }
        }
        Ok(inputs)
    }

    /// Returns its file name, unless its content is not known.
    fn add_source(&mut self, file: &File) -> Option<String> {
        let (content, name) = (file.content?, as_text(file.path.file_name()?));
        let versions = self.sources.entry(name.clone()).or_default();
        versions.insert((content.stamp.length, content.checksum), file.path.clone());
        Some(name)
    }

    fn add_linkers(&mut self, graph: &BuildGraph, command: &BuildCommand) {
        let programs = command.programs.iter().map(|&file| &graph[file].path);
        self.linkers.extend(
            programs
                .filter(|path| registry::is_linker(path))
                .map(|path| path.display().to_string()),
        );
    }

    fn compilers(&self) -> BTreeSet<String> {
        self.units.values().flat_map(|unit| unit.compilers.iter().cloned()).collect()
    }
}

#[derive(Serialize)]
pub struct Replacement {
    pub old: Vec<String>,
    pub new: Vec<String>,
}

#[derive(Serialize)]
pub struct FlagChange {
    pub removed: Vec<String>,
    pub added: Vec<String>,
    /// The crates or files whose commands differ in just this way.
    pub units: Vec<String>,
}

#[derive(Serialize)]
pub struct CrateChange {
    pub name: String,
    /// The versions in each build. One list is empty if only the other build has the crate.
    pub old: Vec<String>,
    pub new: Vec<String>,
}

#[derive(Serialize)]
pub struct SourceChange {
    pub path: String,
    pub status: &'static str,
}

#[derive(Default, Serialize)]
pub struct InputChanges {
    /// False if either recording lacks its commands. Then only the compilers are compared.
    pub flags_are_known: bool,
    pub sources_are_known: bool,
    pub compilers: Option<Replacement>,
    pub linkers: Option<Replacement>,
    pub flags: Vec<FlagChange>,
    pub crates: Vec<CrateChange>,
    pub sources: Vec<SourceChange>,
    #[serde(skip)]
    units: BTreeMap<String, UnitChange>,
    /// The crates and files whose own sources differ, or that both builds have in different
    /// versions.
    #[serde(skip)]
    changed_groups: BTreeSet<String>,
}

/// How the inputs of one crate or file differ.
#[derive(Clone, Default)]
pub struct UnitChange {
    /// The compiler or flags that differ, in words. Empty if none do.
    pub setup: String,
    pub has_other_compiler: bool,
    /// Whether the optimizer may treat the same function differently.
    pub has_other_optimizer: bool,
    pub has_other_source: bool,
}

fn replacement(old: BTreeSet<String>, new: BTreeSet<String>) -> Option<Replacement> {
    (old != new && !old.is_empty() && !new.is_empty())
        .then(|| Replacement { old: old.into_iter().collect(), new: new.into_iter().collect() })
}

fn lacking_in(own: &[String], other: &[String]) -> Vec<String> {
    let mut seen: BTreeSet<_> = other.iter().collect();
    own.iter().filter(|flag| seen.insert(flag)).cloned().collect()
}

impl FlagChange {
    /// The change in words, such as `-O2 → -Os`, `-fwrapv` or `no -fwrapv`.
    pub fn text(&self) -> String {
        match [&self.removed, &self.added].map(|flags| flags.join(" ")) {
            [removed, added] if removed.is_empty() => added,
            [removed, added] if added.is_empty() => format!("no {removed}"),
            [removed, added] => format!("{removed} → {added}"),
        }
    }
}

impl InputChanges {
    pub fn find(old: &Recording, new: &Recording) -> Result<Self> {
        let (old, new) = (BuildInputs::read(old)?, BuildInputs::read(new)?);
        let mut changes = Self {
            flags_are_known: old.has_commands && new.has_commands,
            sources_are_known: !old.sources.is_empty() && !new.sources.is_empty(),
            compilers: replacement(old.compilers(), new.compilers()),
            linkers: replacement(old.linkers.clone(), new.linkers.clone()),
            ..Self::default()
        };
        for name in old.versions.keys().chain(new.versions.keys()).collect::<BTreeSet<_>>() {
            let [old, new] = [&old, &new]
                .map(|side| Vec::from_iter(side.versions.get(name).cloned().unwrap_or_default()));
            changes.crates.extend((old != new).then(|| CrateChange {
                name: name.clone(),
                old,
                new,
            }));
        }
        let changed_files = if changes.sources_are_known {
            changes.add_sources(&old, &new)
        } else {
            BTreeSet::new()
        };
        changes.add_units(&old, &new, &changed_files);
        Ok(changes)
    }

    /// Notes the sources that were added, removed or changed, and returns their file names.
    fn add_sources(&mut self, old: &BuildInputs, new: &BuildInputs) -> BTreeSet<String> {
        let (none, folder) = (BTreeMap::new(), std::env::current_dir().unwrap_or_default());
        let mut names = BTreeSet::new();
        for name in old.sources.keys().chain(new.sources.keys()).collect::<BTreeSet<_>>() {
            let [before, after] = [old, new].map(|side| side.sources.get(name).unwrap_or(&none));
            let only_in = |own: &BTreeMap<_, PathBuf>, other: &BTreeMap<_, _>| -> Vec<PathBuf> {
                own.iter()
                    .filter(|(content, _)| !other.contains_key(*content))
                    .map(|(_, path)| path.clone())
                    .collect()
            };
            let (paths, status) = match (only_in(before, after), only_in(after, before)) {
                (gone, came) if came.is_empty() => (gone, "removed"),
                (gone, came) if gone.is_empty() => (came, "added"),
                (_, came) => (came, "changed"),
            };
            names.extend((!paths.is_empty()).then(|| name.clone()));
            let shown =
                |path: &Path| path.strip_prefix(&folder).unwrap_or(path).display().to_string();
            self.sources
                .extend(paths.iter().map(|path| SourceChange { path: shown(path), status }));
        }
        names
    }

    fn add_units(
        &mut self,
        old: &BuildInputs,
        new: &BuildInputs,
        changed_files: &BTreeSet<String>,
    ) {
        let has_other_link = [old, new].iter().any(|side| side.has_lto)
            && (self.linkers.is_some()
                || old.units.get(LINK).map(|unit| &unit.optimizer_flags)
                    != new.units.get(LINK).map(|unit| &unit.optimizer_flags));
        // Other crates matter, since a crate compiles the generics and inline functions it uses.
        let has_other_crate =
            !self.crates.is_empty() || changed_files.iter().any(|name| name.ends_with(".rs"));
        for name in old.units.keys().chain(new.units.keys()).collect::<BTreeSet<_>>() {
            let mut sources = [old, new]
                .into_iter()
                .filter_map(|side| side.units.get(name))
                .flat_map(|unit| &unit.sources);
            let is_updated = |change: &CrateChange| {
                change.name == *name && !change.old.is_empty() && !change.new.is_empty()
            };
            let has_own_change = sources.any(|file| changed_files.contains(file))
                || self.crates.iter().any(is_updated);
            self.changed_groups.extend(has_own_change.then(|| name.clone()));
            let (Some(before), Some(after)) = (old.units.get(name), new.units.get(name)) else {
                self.units.insert(
                    name.clone(),
                    UnitChange { has_other_source: true, ..UnitChange::default() },
                );
                continue;
            };
            let flags = FlagChange {
                removed: lacking_in(&before.flags, &after.flags),
                added: lacking_in(&after.flags, &before.flags),
                units: vec![name.clone()],
            };
            let has_other_compiler = before.compilers != after.compilers;
            let [old_flags, new_flags] =
                [before, after].map(|unit| BTreeSet::from_iter(&unit.optimizer_flags));
            let compiler = after.compilers.first().filter(|_| has_other_compiler).cloned();
            let change = UnitChange {
                setup: compiler.unwrap_or_else(|| flags.text()),
                has_other_compiler,
                has_other_optimizer: has_other_compiler
                    || has_other_link
                    || old_flags != new_flags
                    || !self.flags_are_known,
                has_other_source: has_own_change || (has_other_crate && !name.contains('.')),
            };
            self.units.insert(name.clone(), change);
            match self
                .flags
                .iter_mut()
                .find(|known| known.removed == flags.removed && known.added == flags.added)
            {
                Some(known) => known.units.push(name.clone()),
                None if flags.text().is_empty() || !self.flags_are_known => {}
                None => self.flags.push(flags),
            }
        }
    }

    pub fn unit(&self, name: &str) -> UnitChange {
        self.units.get(name).cloned().unwrap_or_default()
    }

    /// Whether the optimizer of any crate or file may behave differently.
    pub fn has_other_optimizer(&self) -> bool {
        !self.flags_are_known || self.units.values().any(|unit| unit.has_other_optimizer)
    }

    /// A crate's name with its two versions, if those differ.
    pub fn with_versions(&self, group: &str) -> String {
        match self.crates.iter().find(|change| Some(&*change.name) == group.split(' ').next()) {
            Some(CrateChange { name, old, new }) if !old.is_empty() && !new.is_empty() => {
                format!("{name} {} → {}", old.join(", "), new.join(", "))
            }
            _ => group.to_owned(),
        }
    }

    /// Whether the source of a crate, or of a file and what it includes, is known to be unchanged.
    pub fn has_same_source(&self, group: &str) -> bool {
        let name = source_name(group.split(' ').next().unwrap_or(group));
        self.sources_are_known && !self.changed_groups.contains(name)
    }
}
