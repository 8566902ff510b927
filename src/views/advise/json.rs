//! The JSON of `advise`. docs/reference/advice.md lists its fields.

use serde_json::{Value, json};

use super::phrases;
use crate::artifacts::contents::Kind;
use crate::rerun::advice::findings::{
    Advice, AdvisedEdit, PricedFeature, Rejected, Rung, SettingAlone, TakenSetting,
};
use crate::rerun::advice::options::AdviceOptions;
use crate::rerun::benchmark::speed::Slowdown;
use crate::rerun::plan::Plan;
use crate::rerun::settings::Chosen;
use crate::views::regions;

pub fn speed(found: Slowdown) -> Value {
    let Slowdown { low, high, pairs, meter, .. } = found;
    json!({ "low": low, "high": high, "pairs": pairs, "meter": phrases::meter(meter), "is_noise": found.is_noise() })
}

fn plan_fields(advice: &Advice, plan: &Plan) -> Value {
    let setting = |TakenSetting { chosen, saving }: &TakenSetting| {
        json!({
            "setting": chosen.title(),
            "saved": saving,
            "in_patch": advice.promise.in_manifest.contains(&chosen.title()),
            "requires": chosen.setting.requirement,
        })
    };
    json!({
        "flags": advice.promise.flags,
        "bytes": advice.promise.planned.bytes.total(),
        "slowdown": advice.slowdown.map(|found| found.estimate),
        "speed": advice.slowdown.map(speed),
        "settings": advice.settings.iter().map(setting).collect::<Value>(),
        "meets_goal": advice.meets_goal,
        "regions": regions::of_rerun(plan, &advice.before, &advice.promise.planned),
    })
}

pub fn advice(advice: &Advice, asked: &AdviceOptions, plan: &Plan, cuts: Value) -> Value {
    let (before, after) = (&advice.before, &advice.promise.patched);
    let edit = |AdvisedEdit { candidate, saving, frame_growth }: &AdvisedEdit| {
        json!({
            "file": phrases::file_of(candidate, &asked.root),
            "line": candidate.edit.line,
            "function": candidate.function(),
            "add": candidate.edit.added,
            "saved": saving,
            "frame_growth": frame_growth,
        })
    };
    let alone = |SettingAlone { chosen, bytes }: &SettingAlone| json!({ "setting": chosen.title(), "bytes": bytes, "changes_behaviour": chosen.setting.caveat() });
    let rung = |Rung { settings, bytes, .. }: &Rung| {
        let titles: Vec<_> = settings.iter().map(Chosen::title).collect();
        json!({ "settings": titles, "bytes": bytes, "changes_behaviour": settings[0].setting.caveat() })
    };
    let rejected = |Rejected { title, saving, refusal }: &Rejected| json!({ "change": title, "saved": saving, "reason": phrases::refusal(refusal, asked.max_slowdown) });
    let feature =
        |PricedFeature { package, name, is_default, manifest, saving }: &PricedFeature| {
            json!({
                "package": package,
                "feature": name,
                "is_default": is_default,
                "manifest": phrases::below(manifest, &asked.root),
                "saved": saving.as_ref().ok(),
                "reason": saving.as_ref().err().map(|reason| phrases::refusal(reason, asked.max_slowdown)),
            })
        };
    json!({
        "bytes": { "old": before.bytes.total(), "new": after.bytes.total() },
        "code": { "old": before.bytes.of(Kind::Code), "new": after.bytes.of(Kind::Code) },
        "regions": regions::of_rerun(plan, before, after),
        "edits": advice.edits.iter().map(edit).collect::<Value>(),
        "plan": plan_fields(advice, plan),
        "ladder": advice.ladder.iter().map(rung).collect::<Value>(),
        "rejected": advice.rejected.iter().map(rejected).collect::<Value>(),
        "cuts": cuts,
        "features": advice.features.iter().map(feature).collect::<Value>(),
        "settings": advice.alone.iter().map(alone).collect::<Value>(),
        "tried": advice.counts.tried,
        "candidates": advice.counts.candidates,
        "failed_edits": advice.counts.failed,
        "stopped": advice.counts.stopped_by.as_ref().map(|reason| phrases::refusal(reason, asked.max_slowdown)),
        "exact": advice.unfollowed.is_empty(),
        "unfollowed": advice.unfollowed,
    })
}
