//! What `advise --for time` prints. docs/reference/advice.md lists the fields of its JSON.

use std::path::Path;

use serde_json::{Value, json};

use super::text::{flags_to_add, old_and_new};
use super::{json, phrases};
use crate::compilers::setting::Risk;
use crate::rerun::advice::faster::changes::Means;
use crate::rerun::advice::faster::search::{Effect, Finding, TimeAdvice};
use crate::rerun::advice::faster::stopwatch::{Difference, Verdict};
use crate::rerun::advice::findings::Refusal;
use crate::rerun::advice::options::AdviceOptions;
use crate::support::figures::{self, counted};
use crate::support::message::{duration, printable, shell_line};
use crate::views::text_table::TextTable;
use crate::views::unfollowed;

const LINE_CHARS: usize = 400;

fn signed_time(difference: Difference) -> String {
    let amount = duration(difference.old.abs_diff(difference.new));
    match difference.verdict {
        Verdict::Faster => format!("-{amount}"),
        Verdict::Slower => format!("+{amount}"),
        Verdict::Noise => "noise".into(),
    }
}

/// Why a change that was measured, or should have been, is not in the plan.
fn reason(finding: &Finding, asked: &AdviceOptions) -> Option<String> {
    Some(match (&finding.refusal, finding.change.risk) {
        _ if finding.is_taken => return None,
        (Some(refusal), _) => phrases::refusal(refusal, asked.max_slowdown),
        _ if !finding.effect?.is_faster() => "no faster".into(),
        (None, Risk::Behaviour(caveat)) => caveat.into(),
        (None, Risk::Speed) if asked.bench.is_none() => {
            "may cost speed, which --bench measures".into()
        }
        (None, _) => "a faster change is taken instead".into(),
    })
}

fn headline(advice: &TimeAdvice) -> String {
    let Some(effect) = advice.effect else {
        let effects: Vec<_> = advice.findings.iter().filter_map(|finding| finding.effect).collect();
        return if advice.findings.is_empty() {
            "This build has none of the settings that are known to cost time.\n"
        } else if effects.is_empty() {
            "No change could be measured.\n"
        } else if effects.iter().any(Effect::is_faster) {
            "Each change that was measured to make the build faster has a price, so none is taken.\n"
        } else {
            "No change that was measured makes the build faster, beyond noise.\n"
        }
        .to_owned();
    };
    let taken = advice.findings.iter().filter(|finding| finding.is_taken);
    let titles: Vec<_> = taken.map(|finding| &*finding.change.title).collect();
    let clock = |name: &str, times: Difference| {
        let doubt = if times.verdict == Verdict::Noise { ", which is within noise" } else { "" };
        let percent = figures::percent(times.old, times.new).unwrap_or(0.0);
        let [old, new] = [times.old, times.new].map(duration);
        format!("  {name} {old} → {new} ({percent:+.1}%){doubt}\n")
    };
    let mut text = format!("With {}:\n", printable(&titles.join(" and "), LINE_CHARS));
    text += &(clock("wall time", effect.wall) + &clock("CPU time", effect.cpu));
    text += &format!(
        "  bytes{} {}\n",
        unfollowed::caveat(&advice.unfollowed),
        old_and_new(advice.old_bytes, effect.bytes)
    );
    text += &match &effect.slowdown {
        Some(slowdown) => format!("  speed: {}\n", phrases::slowdown(slowdown)),
        None => "  speed was not measured\n".to_owned(),
    };
    text + &format!(
        "The times are of the commands that this affects, which are {:.0}% of the build, in {}.\n",
        100.0 * effect.affected_share,
        counted(effect.rounds as u64, "round")
    )
}

fn table(advice: &TimeAdvice, asked: &AdviceOptions, top: usize) -> String {
    let titles =
        ["Each change alone", ">wall", ">CPU", ">of the build", ">bytes", ">slowdown", ">rounds"];
    let mut table = TextTable::new(&titles).uncut();
    let measured: Vec<_> =
        advice.findings.iter().filter_map(|finding| Some((finding, finding.effect?))).collect();
    for &(finding, effect) in measured.iter().take(top) {
        let slowdown = effect.slowdown.map(|found| {
            if found.is_noise() { "noise".into() } else { format!("{:+.1}%", found.estimate) }
        });
        table.row([
            finding.change.title.clone(),
            signed_time(effect.wall),
            signed_time(effect.cpu),
            if effect.cpu.verdict == Verdict::Noise {
                String::new()
            } else {
                format!("{:+.0}%", effect.cpu_percent())
            },
            figures::change(figures::difference(advice.old_bytes, effect.bytes)),
            slowdown.unwrap_or_default(),
            effect.rounds.to_string(),
        ]);
        if let Means::NoInline(candidate) = &finding.change.means {
            table.note(format!(
                "  at {}:{}",
                phrases::file_of(candidate, &asked.root),
                candidate.edit.line
            ));
        }
        if let Some(reason) =
            reason(finding, asked).filter(|_| effect.is_faster() || finding.refusal.is_some())
        {
            table.note(format!("  not taken: {reason}"));
        }
    }
    table.note_if_cut(measured.len());
    table.text()
}

fn steps(advice: &TimeAdvice, patch_file: Option<&Path>) -> String {
    let mut text = match patch_file {
        Some(_) if advice.patch.is_empty() => "The patch is empty.\n".to_owned(),
        None if advice.patch.is_empty() => String::new(),
        Some(file) => {
            format!("Apply the patch: patch -p1 -i {}\n", shell_line([&*file.to_string_lossy()]))
        }
        None => "--patch FILE writes the changes to Cargo.toml and to the source.\n".to_owned(),
    };
    let (flags, lines): (Vec<_>, Vec<_>) =
        advice.flags.iter().map(String::as_str).partition(|flag| flag.starts_with('-'));
    text.extend(lines.iter().map(|line| format!("Add to the cargo profile: {line}\n")));
    text + &flags_to_add(&flags)
}

/// Each completes the words "Not measured:".
fn not_measured(advice: &TimeAdvice, asked: &AdviceOptions) -> Vec<String> {
    let unmeasured = advice.findings.iter().filter(|finding| finding.effect.is_none());
    let settings =
        unmeasured.filter_map(|finding| Some((&*finding.change.title, finding.refusal.as_ref()?)));
    let functions = advice
        .functions_refusal
        .iter()
        .map(|refusal| ("functions that are better not inlined", refusal));
    let describe =
        |(what, refusal)| format!("{what}: {}", phrases::refusal(refusal, asked.max_slowdown));
    settings.chain(functions).map(describe).collect()
}

pub fn text(
    advice: &TimeAdvice,
    asked: &AdviceOptions,
    patch_file: Option<&Path>,
    top: usize,
) -> String {
    let mut notes = String::new();
    if let Some(refusal) = &advice.plan_refusal {
        let reason = phrases::refusal(refusal, asked.max_slowdown);
        notes += &format!(
            "Only the fastest change is taken. With the others: {}.\n",
            printable(&reason, LINE_CHARS)
        );
    }
    for gap in not_measured(advice, asked) {
        notes += &format!("Not measured: {}.\n", printable(&gap, LINE_CHARS));
    }
    let refusals = || advice.findings.iter().filter_map(|finding| finding.refusal.as_ref());
    if refusals().any(|refusal| matches!(refusal, Refusal::TooSlow(_))) {
        notes += "To accept a slower program, use --max-slowdown PERCENT.\n";
    }
    if refusals()
        .chain(&advice.functions_refusal)
        .any(|refusal| matches!(refusal, Refusal::OutOfTime))
    {
        notes += &phrases::larger_budget(advice.budget);
    }
    let mut parts =
        vec![headline(advice) + &steps(advice, patch_file), table(advice, asked, top), notes];
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn effect_fields(effect: Effect) -> Value {
    let clock = |times: Difference| json!({ "old": times.old, "new": times.new, "is_noise": times.verdict == Verdict::Noise });
    json!({
        "wall": clock(effect.wall),
        "cpu": clock(effect.cpu),
        "affected_share": effect.affected_share,
        "rounds": effect.rounds,
        "bytes": effect.bytes,
        "slowdown": effect.slowdown.map(|found| found.estimate),
        "speed": effect.slowdown.map(json::speed),
    })
}

pub fn json(advice: &TimeAdvice, asked: &AdviceOptions) -> Value {
    let change = |finding: &Finding| {
        let mut fields = effect_fields(finding.effect?);
        fields["setting"] = json!(finding.change.title);
        fields["taken"] = json!(finding.is_taken);
        fields["reason"] = json!(reason(finding, asked));
        if let Means::NoInline(candidate) = &finding.change.means {
            fields["function"] = json!(candidate.function());
            fields["file"] = json!(phrases::file_of(candidate, &asked.root));
            fields["line"] = json!(candidate.edit.line);
        }
        Some(fields)
    };
    let plan = advice.effect.map(|effect| {
        let mut fields = effect_fields(effect);
        fields["flags"] = json!(advice.flags);
        fields
    });
    json!({
        "bytes": { "old": advice.old_bytes, "new": advice.effect.map_or(advice.old_bytes, |effect| effect.bytes) },
        "plan": plan,
        "settings": advice.findings.iter().filter_map(change).collect::<Value>(),
        "not_measured": not_measured(advice, asked),
        "exact": advice.unfollowed.is_empty(),
        "unfollowed": advice.unfollowed,
    })
}
