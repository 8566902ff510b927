//! Sorts lines into banners, dumps and foreign text, and dumps into modules.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::time::Instant;
use std::{io, mem};

use hashbrown::{DefaultHashBuilder, HashSet};
use passdelta::engine::module_info::ModuleInfo;

use super::banner::{self, Banner, Dialect, Kind};
use super::broken_names::BrokenNames;
use super::ending::{Context, End};
use super::evidence::Caveat;
use super::ir::{Extent, Line, Parser, View};
use super::lines::MAX_LINE_BYTES;
use super::module::Module;
use super::names::Symbol;
use super::passes::Role;
use crate::recording::TraceOutput;

/// The most memory that one module's names, runs and sizes may take.
pub const MAX_HELD_BYTES: usize = 512 << 20;
/// Memory is added up once in this many bytes of input.
const AUDIT_INTERVAL: usize = 1 << 20;

#[derive(Debug)]
pub enum Fault {
    Interleaved,
    /// A banner has other text before it on its line.
    Displaced,
    DiffForm,
    LongLine,
    LargeModule,
    Io(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// What is known about a compiler whose flags passdelta chose.
#[derive(Clone, Copy)]
pub struct Live {
    /// Lines of `-debug-pass-manager` are passdelta's own.
    pub has_debug_lines: bool,
    pub inliner_leaves_stubs: bool,
}

/// The last banner, kept until its dump is read.
struct Pending {
    form: Option<(Kind, Dialect)>,
    pass: Vec<u8>,
    unit: Vec<u8>,
    time: Option<Instant>,
}

impl Pending {
    fn banner(&self) -> Option<Banner<'_>> {
        let (kind, dialect) = self.form?;
        Some(Banner { kind, dialect, pass: &self.pass, unit: &self.unit })
    }
}

pub struct Reader<'a> {
    traces: &'a TraceOutput,
    name: &'a str,
    live: Option<Live>,
    parser: Parser,
    module: Module,
    pending: Pending,
    is_in_dump: bool,
    /// Hashes of the functions of finished modules.
    former_functions: HashSet<u64>,
    hasher: DefaultHashBuilder,
    unaudited_bytes: usize,
    broken_names: BrokenNames,
    /// After a fault, lines are still sorted but nothing is recorded.
    has_given_up: bool,
    pub modules: usize,
    pub banners: u64,
    pub caveats: BTreeSet<Caveat>,
}

impl<'a> Reader<'a> {
    pub fn new(traces: &'a TraceOutput, name: &'a str, live: Option<Live>) -> Self {
        Self {
            traces,
            name,
            live,
            parser: Parser::new(),
            module: Module::new(live.is_some_and(|live| live.inliner_leaves_stubs)),
            pending: Pending { form: None, pass: Vec::new(), unit: Vec::new(), time: None },
            is_in_dump: false,
            former_functions: HashSet::new(),
            hasher: DefaultHashBuilder::default(),
            unaudited_bytes: 0,
            broken_names: BrokenNames::default(),
            has_given_up: false,
            modules: 0,
            banners: 0,
            caveats: BTreeSet::new(),
        }
    }

    fn new_module(&self) -> Module {
        Module::new(self.live.is_some_and(|live| live.inliner_leaves_stubs))
    }

    /// Takes a line without its ending, and returns whether it belongs to the dumps. `is_plain`
    /// promises that the line names no global.
    #[inline(always)]
    pub fn line(&mut self, line: &[u8], is_plain: bool) -> Result<bool, Fault> {
        self.unaudited_bytes += line.len() + 1;
        if self.unaudited_bytes > AUDIT_INTERVAL {
            self.audit()?;
        }
        // Most lines are in a function, and neither start nor end as a banner may.
        let may_be_banner =
            matches!(line, [b'*' | b';' | b'#' | b'R', ..] | [b' ', b'R', ..] | [.., b'*']);
        if self.parser.is_in_function() && !may_be_banner {
            let parsed = self.parser.line(line, is_plain, &mut self.module.symbols);
            return if matches!(parsed, Line::Ir) { Ok(true) } else { self.react(parsed, line) };
        }
        self.other_line(line)
    }

    fn other_line(&mut self, line: &[u8]) -> Result<bool, Fault> {
        let joined;
        let mut line = line;
        if !self.broken_names.unfinished.is_empty() {
            joined = [&mem::take(&mut self.broken_names.unfinished), line].concat();
            line = &joined;
        }
        if line.len() < MAX_LINE_BYTES && self.broken_names.keep(line, &self.module.symbols) {
            return Ok(true);
        }
        if let Some((banner, rest)) = Banner::parse(line) {
            self.banner(banner)?;
            return Ok(rest.is_empty() || self.dump_line(rest).map(|_| true)?);
        }
        if self.live.is_some_and(|live| live.has_debug_lines)
            && !self.parser.is_in_function()
            && let Some(banner) = Banner::parse_debug_line(line)
        {
            return banner.map_or(Ok(()), |banner| self.banner(banner)).map(|()| true);
        }
        if self.live.is_none() && banner::is_displaced(line) {
            // Before the first dump, this may be the prose of a bug report.
            return if self.banners > 0 { Err(Fault::Displaced) } else { Ok(false) };
        }
        if self.is_in_dump { self.dump_line(line) } else { Ok(false) }
    }

    #[cold]
    fn audit(&mut self) -> Result<(), Fault> {
        self.unaudited_bytes = 0;
        let former = self.former_functions.len() * size_of::<u64>();
        match self.module.held_bytes() + self.parser.held_bytes() + former > MAX_HELD_BYTES {
            true => Err(Fault::LargeModule),
            false => Ok(()),
        }
    }

    fn dump_line(&mut self, line: &[u8]) -> Result<bool, Fault> {
        let parsed = self.parser.line(line, false, &mut self.module.symbols);
        self.react(parsed, line)
    }

    fn react(&mut self, parsed: Line, line: &[u8]) -> Result<bool, Fault> {
        match parsed {
            Line::Ir => {}
            Line::ModuleId(name) => {
                if self.module.identifier.as_ref().is_some_and(|known| known != name) {
                    self.end_module(End::Finished)?;
                }
                self.module.identifier = Some(name.to_vec());
            }
            Line::SourceFile(name) => self.module.source_file = Some(name.into_owned()),
            Line::Misplaced => return Err(Fault::Interleaved),
            // One thread prints both dumps and diagnostics, so the next lines continue this
            // diagnostic.
            Line::Foreign if self.live.is_some() => {
                self.is_in_dump = self.parser.is_in_function();
                return Ok(false);
            }
            Line::Foreign => {
                let is_diff = matches!(line, [b'+' | b'-', b' ', b' ', b'%' | b'a'..=b'z', ..])
                    || line.starts_with(b"*** IR for function ");
                let has_ir = self.parser.is_in_function() || !self.parser.view().is_empty();
                return if is_diff && !has_ir { Err(Fault::DiffForm) } else { Ok(false) };
            }
        }
        Ok(true)
    }

    fn banner(&mut self, banner: Banner) -> Result<(), Fault> {
        if self.parser.is_in_function() {
            return Err(Fault::Interleaved);
        }
        self.banners += 1;
        // The first pass is announced before the module that it runs on is printed.
        let is_first_pass =
            banner.kind == Kind::Start && matches!(self.pending.form, Some((Kind::Running, _)));
        if !is_first_pass {
            self.apply_pending(false)?;
        }
        if self.starts_pipeline(&banner) {
            self.end_module(End::Finished)?;
        }
        self.apply_pending(false)?;

        let pending = &mut self.pending;
        pending.form = Some((banner.kind, banner.dialect));
        banner.pass.clone_into(&mut pending.pass);
        banner.unit.clone_into(&mut pending.unit);
        pending.time = self.live.filter(|_| banner.kind == Kind::Running).map(|_| Instant::now());
        self.is_in_dump = banner.kind.has_dump();
        self.parser.counts_loops = self.module.evidence.may_hide_loop_passes();
        Ok(())
    }

    /// Whether a banner starts a second pipeline, which may run on a module of the same name.
    fn starts_pipeline(&self, banner: &Banner) -> bool {
        let (module, evidence) = (&self.module, &self.module.evidence);
        if banner.kind == Kind::Start {
            return module.has_runs();
        }
        if evidence.lists_unchanged || banner.dialect == Dialect::Legacy || !module.has_runs() {
            return false;
        }
        let follows_pre_link = || module.has_ended("NameAnonGlobalPass");
        match banner.pass {
            _ if evidence.reached_back_end => true,
            b"Annotation2MetadataPass" => module.has_ended("Annotation2MetadataPass"),
            b"MemProfContextDisambiguation"
            | b"MemProfRemoveInfo"
            | b"PGOIndirectCallPromotion"
            | b"CrossDSOCFIPass" => follows_pre_link(),
            _ => false,
        }
    }

    fn apply_pending(&mut self, is_cut: bool) -> Result<(), Fault> {
        let Some(banner) = self.pending.banner() else { return Ok(()) };
        let mut view = self.parser.take_view();
        view.is_partial = is_cut && !view.has_trailer;
        if self.live.is_none() && self.is_from_another_thread(&banner, &view) {
            return Err(Fault::Interleaved);
        }
        if !self.has_given_up {
            self.module.apply(banner, view, self.pending.time);
        }
        self.pending.form = None;
        Ok(())
    }

    /// Catches output that was mixed a line or a dump at a time.
    fn is_from_another_thread(&self, banner: &Banner, view: &View) -> bool {
        let symbols = &self.module.symbols;
        let unit = banner.unit.strip_prefix(b"\x01").unwrap_or(banner.unit);
        if matches!(unit, [] | [b'[' | b'(', ..]) || banner.dialect == Dialect::Legacy {
            return false;
        }
        let is_function = || banner.as_loop().is_none() && Role::of(banner.pass) != Role::OnLoops;
        let shows_another = view.extent == Extent::Functions
            && view.functions.iter().any(|(function, _)| symbols.get(function.0) != unit);
        let is_stranger = || {
            self.module.attribution.has_whole_baseline
                && self.former_functions.contains(&self.hasher.hash_one(unit))
                && symbols
                    .find(unit)
                    .is_none_or(|known| !self.module.attribution.has_shown(Symbol(known)))
                && !self.module.attribution.expects_new_functions()
        };
        (shows_another || (!self.former_functions.is_empty() && is_stranger())) && is_function()
    }

    fn end_module(&mut self, end: End) -> Result<(), Fault> {
        let fresh = self.new_module();
        let module = mem::replace(&mut self.module, fresh);
        self.broken_names = BrokenNames::default();
        if module.is_empty() || self.has_given_up {
            return Ok(());
        }
        if self.live.is_none() {
            let names = module.attribution.defined().map(|function| module.symbols.get(function.0));
            self.former_functions.extend(names.map(|name| self.hasher.hash_one(name)));
        }
        let caveats = module.write(end, &self.context(), self.traces)?;
        self.caveats.extend(caveats);
        self.modules += 1;
        Ok(())
    }

    fn context(&self) -> Context<'_> {
        Context {
            name: self.name,
            position: self.modules,
            is_live: self.live.is_some(),
            opcodes: &self.parser.opcodes.names,
        }
    }

    /// The header of the module that is being read.
    pub fn module_info(&self) -> ModuleInfo {
        self.module.info(&self.context())
    }

    pub fn give_up(&mut self) {
        self.has_given_up = true;
        self.parser.take_view();
        self.module = self.new_module();
        self.broken_names = BrokenNames::default();
    }

    /// Whether the lines so far stop inside a dump, or before a default pipeline's last pass.
    pub fn seems_cut_off(&self) -> bool {
        let (module, view) = (&self.module, self.parser.view());
        let ran = |pass: &str| self.pending.pass == pass.as_bytes() || module.has_seen(pass);
        let lacks_end = ran("Annotation2MetadataPass") && !ran("AnnotationRemarksPass");
        let awaits_more = match self.pending.form {
            Some((Kind::Start | Kind::Running, _)) => true,
            Some((kind, dialect)) => {
                kind.has_dump() && dialect != Dialect::Legacy && view.is_empty()
            }
            None => false,
        };
        self.parser.is_in_function() || (!self.is_in_back_end() && (lacks_end || awaits_more))
    }

    /// Whether a dump of the module has not yet come to what follows its functions.
    pub fn awaits_trailer(&self) -> bool {
        self.parser.view().extent == Extent::Module && !self.parser.view().has_trailer
    }

    pub fn is_in_back_end(&self) -> bool {
        let evidence = &self.module.evidence;
        evidence.reached_back_end
            || (evidence.is_modern && matches!(self.pending.form, Some((_, Dialect::Legacy))))
    }

    /// Whether the last banner starts a pass.
    pub fn is_in_pass(&self) -> bool {
        matches!(self.pending.form, Some((Kind::Running | Kind::Before, _)))
    }

    pub fn finish(&mut self, end: End) -> Result<(), Fault> {
        self.apply_pending(end != End::Finished)?;
        self.end_module(end)
    }
}
