//! `advise`: edits and settings that make the program smaller, each with its measured saving.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::text_table::TextTable;
use super::{regions, unfollowed};
use crate::artifacts::contents::Kind;
use crate::model::function::Detail;
use crate::model::read::{self, SummaryQuery};
use crate::native::cache::Cache;
use crate::recording::Recording;
use crate::recording::secret::Secret;
use crate::rerun::advice::{self, Advice, AdviceOptions, AdvisedEdit, MeasuredSetting};
use crate::rerun::candidates::Candidate;
use crate::rerun::consent;
use crate::rerun::plan::Plan;
use crate::rerun::rebuild::Rebuilder;
use crate::support::figures::{self, count, counted};
use crate::support::output::{OutputFile, OverwritePolicy};

const TOP: usize = 15;

pub struct Options {
    pub budget: Duration,
    pub keep: Vec<String>,
    pub patch: Option<PathBuf>,
    pub with_settings: bool,
    /// For each command.
    pub timeout: Option<Duration>,
    pub yes: bool,
    pub json: bool,
    pub top: Option<usize>,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let file = options.patch.as_deref().map(OutputFile::check).transpose()?;
    let cache = Cache::open()?;
    let secret = Secret::load(cache.folder())?;
    let plan = Plan::for_build(recording, &secret)?;
    consent::obtain_for_all(&plan.tasks, &secret, options.yes)?;
    let summary = read::summary(
        recording,
        SummaryQuery { detail: Detail::Survivors, top: 0, on_function: &mut |_| Ok(()) },
    )?;
    let growers =
        summary.units.iter().flat_map(|unit| &unit.passes).filter(|(_, totals)| totals.net() > 0);
    let asked = AdviceOptions {
        budget: options.budget,
        keep: options.keep.clone(),
        with_settings: options.with_settings,
        root: std::env::current_dir()?.canonicalize()?,
        growers: growers.map(|(pass, _)| pass.to_string()).collect(),
    };
    let advice = advice::find(&Rebuilder::new(&plan, &cache, options.timeout)?, &asked)?;
    unfollowed::warn(&advice.unfollowed);
    if let Some(file) = file {
        file.write(OverwritePolicy::Replace, |file| Ok(file.write_all(&advice.patch)?))?;
    }
    let text = if options.json {
        let mut fields = as_json(&advice, &asked.root);
        fields["regions"] = json!(regions::of_rerun(&plan, &advice.before, &advice.after));
        format!("{fields:#}\n")
    } else {
        regions::changes_text(&regions::of_rerun(&plan, &advice.before, &advice.after))
            + &patch_text(&advice, &asked.root, options)
            + &settings_text(&advice)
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
        let caveat = unfollowed::caveat(&advice.unfollowed);
        text = format!(
            "Bytes with {edits}{caveat}: {} → {} ({growth})\n",
            count(before),
            count(after)
        );
        text += &format!(
            "  code {} → {} ({})\n\n",
            count(old_code),
            count(new_code),
            figures::growth(old_code, new_code)
        );
        let mut table = TextTable::new(&["Place", "function", ">saved", ">frame", "add"]);
        for AdvisedEdit { candidate, saving, frame_growth } in
            advice.edits.iter().take(options.top.unwrap_or(TOP))
        {
            let place = format!("{}:{}", file_of(candidate, root), candidate.edit.line);
            table.row([
                place,
                candidate.function(),
                count(saving.unsigned_abs()),
                if *frame_growth == 0 { String::new() } else { figures::change(*frame_growth) },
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
    text += &format!(
        "Tried {} of {}",
        count(advice.tried as u64),
        counted(advice.candidates as u64, "possible edit")
    );
    text.extend((advice.left_alone > 0).then(|| {
        format!("; left {} alone as hot or kept", counted(advice.left_alone as u64, "function"))
    }));
    text.extend((advice.too_deep > 0).then(|| {
        format!(
            "; left out {} that made a stack frame much larger",
            counted(advice.too_deep as u64, "edit")
        )
    }));
    text + ".\n"
}

fn settings_text(advice: &Advice) -> String {
    let before = advice.before.bytes.total();
    let mut measured: Vec<_> =
        advice.settings.iter().filter_map(|tried| Some((tried.setting, tried.bytes?))).collect();
    let useless: Vec<_> = measured
        .extract_if(.., |&mut (_, bytes)| bytes >= before)
        .map(|(setting, _)| setting.title)
        .collect();
    measured.sort_by_key(|&(_, bytes)| bytes);
    let mut table =
        TextTable::new(&["Setting, alone and not in the patch", ">bytes", ">change"]).uncut();
    for (setting, bytes) in measured {
        table.row([setting.title.to_owned(), count(bytes), figures::growth(before, bytes)]);
        if let Some(caveat) = setting.caveat {
            table.note(format!("  changes behaviour: {caveat}"));
        }
    }
    let left = advice.settings.iter().filter(|tried| tried.bytes.is_none());
    let left: Vec<_> = left.map(|tried| tried.setting.title).collect();
    let left = (!left.is_empty()).then(|| {
        format!("Not measured, as time ran out or the build failed: {}.\n", left.join("; "))
    });
    let useless =
        (!useless.is_empty()).then(|| format!("No smaller with: {}.\n", useless.join("; ")));
    let text = table.text() + &useless.unwrap_or_default() + &left.unwrap_or_default();
    if text.is_empty() { text } else { format!("\n{text}") }
}

fn as_json(advice: &Advice, root: &Path) -> Value {
    let Advice { before, after, .. } = advice;
    let edit = |AdvisedEdit { candidate, saving, frame_growth }: &AdvisedEdit| {
        json!({
            "file": file_of(candidate, root),
            "line": candidate.edit.line,
            "function": candidate.function(),
            "add": candidate.edit.added,
            "saved": saving,
            "frame_growth": frame_growth,
        })
    };
    let setting = |MeasuredSetting { setting, bytes }: &MeasuredSetting| json!({ "setting": setting.title, "bytes": bytes, "changes_behaviour": setting.caveat });
    json!({
        "bytes": { "old": before.bytes.total(), "new": after.bytes.total() },
        "code": { "old": before.bytes.of(Kind::Code), "new": after.bytes.of(Kind::Code) },
        "edits": advice.edits.iter().map(edit).collect::<Value>(),
        "settings": advice.settings.iter().map(setting).collect::<Value>(),
        "tried": advice.tried,
        "candidates": advice.candidates,
        "exact": advice.unfollowed.is_empty(),
        "unfollowed": advice.unfollowed,
    })
}
