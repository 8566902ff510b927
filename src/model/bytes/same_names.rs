//! Tells apart the objects of sources with one file name, such as `x/util.c` and `y/util.c`.
//!
//! An object names only the last part of its source's path, and in an archive it is no compile's
//! output. But a module has every function of its own object, and seldom all those of another.

use foldhash::{HashMap, HashSet};

use super::program::Programs;
use super::sources::source_name;
use crate::artifacts::contents::Kind;
use crate::model::function::FunctionSummary;
use crate::support::symbols::base_name;

/// An origin of one program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ObjectId {
    pub program: u32,
    pub origin: u32,
}

pub struct SameNames {
    /// For each name that several modules have: the objects of that source, with their functions.
    objects: HashMap<String, HashMap<ObjectId, Vec<String>>>,
    /// By a module's position: the objects of its name that it did not make.
    ruled_out: HashMap<usize, HashSet<ObjectId>>,
    /// How many of an object's functions the module lacks that has fitted it best so far.
    best_fits: HashMap<ObjectId, usize>,
}

impl SameNames {
    pub fn find(programs: &Programs) -> Self {
        let mut paths: HashMap<&str, HashSet<&str>> = HashMap::default();
        for module in programs.recording.modules() {
            paths.entry(source_name(module.info.name())).or_default().insert(module.info.name());
        }
        let shared = paths.into_iter().filter(|(_, paths)| paths.len() > 1);
        let mut objects: HashMap<_, _> =
            shared.map(|(name, _)| (name.to_owned(), HashMap::<_, Vec<_>>::default())).collect();
        for (program, contents) in (0..).zip(programs.all.iter().map(|program| &program.contents)) {
            for symbol in
                contents.symbols.iter().filter(|symbol| contents.kind(symbol.section) == Kind::Code)
            {
                if let Some(origin) = symbol.origin
                    && let object = &contents.origins[origin as usize]
                    && !(object.is_merged || object.is_partial_link)
                    && let Some(source) = &object.source
                    && let Some(namesakes) = objects.get_mut(source_name(source))
                    // Folded functions may be from several objects.
                    && symbol.aliases.is_empty()
                {
                    let functions = namesakes.entry(ObjectId { program, origin }).or_default();
                    functions.push(base_name(&symbol.name).to_owned());
                }
            }
        }
        Self { objects, ruled_out: HashMap::default(), best_fits: HashMap::default() }
    }

    /// Takes all functions of some modules. In each program, a module keeps the objects that have
    /// the fewest functions that it lacks, among those that have any of its own.
    ///
    /// Returns the objects that were given to an earlier module, and fit one of these better. That
    /// happens where the earlier one was not linked.
    pub fn compare(&mut self, functions: &[FunctionSummary]) -> HashSet<ObjectId> {
        self.ruled_out.clear();
        let mut mistaken = HashSet::default();
        for functions in functions.chunk_by(|a, b| a.module.position == b.module.position) {
            let module = functions[0].module;
            let Some(objects) = self.objects.get(source_name(module.info.name())) else { continue };
            let own: HashSet<_> =
                functions.iter().map(|function| base_name(&function.symbol)).collect();
            let (mut lacking, mut fewest) = (HashMap::default(), HashMap::default());
            for (&object, names) in objects {
                let count = names.iter().filter(|name| !own.contains(name.as_str())).count();
                if count < names.len() {
                    lacking.insert(object, count);
                    let least = fewest.entry(object.program).or_insert(count);
                    *least = count.min(*least);
                }
            }
            let ruled_out = self.ruled_out.entry(module.position).or_default();
            for (object, count) in lacking {
                let best = self.best_fits.get(&object).copied();
                if count > fewest[&object.program] || best.is_some_and(|best| count > best) {
                    ruled_out.insert(object);
                } else {
                    mistaken.extend(best.filter(|&best| count < best).map(|_| object));
                    self.best_fits.insert(object, count);
                }
            }
        }
        mistaken
    }

    pub fn rules_out(&self, function: &FunctionSummary, object: ObjectId) -> bool {
        self.ruled_out
            .get(&function.module.position)
            .is_some_and(|objects| objects.contains(&object))
    }
}
