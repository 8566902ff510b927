//! A comparison for people: in a terminal, or as Markdown.

use super::account::{self, Line};
use super::memory;
use crate::artifacts::contents::Kind;
use crate::model::bytes::comparison::{ByteComparison, ByteDiff};
use crate::model::causes::cause::{Cause, CauseKind};
use crate::model::comparison::{Comparison, FunctionDiff, FunctionStatus, UnitDiff};
use crate::model::contribution::Contribution;
use crate::model::gate::{Gate, Gates};
use crate::model::memory::comparison::MemoryComparison;
use crate::model::time::comparison::{TimeChange, TimeComparison, is_beyond_noise};
use crate::rerun::confirm::Confirmation;
use crate::support::figures::{self, change, count};
use crate::support::message::{duration, printable};
use crate::views::text_table::{NAME_CHARS, TextTable, code_span};
use crate::views::{byte_tables, regions};

pub struct Prose {
    pub is_markdown: bool,
    /// How many lines each table has at most.
    pub top: usize,
}

impl Prose {
    pub fn comparison(
        &self,
        comparison: &Comparison,
        gates: &Gates,
        confirmation: Option<&Confirmation>,
    ) -> String {
        let mut parts = Vec::new();
        if let Some(MemoryComparison { regions, .. }) = &comparison.memory {
            parts.extend(
                regions::verdicts(regions).iter().map(|sentence| self.quoted(sentence) + "\n"),
            );
            parts.push(self.table(&regions::changes_table(regions), 0));
        }
        for (side, is_complete, alone) in [
            ("old", comparison.old_is_complete, &comparison.only_old),
            ("new", comparison.new_is_complete, &comparison.only_new),
        ] {
            if !is_complete {
                parts.push(format!(
                    "The {side} recording is incomplete: its sizes are not final.\n"
                ));
            }
            parts.extend(alone.iter().map(|unit| {
                format!("Not compared: only the {side} recording has {}.\n", self.quoted(unit.0))
            }));
        }
        if let [old, new] = comparison.lacks_bytes
            && old != new
        {
            parts.push(format!(
                "Not compared: the {} recording has no bytes.\n",
                if old { "old" } else { "new" }
            ));
        }
        parts.push(self.lines(
            "What differs in the inputs",
            &account::inputs(&comparison.inputs, self.top),
            false,
        ));
        if let Some((bytes, causes)) = comparison.bytes.as_ref().zip(comparison.causes.as_ref()) {
            let totals = causes.totals(&comparison.inputs);
            let memory = comparison.memory.as_ref();
            parts.push(
                self.byte_totals(bytes)
                    + &memory.map(|own| self.memory_totals(own, bytes)).unwrap_or_default(),
            );
            parts.push(self.lines("Why", &account::causes(&totals, confirmation, self.top), true));
            let names_a_pass =
                totals.iter().take(self.top).any(|total| total.cause.kind == CauseKind::Pass);
            parts.extend((names_a_pass && confirmation.is_none()).then(|| {
                "A pass is named where the two builds part. --confirm checks that by experiment.\n".to_owned()
            }));
            parts.extend(account::content(causes, self.top).map(|names| {
                format!("{} {}\n", self.strong("Same size, other content:"), self.quoted(&names))
            }));
            parts.extend(confirmation.map(|confirmation| self.optimizations(confirmation)));
            parts.extend(self.byte_tables(bytes));
            parts.extend(memory.into_iter().flat_map(|own| self.memory_tables(own)));
        }
        for unit in &comparison.units {
            parts.extend(self.unit(unit, comparison));
        }
        parts.extend(comparison.time.iter().map(|time| self.time(time)));
        parts.extend(gates.on_instructions.as_ref().map(|gate| self.gate(gate, "growth")));
        parts.extend(gates.on_bytes.as_ref().map(|gate| self.gate(gate, "growth in bytes")));
        parts.extend(gates.on_ram.as_ref().map(|gate| self.gate(gate, "growth in RAM")));
        parts.extend(
            gates.on_stack.as_ref().map(|gate| self.gate(gate, "the growth of each stack frame")),
        );
        parts.extend(gates.on_change.as_ref().map(|gate| {
            if gate.is_passed() {
                format!("{} the code and data are the same.\n", self.strong("Gate passed:"))
            } else {
                self.gate(gate, "change")
            }
        }));
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    fn lines(&self, title: &str, lines: &[Line], are_numbers: bool) -> String {
        let width = lines.iter().map(|line| line.heading.chars().count()).max().unwrap_or(0);
        let line = |Line { heading, text }: &Line| {
            let (heading, text) = (self.quoted(heading), self.quoted(text));
            match (self.is_markdown, are_numbers) {
                (true, _) => format!("- {heading}: {text}\n"),
                (false, true) => format!("  {heading:>width$}  {text}\n"),
                (false, false) => format!("  {heading:<width$}  {text}\n"),
            }
        };
        let text: String = lines.iter().map(line).collect();
        if text.is_empty() { text } else { format!("{}\n{text}", self.strong(title)) }
    }

    fn optimizations(&self, Confirmation { optimizations, .. }: &Confirmation) -> String {
        let lines: Vec<_> =
            optimizations.iter().take(self.top).map(account::optimization).collect();
        let mut text = self.lines("Optimizations that stopped or started", &lines, false);
        text.extend(
            (optimizations.len() > self.top)
                .then(|| format!("and {} more\n", count((optimizations.len() - self.top) as u64))),
        );
        text
    }

    /// Text from a recording. Plain words are left plain.
    fn quoted(&self, text: &str) -> String {
        let is_plain = text.chars().all(|c| c.is_alphanumeric() || " ,.%()+-".contains(c));
        match self.is_markdown && !is_plain {
            true => code_span(text),
            false => printable(text, 3 * NAME_CHARS).into_owned(),
        }
    }

    fn strong(&self, text: &str) -> String {
        if self.is_markdown { format!("**{text}**") } else { text.to_owned() }
    }

    fn gate(&self, gate: &Gate, measure: &str) -> String {
        let failures: Vec<_> = gate.failures.iter().map(|reason| self.quoted(reason)).collect();
        let verdict = match gate.is_passed() {
            true => {
                format!("{} {measure} is within {}.\n", self.strong("Gate passed:"), gate.limit)
            }
            false => format!("{} {}.\n", self.strong("Gate failed:"), failures.join("; ")),
        };
        verdict + &gate.caveat.as_ref().map(|caveat| format!("But {caveat}.\n")).unwrap_or_default()
    }

    fn byte_totals(&self, comparison: &ByteComparison) -> String {
        let (old, new) = (comparison.old, comparison.new);
        let growth = figures::growth(old.total(), new.total());
        let mut text = format!(
            "{} {} → {} ({growth})\n",
            self.strong("Bytes:"),
            count(old.total()),
            count(new.total())
        );
        if old != new {
            let [code, rodata, data, bss] =
                Kind::ALL.map(|kind| change(figures::difference(old.of(kind), new.of(kind))));
            text += &format!(
                "  code {code}, read-only data {rodata}, data {data}; not counted: {bss} zero-filled\n"
            );
        }
        text
    }

    fn memory_totals(&self, own: &MemoryComparison, bytes: &ByteComparison) -> String {
        // Markdown would join lines that have no empty one between them.
        let gap = if self.is_markdown { "\n" } else { "" };
        let ram = memory::ram_sentence(own).map(|text| ("RAM:", text));
        let file = memory::file_sentence(own, bytes).map(|text| ("File:", self.quoted(&text)));
        ram.into_iter()
            .chain(file)
            .map(|(title, text)| format!("{gap}{} {text}\n", self.strong(title)))
            .collect()
    }

    fn memory_tables(&self, own: &MemoryComparison) -> [String; 2] {
        let frames = own.frames.as_ref().map_or(&[][..], |frames| &frames.changes);
        [
            self.table(&memory::variables_table(&own.ram.parts, self.top), own.ram.parts.len()),
            self.table(&memory::frames_table(frames, self.top), frames.len()),
        ]
    }

    fn byte_tables(&self, comparison: &ByteComparison) -> Vec<String> {
        // One artifact that has the whole change says nothing new.
        let artifacts =
            Some(&comparison.artifacts[..]).filter(|all| all.len() > 1).unwrap_or_default();
        let lists = [
            ("Artifact", artifacts),
            (byte_tables::title(comparison.key), &comparison.groups),
            ("Generic or template", &comparison.generics),
            ("Symbol", &comparison.symbols),
        ];
        let table = |(title, diffs): (&str, &[ByteDiff])| {
            let mut table = TextTable::new(&[title, ">old", ">new", ">change", ">copies", "cause"]);
            diffs.iter().take(self.top).for_each(|diff| table.row(byte_cells(diff)));
            self.table(&table, diffs.len())
        };
        lists.map(table).into()
    }

    /// Empty if all changes are within noise.
    fn time(&self, time: &TimeComparison) -> String {
        let total = Some(&time.total).filter(|total| is_beyond_noise(total.old, total.new));
        let mut table = TextTable::new(&["CPU time, beyond noise", ">old", ">new", ">change"]);
        for TimeChange { name, old, new } in
            total.into_iter().chain(&time.phases).chain(time.compiles.iter().take(self.top))
        {
            let change =
                format!("{}{}", if new > old { "+" } else { "-" }, duration(old.abs_diff(*new)));
            table.row([name.clone(), duration(*old), duration(*new), change]);
        }
        self.table(&table, time.compiles.len())
    }

    fn unit(&self, unit: &UnitDiff, comparison: &Comparison) -> Vec<String> {
        let (old, new) = (unit.old.size, unit.new.size);
        let mut parts = vec![format!(
            "{} {} → {} at the end ({})\n",
            self.strong(&format!("{}:", self.quoted(unit.new.name.0))),
            count(old.end),
            count(new.end),
            figures::growth(old.end, new.end)
        )];
        if let [old_once, new_once] = unit.counted_once
            && unit.counted_once != [old.end, new.end]
        {
            let growth = figures::growth(old_once, new_once);
            parts[0] += &format!(
                "  with one copy of each inline function: {} → {} ({growth})\n",
                count(old_once),
                count(new_once)
            );
        }
        if unit.passes.is_empty() && unit.functions.is_empty() {
            let is_same = comparison
                .causes
                .as_ref()
                .is_none_or(|causes| !causes.has_any_change() && causes.content_is_known)
                && comparison.memory.as_ref().is_none_or(|memory| memory.ram.parts.is_empty());
            parts.extend(is_same.then(|| {
                "No differences: each pass and function ends with the same count.\n".to_owned()
            }));
            return parts;
        }
        // With the same compiler and flags, what passes do differently only follows from their input.
        if comparison.causes.is_some() && !comparison.inputs.has_other_optimizer() {
            return parts;
        }
        let mut totals = TextTable::new(&["Size", ">old", ">new", ">change"]);
        for (when, old, new) in [
            ("start", old.start, new.start),
            ("peak", old.peak, new.peak),
            ("end", old.end, new.end),
        ] {
            let growth = change(figures::difference(old, new));
            totals.row([when.to_owned(), count(old), count(new), growth]);
        }
        parts.push(self.table(&totals, 0));

        let mut passes = TextTable::new(&["Pass", ">old lasting", ">new lasting", ">change"]);
        for contribution in unit.passes.iter().take(self.top) {
            passes.row([
                contribution.pass.to_string(),
                change(contribution.old),
                change(contribution.new),
                change(contribution.change()),
            ]);
        }
        parts.push(self.table(&passes, unit.passes.len()));

        let mut generics = TextTable::new(&[
            "Generic or template",
            ">old",
            ">new",
            ">change",
            ">instances",
            ">mean size",
            "mostly",
        ]);
        unit.generics
            .iter()
            .take(self.top)
            .for_each(|generic| generics.row(generic_cells(generic)));
        parts.push(self.table(&generics, unit.generics.len()));

        for (status, title) in [
            (FunctionStatus::Grew, "Grew"),
            (FunctionStatus::Appeared, "Appeared"),
            (FunctionStatus::Shrank, "Shrank"),
            (FunctionStatus::Vanished, "Vanished"),
        ] {
            let functions = unit.functions.iter().filter(|function| function.status == status);
            let mut table = TextTable::new(&[
                title,
                ">old",
                ">new",
                ">change",
                ">instances",
                "pass whose effect changed most",
                "in the moved code",
            ]);
            functions.clone().take(self.top).for_each(|function| table.row(cells(function)));
            parts.push(self.table(&table, functions.count()));
        }
        parts
    }

    /// `all` counts the rows that were left out too.
    fn table(&self, table: &TextTable, all: usize) -> String {
        let (text, gap) =
            if self.is_markdown { (table.markdown(), "\n") } else { (table.text(), "") };
        match all.saturating_sub(self.top) {
            more @ 1.. if !text.is_empty() => {
                format!("{text}{gap}and {} more\n", count(more as u64))
            }
            _ => text,
        }
    }
}

fn byte_cells(diff: &ByteDiff) -> [String; 6] {
    let ([old, new], [old_copies, new_copies]) = (diff.sizes.bytes, diff.sizes.copies);
    [
        diff.name.clone(),
        count(old),
        count(new),
        change(diff.sizes.change()),
        if old_copies.max(new_copies) > 1 {
            format!("{old_copies} → {new_copies}")
        } else {
            String::new()
        },
        diff.cause.as_ref().map(Cause::text).unwrap_or_default(),
    ]
}

fn generic_cells(generic: &FunctionDiff) -> [String; 7] {
    let (old, new) = generic.instances;
    let [before, after] = [(generic.old, old), (generic.new, new)]
        .map(|(size, instances)| size as f64 / instances.max(1) as f64);
    let by_number = (new as f64 - old as f64) * if old > 0 { before } else { after };
    let cause = match 2.0 * by_number / generic.change() as f64 >= 1.0 {
        true => format!("{} instances", if new > old { "more" } else { "fewer" }),
        false => format!(
            "{} instances: {}",
            if after > before { "larger" } else { "smaller" },
            generic.blame.pass
        ),
    };
    let sizes = [count(generic.old), count(generic.new), change(generic.change())];
    let [old_size, new_size, growth] = sizes;
    [
        generic.name.clone(),
        old_size,
        new_size,
        growth,
        format!("{old} → {new}"),
        format!("{before:.0} → {after:.0}"),
        cause,
    ]
}

fn cells(function: &FunctionDiff) -> [String; 7] {
    let (old, new) = function.instances;
    let describe = |contribution: &Contribution| {
        format!("{} {}", contribution.pass, change(contribution.change()))
    };
    [
        match &function.file {
            Some(file) => format!("{} in {file}", function.name),
            None => function.name.clone(),
        },
        count(function.old),
        count(function.new),
        change(function.change()),
        if old.max(new) > 1 { format!("{old} → {new}") } else { String::new() },
        describe(&function.blame),
        function.origin.as_ref().map(describe).unwrap_or_default(),
    ]
}
