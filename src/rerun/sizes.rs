//! The bytes of what a build that ran again has made.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use foldhash::HashMap;

use super::changed_files::ChangedFiles;
use super::plan::Plan;
use super::rebuild::{Built, Rebuilder, TaskFailed, Variation};
use super::task::TaskId;
use crate::artifacts::contents::{Bytes, Contents, Kind, Owner};
use crate::artifacts::exports::Exports;
use crate::artifacts::measure::{self, Measured, Thoroughness};
use crate::artifacts::regions::Region;
use crate::compilers::arguments::is_listed;
use crate::support::figures::count;
use crate::support::{demangle, symbols};

#[derive(Clone, Default)]
pub struct Sizes {
    pub bytes: Bytes,
    /// For each of the plan's products.
    pub products: Vec<u64>,
    /// By symbol, with its clones, copies, padding and unwind tables.
    pub functions: HashMap<String, u64>,
    /// By symbol: the largest stack frame among its clones and copies.
    pub frames: HashMap<String, u64>,
    /// Some product is stripped, or has code whose frames cannot be read.
    pub lacks_frames: bool,
    /// For each of the plan's products.
    pub regions: Vec<Vec<Region>>,
    pub exports: Exports,
    /// Some product has only intermediate code, which has no bytes yet.
    pub awaits_lto: bool,
    /// About what each function of an object adds to unwind tables that no symbol is charged for.
    pub unwind_bytes_per_function: u64,
}

#[derive(Clone, Copy)]
pub struct Resized<'s> {
    pub symbol: &'s str,
    pub old: u64,
    pub new: u64,
}

impl Sizes {
    pub fn measure(built: &Built, plan: &Plan) -> Result<Self> {
        let mut sizes = Self::default();
        for product in &plan.products {
            let files =
                [product.output, plan.as_linked(product.output)].map(|output| built.file(output));
            let added = sizes.add_product(&files[0], &files[1]);
            added.with_context(|| format!("cannot measure {}", product.label))?;
            let ran = built
                .ran
                .get(&plan.task_of(product.output))
                .filter(|_| !product.regions.is_empty());
            sizes.regions.push(ran.map_or(&product.regions, |ran| &ran.regions).clone());
        }
        Ok(sizes)
    }

    /// Without regions.
    pub fn of_files(products: &[PathBuf]) -> Result<Self> {
        let mut sizes = Self::default();
        for product in products {
            sizes.add_product(product, product)?;
            sizes.regions.push(Vec::new());
        }
        Ok(sizes)
    }

    /// `as_linked` is the same file before any `strip`.
    fn add_product(&mut self, file: &Path, as_linked: &Path) -> Result<()> {
        let Measured { mut contents, awaits_lto, is_linked, .. } =
            measure::file(file, None, Thoroughness::Everything)?;
        self.awaits_lto |= awaits_lto;
        self.exports.add_file(file)?;
        for kind in Kind::ALL {
            self.bytes.add(kind, contents.bytes().of(kind));
        }
        self.products.push(contents.bytes().total());
        if contents.is_stripped && as_linked != file && as_linked.exists() {
            contents = measure::file(as_linked, None, Thoroughness::Everything)?.contents;
        }
        if !is_linked {
            self.unwind_bytes_per_function = unwind_bytes_per_function(&contents);
        }
        self.lacks_frames |= contents.frames.is_none() || contents.is_stripped;
        for frame in contents.frames.iter().flatten() {
            let name = symbols::base_name(&contents.symbols[frame.symbol as usize].name);
            let largest = self.frames.entry(name.to_owned()).or_default();
            *largest = frame.bytes.max(*largest);
        }
        let shares = contents.shares.iter().filter_map(|share| match share.owner {
            Owner::Symbol(symbol) => Some((&contents.symbols[symbol as usize], share.bytes)),
            _ => None,
        });
        let own = contents.symbols.iter().map(|symbol| (symbol, symbol.bytes));
        for (symbol, bytes) in own.chain(shares) {
            if contents.kind(symbol.section) == Kind::Code {
                let name = symbols::base_name(&symbol.name).to_owned();
                *self.functions.entry(name).or_default() += bytes;
            }
        }
        Ok(())
    }

    /// Gives the functions of one name one symbol in both. A profile changes the hashes in Rust's symbols.
    pub fn match_by_name(&mut self, other: &mut Self) {
        let mut first_symbols: HashMap<String, String> = HashMap::default();
        let mut first_symbol = |symbol: String| {
            let name = demangle::symbol(&symbol).map_or_else(|| symbol.clone(), |name| name.full);
            first_symbols.entry(name).or_insert(symbol).clone()
        };
        for sizes in [self, other] {
            for (symbol, bytes) in BTreeMap::from_iter(mem::take(&mut sizes.functions)) {
                *sizes.functions.entry(first_symbol(symbol)).or_default() += bytes;
            }
            for (symbol, bytes) in mem::take(&mut sizes.frames) {
                let largest = sizes.frames.entry(first_symbol(symbol)).or_default();
                *largest = bytes.max(*largest);
            }
        }
    }

    /// The functions whose bytes differ. The largest change comes first.
    pub fn changes<'s>(&'s self, new: &'s Self) -> Vec<Resized<'s>> {
        differences(&self.functions, &new.functions)
    }

    /// The same for their stack frames.
    pub fn frame_changes<'s>(&'s self, new: &'s Self) -> Vec<Resized<'s>> {
        differences(&self.frames, &new.frames)
    }
}

fn unwind_bytes_per_function(contents: &Contents) -> u64 {
    let sections = contents.sections.iter();
    let tables = sections.filter(|section| is_listed(".eh_frame .ARM.exidx*", &section.name));
    let symbols = contents.symbols.iter();
    let functions = symbols.filter(|symbol| contents.kind(symbol.section) == Kind::Code).count();
    tables.map(|section| section.size).sum::<u64>() / functions.max(1) as u64
}

fn differences<'s>(
    old: &'s HashMap<String, u64>,
    new: &'s HashMap<String, u64>,
) -> Vec<Resized<'s>> {
    let size = |side: &HashMap<String, u64>, symbol: &str| side.get(symbol).copied().unwrap_or(0);
    let added = new.keys().filter(|symbol| !old.contains_key(*symbol));
    let resized =
        |symbol: &'s String| Resized { symbol, old: size(old, symbol), new: size(new, symbol) };
    let mut all: Vec<_> = old.keys().chain(added).map(resized).collect();
    all.retain(|function| function.old != function.new);
    all.sort_by_key(|function| (Reverse(function.old.abs_diff(function.new)), function.symbol));
    all
}

/// What is known about why these tasks did not do what they did in the recorded build.
pub fn why_it_differs(
    rebuilder: &Rebuilder,
    tasks: &BTreeSet<TaskId>,
    missing: Option<&BTreeSet<PathBuf>>,
) -> String {
    let (plan, mut changed) = (rebuilder.plan, ChangedFiles::default());
    for &task in tasks {
        let traces: Vec<_> =
            plan[task].modules.iter().flat_map(|module| module.whole_info()).collect();
        changed.add_task(plan, task, &traces, missing);
    }
    let outputs = plan.graph.output_ids().flat_map(|output| plan.graph[output].files());
    let outputs: BTreeSet<_> = outputs.map(|file| &*plan.graph[file].path).collect();
    let is_file_of_user = |path: &Path| !outputs.contains(path);
    for (path, readers) in rebuilder.files_read(is_file_of_user) {
        if let Some(&task) = readers.intersection(tasks).next() {
            changed.add_if_newer(&path, plan.graph[plan[task].command].start);
        }
    }
    if let Some(text) = changed.text() {
        return format!("{text}; record again");
    }
    let unchanged = "no file that it read has changed since the recording";
    if tasks.iter().any(|&task| plan[task].invocation.recorded_variables.is_none()) {
        format!(
            "{unchanged}, but it ran without its recorded environment, which only a recording that \
             this user made on this machine with this version has; record again"
        )
    } else {
        format!("{unchanged}, and it had the same environment")
    }
}

/// Runs these tasks unchanged. It is an error if that does not give the recorded bytes.
pub fn baseline<'a>(
    rebuilder: &Rebuilder<'a>,
    tasks: BTreeSet<TaskId>,
) -> Result<(Built<'a>, Sizes)> {
    let plan = rebuilder.plan;
    let built = match rebuilder.build(&Variation { tasks, ..Variation::default() }) {
        Ok(built) => built,
        Err(error) => {
            let failed: TaskFailed = error.downcast()?;
            let why = why_it_differs(rebuilder, &[failed.task].into(), Some(&failed.missing));
            bail!("the unchanged build does not run again: {why}. {failed}");
        }
    };
    let sizes = Sizes::measure(&built, plan)?;
    for (product, &bytes) in plan.products.iter().zip(&sizes.products) {
        if bytes != product.recorded_bytes {
            let needed = plan.edges.leading_to([product.output.command]);
            let needed = needed.into_iter().filter_map(|command| plan.task_for(command));
            let ran = needed.filter(|task| built.ran.contains_key(task)).collect();
            bail!(
                "the unchanged build gives {} bytes for {}, and the recording has {}: {}",
                count(bytes),
                product.label,
                count(product.recorded_bytes),
                why_it_differs(rebuilder, &ran, None)
            );
        }
    }
    Ok((built, sizes))
}
