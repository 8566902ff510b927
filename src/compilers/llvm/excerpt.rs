//! Takes an excerpt where there is no probe, from the IR that LLVM prints around each pass.

use std::io::{self, BufRead, BufReader};
use std::process::Command;
use std::{mem, thread};

use anyhow::{Result, ensure};
use passdelta::engine::trace::bytes_as_text;

use super::dump_reader::{Banner, Kind};
use super::lld::Flavor;
use super::options;
use super::tool::Tool;
use crate::compilers::llvm::dump_reader::instructions_in;
use crate::compilers::rerun::{Excerpt, RunCompile, WantedChange, compile_fails};

/// From this version on, a loop pass can print its function without the whole module.
const LOOP_FUNCTION_SCOPE: u32 = 21;

pub fn take(
    tool: Tool,
    run: RunCompile,
    wanted: &WantedChange,
    major: u32,
    needs_module: bool,
) -> Result<Option<Excerpt>> {
    let scope = if needs_module || major < LOOP_FUNCTION_SCOPE { "module" } else { "loop-func" };
    let printing = [
        "-print-before-all".to_owned(),
        "-print-after-all".to_owned(),
        format!("-print-{scope}-scope"),
        format!("-filter-print-funcs={}", wanted.symbol),
        "-opt-bisect-limit=-1".to_owned(),
    ];
    let mut flags: Vec<_> =
        printing.iter().flat_map(|option| options::option_flags(tool, option)).collect();
    if tool == Tool::Lld {
        flags.extend(Flavor::Elf.one_thread());
    }
    // The dumps can run to gigabytes, so they are read as they come.
    let (dumps, printed) = io::pipe()?;
    let (status, search) = thread::scope(|scope| {
        let searching = scope.spawn(|| {
            let mut search = Search::new(wanted);
            for line in BufReader::new(dumps).split(b'\n').map_while(Result::ok) {
                search.line(&String::from_utf8_lossy(&line));
            }
            search
        });
        let mut job_server = Vec::new();
        let status = run(&flags, &mut |command: &mut Command| {
            job_server = options::withhold_job_tokens(command.stderr(printed.try_clone()?))?;
            Ok(())
        });
        drop(printed);
        (status, searching.join().expect("searching does not panic"))
    });
    if !status?.success() && search.banner.is_none() {
        return Err(compile_fails(&search.text));
    }
    let excerpt = search.finish();
    ensure!(
        wanted.sizes.0 > 0 || excerpt.as_ref().is_some_and(|excerpt| excerpt.before.is_empty()),
        "LLVM's dumps do not show the pass that created this function; choose a later change with \
         --pass-number, or install what `passdelta doctor` names for the probe"
    );
    Ok(excerpt)
}

/// A banner with a dump under it.
struct Heading {
    is_before: bool,
    pass: String,
    /// The number that -opt-bisect-limit has just given out, and the name that it printed.
    bisect: Option<(u64, String)>,
}

struct Search<'a> {
    wanted: &'a WantedChange,
    banner: Option<Heading>,
    /// What has followed the banner.
    text: String,
    bisect: Option<(u64, String)>,
    /// The dump before a run of the wanted pass that has not ended.
    before: Option<(Heading, String)>,
    nearest: Option<Excerpt>,
    /// Runs of IPSCCP, which each standard pipeline has once.
    pipelines: usize,
}

impl<'a> Search<'a> {
    fn new(wanted: &'a WantedChange) -> Self {
        Self {
            wanted,
            banner: None,
            text: String::new(),
            bisect: None,
            before: None,
            nearest: None,
            pipelines: 0,
        }
    }

    fn line(&mut self, line: &str) {
        if let Some(rest) = line.strip_prefix("BISECT: running pass (") {
            let (number, rest) = rest.split_once(") ").unwrap_or_default();
            let (name, unit) = rest.split_once(" on ").unwrap_or_default();
            self.bisect = number.parse().ok().map(|number| (number, name.to_owned()));
            self.pipelines += usize::from(["ipsccp", "IPSCCPPass"].contains(&name));
            // That pass may run on another function, and then prints nothing.
            if unit != "[module]" && !unit.contains(&self.wanted.symbol) && !unit.contains("loop") {
                self.bisect = None;
            }
        } else if let Some((banner, _)) = Banner::parse(line.as_bytes())
            && banner.kind.has_dump()
        {
            self.end_dump();
            self.banner = Some(Heading {
                is_before: banner.kind == Kind::Before,
                pass: bytes_as_text(banner.pass),
                bisect: self.bisect.take(),
            });
        } else if self.banner.as_ref().is_none_or(|banner| self.wanted.may_be_by(&banner.pass)) {
            self.text.extend([line, "\n"]);
        }
    }

    fn end_dump(&mut self) {
        let text = mem::take(&mut self.text);
        let Some(banner) = self.banner.take() else { return };
        if !self.wanted.may_be_by(&banner.pass) {
            return;
        }
        // The filter prints nothing where the function does not exist: after the pass that deletes
        // it, and before the one that adds it.
        match (self.before.take(), banner.is_before) {
            (unanswered, true) => {
                self.weigh_deletion(unanswered);
                self.before = Some((banner, text));
            }
            (Some((start, module)), false) => self.weigh(start, module, &text),
            (None, false) => self.weigh(banner, String::new(), &text),
        }
    }

    fn weigh_deletion(&mut self, unanswered: Option<(Heading, String)>) {
        if let Some((start, module)) = unanswered.filter(|_| self.wanted.sizes.1 == 0) {
            self.weigh(start, module, "");
        }
    }

    fn weigh(&mut self, start: Heading, module: String, dump_after: &str) {
        let symbol = &self.wanted.symbol;
        let (before, after) = (definition(&module, symbol), definition(dump_after, symbol));
        let sizes = (instructions_in(&before), instructions_in(&after));
        let distance = |sizes| self.wanted.distance(sizes);
        if self.nearest.as_ref().is_none_or(|nearest| distance(sizes) < distance(nearest.sizes)) {
            let (number, name) = start.bisect.unzip();
            self.nearest = Some(Excerpt {
                // Before LLVM 22, the bisect line has the class name too.
                pipeline_name: name.filter(|name| *name != start.pass),
                bisect_limit: number.map(|number| number.saturating_sub(1)),
                pass: start.pass,
                sizes,
                before,
                after,
                module,
                module_after: String::new(),
                has_several_modules: false,
            });
        }
    }

    fn finish(mut self) -> Option<Excerpt> {
        self.end_dump();
        let unanswered = self.before.take();
        self.weigh_deletion(unanswered);
        Some(Excerpt { has_several_modules: self.pipelines > 1, ..self.nearest? })
    }
}

/// The text of one function in a dump, or nothing.
pub fn definition(dump: &str, symbol: &str) -> String {
    let names = [format!("@{symbol}("), format!("@\"{symbol}\"(")];
    let is_start =
        |line: &&str| line.starts_with("define ") && names.iter().any(|name| line.contains(name));
    let mut text = String::new();
    for line in dump.lines().skip_while(|line| !is_start(line)) {
        text.extend([line, "\n"]);
        if line == "}" {
            break;
        }
    }
    text
}
