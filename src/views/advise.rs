//! `advise`: edits and settings that make the program smaller, each with its measured saving.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::text_table::TextTable;
use crate::artifacts::contents::Kind;
use crate::model::function::Detail;
use crate::model::read::{self, SummaryQuery};
use crate::native::cache::Cache;
use crate::recording::Recording;
use crate::rerun::advice::{self, Advice, Wishes};
use crate::rerun::candidates::Candidate;
use crate::rerun::consent;
use crate::rerun::plan::Plan;
use crate::rerun::replay::Replayer;
use crate::support::figures::{self, count, counted};
use crate::support::output::{OutputFile, OverwritePolicy};

const TOP: usize = 15;

pub struct Options {
    pub budget: Duration,
    pub keep: Vec<String>,
    pub patch: Option<PathBuf>,
    pub with_settings: bool,
    pub yes: bool,
    pub json: bool,
    pub top: Option<usize>,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let file = options.patch.as_deref().map(OutputFile::check).transpose()?;
    let (plan, cache) = (Plan::of(recording)?, Cache::open()?);
    consent::obtain_for_all(&plan.commands, &cache, options.yes)?;
    let summary = read::summary(
        recording,
        SummaryQuery { detail: Detail::Survivors, top: 0, on_function: &mut |_| Ok(()) },
    )?;
    let growers =
        summary.units.iter().flat_map(|unit| &unit.passes).filter(|(_, totals)| totals.net() > 0);
    let wishes = Wishes {
        budget: options.budget,
        keep: options.keep.clone(),
        with_settings: options.with_settings,
        root: std::env::current_dir()?.canonicalize()?,
        growers: growers.map(|(pass, _)| pass.to_string()).collect(),
    };
    let advice = advice::find(&Replayer::new(&plan, &cache)?, &wishes)?;
    if let Some(file) = file {
        file.write(OverwritePolicy::Replace, |file| Ok(file.write_all(&advice.patch)?))?;
    }
    let text = match options.json {
        true => format!("{:#}\n", as_json(&advice, &wishes.root)),
        false => patch_text(&advice, &wishes.root, options) + &settings_text(&advice),
    };
    Ok(out.write_all(text.as_bytes())?)
}

fn file_of(candidate: &Candidate, root: &Path) -> String {
    let file = &candidate.edit.file;
    file.strip_prefix(root).unwrap_or(file).to_string_lossy().into_owned()
}

fn patch_text(advice: &Advice, root: &Path, options: &Options) -> String {
    let [(before, old_code), (after, new_code)] =
        [&advice.before, &advice.after].map(|side| (side.bytes.total(), side.bytes.of(Kind::Code)));
    let mut text = format!("No edit was found that saves any of {} bytes.\n", count(before));
    if !advice.edits.is_empty() {
        let (edits, growth) =
            (counted(advice.edits.len() as u64, "edit"), figures::growth(before, after));
        text = format!("Bytes with {edits}: {} → {} ({growth})\n", count(before), count(after));
        text += &format!(
            "  code {} → {} ({})\n\n",
            count(old_code),
            count(new_code),
            figures::growth(old_code, new_code)
        );
        let mut table = TextTable::new(&["Place", "function", ">saved", "add"]);
        for (candidate, saving) in advice.edits.iter().take(options.top.unwrap_or(TOP)) {
            let place = format!("{}:{}", file_of(candidate, root), candidate.edit.line);
            table.row([
                place,
                candidate.function(),
                count(saving.unsigned_abs()),
                candidate.edit.added.clone(),
            ]);
        }
        table.note_if_cut(advice.edits.len());
        text += &(table.text() + "\n");
        text += &match &options.patch {
            Some(file) => format!(
                "Apply them with: patch -p1 < {}\n",
                crate::support::message::shell_line([&*file.to_string_lossy()])
            ),
            None => "--patch FILE writes them as a patch.\n".to_owned(),
        };
        text += "Smaller can be slower: measure the speed, and name hot functions with --keep.\n";
    }
    let [tried, all] = advice.tried;
    text += &format!("Tried {} of {}", count(tried as u64), counted(all as u64, "possible edit"));
    text.extend((advice.left_alone > 0).then(|| {
        format!("; left {} alone as hot or kept", counted(advice.left_alone as u64, "function"))
    }));
    text + ".\n"
}

fn settings_text(advice: &Advice) -> String {
    let before = advice.before.bytes.total();
    let mut measured: Vec<_> =
        advice.settings.iter().filter_map(|&(setting, bytes)| Some((setting, bytes?))).collect();
    let useless: Vec<_> = measured
        .extract_if(.., |&mut (_, bytes)| bytes >= before)
        .map(|(at, _)| at.title)
        .collect();
    measured.sort_by_key(|&(_, bytes)| bytes);
    let mut table =
        TextTable::new(&["Setting, alone and not in the patch", ">bytes", ">change"]).uncut();
    for (setting, bytes) in measured {
        table.row([setting.title.to_owned(), count(bytes), figures::growth(before, bytes)]);
        setting
            .caveat
            .into_iter()
            .for_each(|caveat| table.note(format!("  changes behaviour: {caveat}")));
    }
    let left: Vec<_> = advice
        .settings
        .iter()
        .filter(|(_, bytes)| bytes.is_none())
        .map(|(at, _)| at.title)
        .collect();
    let left = (!left.is_empty()).then(|| {
        format!("Not measured, as time ran out or the build failed: {}.\n", left.join("; "))
    });
    let useless =
        (!useless.is_empty()).then(|| format!("No smaller with: {}.\n", useless.join("; ")));
    let text = table.text() + &useless.unwrap_or_default() + &left.unwrap_or_default();
    if text.is_empty() { text } else { format!("\n{text}") }
}

fn as_json(Advice { before, after, edits, settings, tried, .. }: &Advice, root: &Path) -> Value {
    let edit = |(at, saving): &(Candidate, i64)| json!({ "file": file_of(at, root), "line": at.edit.line, "function": at.function(), "add": at.edit.added, "saved": saving });
    let settings = settings.iter().map(|(at, bytes)| json!({ "setting": at.title, "bytes": bytes, "changes_behaviour": at.caveat }));
    json!({
        "bytes": { "old": before.bytes.total(), "new": after.bytes.total() },
        "code": { "old": before.bytes.of(Kind::Code), "new": after.bytes.of(Kind::Code) },
        "edits": edits.iter().map(edit).collect::<Value>(),
        "settings": settings.collect::<Value>(),
        "tried": tried[0],
        "candidates": tried[1],
    })
}
