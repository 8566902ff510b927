//! What `advise` prints: the plan, the patch, what more could be had, and what was not taken.

use std::collections::BTreeMap;
use std::path::Path;

use super::phrases;
use crate::artifacts::contents::Kind;
use crate::compilers::setting::{Risk, is_link_flag};
use crate::rerun::advice::findings::{
    Advice, AdvisedEdit, EditCounts, PricedFeature, Refusal, Rejected, TakenSetting,
};
use crate::rerun::advice::options::AdviceOptions;
use crate::support::figures::{self, count, counted};
use crate::support::message::{printable, shell_line};
use crate::support::shorten;
use crate::views::retained::NamedKeeper;
use crate::views::text_table::TextTable;
use crate::views::unfollowed;

const NAMED_FAILURES: usize = 3;
const NAME_CHARS: usize = 40;
const LINE_CHARS: usize = 400;

pub struct Page<'p> {
    pub advice: &'p Advice,
    pub asked: &'p AdviceOptions,
    pub patch_file: Option<&'p Path>,
    pub top: usize,
    pub cuts: &'p [NamedKeeper],
}

pub fn old_and_new(old: u64, new: u64) -> String {
    format!("{} → {} ({})", count(old), count(new), figures::growth(old, new))
}

/// It has a sign only if the change makes the program larger.
fn saved_bytes(saving: i64) -> String {
    figures::change(saving).trim_start_matches('+').to_owned()
}

/// Edits may save less together than their rows say. GCC, for one, spends elsewhere the room for
/// inlining that an edit has freed.
fn overstatement(of_rows: i64, together: i64) -> String {
    if of_rows <= 0 || together * 3 >= of_rows * 2 {
        return String::new();
    }
    format!(
        "The rows add up to {} bytes, but the whole build gains only {} from these edits.\n",
        saved_bytes(of_rows),
        saved_bytes(together)
    )
}

/// clang warns of a flag that a command has no use for, so compiles and links get a line each.
pub fn flags_to_add(flags: &[&str]) -> String {
    let line = |commands: &str, words: Vec<&str>| {
        if words.is_empty() {
            String::new()
        } else {
            format!("Add to the end of each {commands}: {}\n", words.join(" "))
        }
    };
    if flags.iter().any(|flag| flag.starts_with("-C")) {
        return line("run of rustc", flags.to_vec());
    }
    let for_compiles = flags.iter().copied().filter(|flag| !is_link_flag(flag));
    let is_for_llvm = |index: usize| flags[index.saturating_sub(1)..=index].contains(&"-mllvm");
    let for_links = (0..flags.len()).filter(|&index| !is_for_llvm(index)).map(|index| flags[index]);
    line("compile", for_compiles.collect()) + &line("link", for_links.collect())
}

impl Page<'_> {
    pub fn text(&self) -> String {
        let mut parts = vec![
            self.headline(),
            self.settings(),
            self.edits(),
            self.steps(),
            self.ladder(),
            self.features(),
            self.cuts(),
            self.not_taken() + &self.search(),
        ];
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    fn has_changes(&self) -> bool {
        !self.advice.edits.is_empty() || !self.advice.settings.is_empty()
    }

    fn reason(&self, refusal: &Refusal) -> String {
        phrases::refusal(refusal, self.asked.max_slowdown)
    }

    fn headline(&self) -> String {
        let Advice { before, promise, counts, .. } = self.advice;
        let (old, caveat) = (before.bytes.total(), unfollowed::caveat(&self.advice.unfollowed));
        let mut text = String::new();
        if !promise.flags.is_empty() {
            let what =
                if promise.patch.is_empty() { "the flags" } else { "the patch and the flags" };
            text += &format!(
                "Bytes with {what}{caveat}: {}\n",
                old_and_new(old, promise.planned.bytes.total())
            );
        }
        if !promise.patch.is_empty() {
            let alone = if promise.flags.is_empty() { "" } else { " alone" };
            let [old_code, new_code] =
                [before, &promise.patched].map(|side| side.bytes.of(Kind::Code));
            text += &format!(
                "Bytes with the patch{alone}{caveat}: {}\n",
                old_and_new(old, promise.patched.bytes.total())
            );
            text += &format!("  code {}\n", old_and_new(old_code, new_code));
        }
        if self.has_changes() {
            text += &self.speed();
        } else if self.advice.meets_goal == Some(true) {
            return format!("At {} bytes, the program meets the goal as it is.\n", count(old));
        } else if counts.stopped_by.is_some() && counts.tried == 0 {
            text += &format!(
                "The search ended before it had found anything to save of {} bytes.\n",
                count(old)
            );
        } else {
            text += &format!(
                "No edit was found that saves more than a trifle of {} bytes.\n",
                count(old)
            );
        }
        match (self.advice.meets_goal, self.asked.goal) {
            (Some(true), Some(goal)) => {
                text + &format!("This meets the goal of {} bytes.\n", count(goal))
            }
            (Some(false), Some(goal)) if promise.planned.bytes.total() > goal => {
                let missing = counted(promise.planned.bytes.total() - goal, "byte");
                text + &format!("This misses the goal of {} bytes by {missing}.\n", count(goal))
            }
            _ => text,
        }
    }

    fn speed(&self) -> String {
        let limit = self.asked.max_slowdown;
        match &self.advice.slowdown {
            Some(found) if found.high > limit => format!(
                "Speed: {}\n  The runs vary too much to be sure that this is within {limit}%.\n",
                phrases::slowdown(found)
            ),
            Some(found) => format!("Speed: {}\n", phrases::slowdown(found)),
            None => "Speed: not measured, and smaller can be slower; --bench COMMAND measures it\n"
                .into(),
        }
    }

    fn settings(&self) -> String {
        let mut table = TextTable::new(&["Setting", ">saved", "note"]).uncut();
        for (index, TakenSetting { chosen, saving }) in self.advice.settings.iter().enumerate() {
            let later = self.advice.settings[index + 1..].iter();
            let others = later.take_while(|next| next.saving == 0).count();
            let is_in_patch = self.advice.promise.in_manifest.contains(&chosen.title());
            let is_unmeasured =
                chosen.setting.risk == Risk::Speed && self.advice.slowdown.is_none();
            let notes = [
                (*saving != 0 && others > 0).then(|| format!("together with the next {others}")),
                is_in_patch.then(|| "in the patch".to_owned()),
                is_unmeasured.then(|| "may be slower".to_owned()),
                chosen.setting.requirement.map(|requirement| format!("needs {requirement}")),
            ];
            // Settings that were built together have their saving in the first row.
            let saved = if *saving == 0 { String::new() } else { saved_bytes(*saving) };
            table.row([
                chosen.title(),
                saved,
                notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
            ]);
        }
        table.text()
    }

    fn edits(&self) -> String {
        let edits = &self.advice.edits;
        let mut table = TextTable::new(&["Place", "function", ">saved", ">frame", "add"]).uncut();
        for AdvisedEdit { candidate, saving, frame_growth } in edits.iter().take(self.top) {
            table.row([
                format!(
                    "{}:{}",
                    phrases::file_of(candidate, &self.asked.root),
                    candidate.edit.line
                ),
                shorten::fitted(&candidate.function(), NAME_CHARS),
                count(saving.unsigned_abs()),
                if *frame_growth == 0 { String::new() } else { figures::change(*frame_growth) },
                candidate.edit.added.clone(),
            ]);
        }
        table.note_if_cut(edits.len());
        let of_rows = edits.iter().map(|edit| edit.saving).sum();
        table.text() + &overstatement(of_rows, self.saving_of_all_edits())
    }

    /// What the plan saves beyond its settings.
    fn saving_of_all_edits(&self) -> i64 {
        let Advice { before, promise, settings, .. } = self.advice;
        let of_plan = figures::difference(promise.planned.bytes.total(), before.bytes.total());
        of_plan - settings.iter().map(|taken| taken.saving).sum::<i64>()
    }

    fn steps(&self) -> String {
        let promise = &self.advice.promise;
        let mut text = match self.patch_file {
            Some(_) if promise.patch.is_empty() => "The patch is empty.\n".to_owned(),
            None if promise.patch.is_empty() => String::new(),
            Some(file) => format!(
                "Apply the patch with: patch -p1 < {}\n",
                shell_line([&*file.to_string_lossy()])
            ),
            None => "--patch FILE writes the patch.\n".to_owned(),
        };
        let (flags, lines): (Vec<_>, Vec<_>) =
            promise.flags.iter().map(String::as_str).partition(|flag| !flag.contains(" = "));
        if !lines.is_empty() {
            text += &format!("Set in the cargo profile: {}\n", lines.join(", "));
        }
        text + &flags_to_add(&flags)
    }

    fn ladder(&self) -> String {
        let before = self.advice.before.bytes.total();
        let mut table = TextTable::new(&[
            "With a risk, each on top of those above",
            ">bytes",
            ">change",
            "risk",
        ])
        .uncut();
        for (index, rung) in self.advice.ladder.iter().enumerate() {
            let mut above = self.advice.ladder[..index].iter().flat_map(|rung| &rung.settings);
            let replaces = above.any(|earlier| rung.settings[0].replaces(earlier));
            let risk = rung.settings[0]
                .setting
                .caveat()
                .map(|caveat| format!("changes behaviour: {caveat}"));
            let risk = risk.unwrap_or("may be slower".into())
                + if replaces { "; in place of the level above" } else { "" }
                + if rung.fits { "; it would fit" } else { "" };
            let mut titles = rung.settings.iter().map(|chosen| chosen.title());
            table.row([
                titles.next().unwrap_or_default(),
                count(rung.bytes),
                figures::growth(before, rung.bytes),
                risk,
            ]);
            for title in titles {
                table.note(format!("  and {title}"));
            }
        }
        table.text()
    }

    fn features(&self) -> String {
        let title = "Cargo feature, left out of the recorded build";
        let mut table = TextTable::new(&[title, ">saved", "turned on in"]).uncut();
        let mut others: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for PricedFeature { package, name, is_default, manifest, saving } in &self.advice.features {
            let (feature, file) =
                (format!("{package}/{name}"), phrases::below(manifest, &self.asked.root));
            let reason = match saving {
                Ok(0) => "the size is the same without them".to_owned(),
                Ok(bytes) => {
                    let how = if *is_default { ", as a default feature" } else { "" };
                    table.row([feature, saved_bytes(*bytes), file + how]);
                    continue;
                }
                Err(Refusal::BuildFailed(_)) => {
                    "cargo does not build the program without them".to_owned()
                }
                Err(refusal) => self.reason(refusal),
            };
            others.entry(reason).or_default().push(feature);
        }
        let line = |(reason, features): (String, Vec<String>)| {
            format!("Cargo features {}: {reason}\n", printable(&features.join(", "), LINE_CHARS))
        };
        table.text() + &others.into_iter().map(line).collect::<String>()
    }

    fn cuts(&self) -> String {
        let line = |cut: &NamedKeeper| {
            let [from, to] = [&cut.from, &cut.to].map(|name| shorten::fitted(name, NAME_CHARS));
            let about = if cut.is_estimate { "about " } else { "" };
            format!("  {from} → {to}, {about}{}\n", counted(cut.bytes, "byte"))
        };
        let lines: String = self.cuts.iter().map(line).collect();
        if lines.is_empty() || self.advice.meets_goal == Some(true) {
            return String::new();
        }
        format!("Cuts that change behaviour, priced in the recorded build (see `why`)\n{lines}")
    }

    fn not_taken(&self) -> String {
        // Those with one reason, and no saving to tell them apart, share a line.
        let mut lines: Vec<(String, Vec<String>)> = Vec::new();
        for Rejected { title, saving, refusal } in &self.advice.rejected {
            let saving = saving.filter(|_| !matches!(refusal, Refusal::NoSmaller));
            let saved = saving
                .map(|bytes| format!(", which saves {}", counted(bytes.unsigned_abs(), "byte")));
            let (reason, title) =
                (self.reason(refusal), title.clone() + &saved.unwrap_or_default());
            match lines.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, titles)) => titles.push(title),
                None => lines.push((reason, vec![title])),
            }
        }
        let line = |(reason, titles): (String, Vec<String>)| {
            format!("  {}: {}\n", titles.join("; "), printable(&reason, LINE_CHARS))
        };
        let lines: String = lines.into_iter().map(line).collect();
        if lines.is_empty() { lines } else { format!("Not taken\n{lines}") }
    }

    fn search(&self) -> String {
        let EditCounts {
            candidates,
            tried,
            held_back,
            too_deep,
            change_exports,
            failed,
            stopped_by,
        } = &self.advice.counts;
        let mut text = match &self.advice.profile {
            Some(profile) if profile.is_enough => format!(
                "The benchmark's {} samples found {}.\n",
                count(profile.samples as u64),
                counted(profile.hot_functions as u64, "hot function")
            ),
            Some(profile) => format!(
                "The benchmark gave {} in the program, too few to tell cold code from hot; let it run longer.\n",
                counted(profile.samples as u64, "sample")
            ),
            None => String::new(),
        };
        let mut parts = Vec::new();
        if *candidates > 0 || (stopped_by.is_none() && self.advice.meets_goal != Some(true)) {
            parts.push(format!(
                "Tried {} of {}",
                count(*tried as u64),
                counted(*candidates as u64, "possible edit")
            ));
        } else if stopped_by.is_some() {
            parts.push("Tried no edit".to_owned());
        }
        for (number, what) in [
            (held_back, "that would change a hot or kept function"),
            (too_deep, "that made a stack frame much larger"),
            (change_exports, "that changed what is exported"),
            (&failed.len(), "whose build failed or warned"),
        ] {
            parts.extend(
                (*number > 0)
                    .then(|| format!("left out {} {what}", counted(*number as u64, "edit"))),
            );
        }
        parts.extend(
            stopped_by
                .iter()
                .map(|refusal| printable(&self.reason(refusal), LINE_CHARS).into_owned()),
        );
        if !parts.is_empty() {
            text += &(parts.join("; ") + ".\n");
        }
        for failure in failed.iter().take(NAMED_FAILURES) {
            text += &format!("  {}\n", printable(failure, LINE_CHARS));
        }
        let of_features =
            self.advice.features.iter().filter_map(|feature| feature.saving.as_ref().err());
        let rejected = self.advice.rejected.iter().map(|rejected| &rejected.refusal);
        let mut refusals = rejected.chain(of_features).chain(stopped_by);
        let is_safe =
            self.advice.settings.iter().all(|taken| taken.chosen.setting.risk == Risk::None);
        if (self.advice.meets_goal != Some(true) || !is_safe)
            && refusals.any(|refusal| matches!(refusal, Refusal::OutOfTime))
        {
            text += &phrases::larger_budget(self.advice.budget);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::overstatement;

    #[test]
    fn rows_that_overstate_the_patch_by_more_than_half_are_pointed_out() {
        assert_eq!(
            overstatement(3001, 2000),
            "The rows add up to 3,001 bytes, but the whole build gains only 2,000 from these edits.\n"
        );
        assert_eq!(overstatement(3000, 2000), "");
        assert_eq!(overstatement(0, -8), "", "without rows there is nothing to correct");
    }
}
