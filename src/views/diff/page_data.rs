//! The data of a comparison's page: its JSON, with a title, the commands to run next, and a glossary.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::{account, json};
use crate::model::causes::cause::CauseKind;
use crate::model::comparison::Comparison;
use crate::model::gate::Gates;
use crate::rerun::confirm::Confirmation;
use crate::support::figures::change;
use crate::support::message::shell_line;
use crate::views::export::html::glossary;

const ROWS: usize = 5000;
const FINDINGS: usize = 3;

fn findings(
    comparison: &Comparison,
    confirmation: Option<&Confirmation>,
    [old, new]: [&str; 2],
) -> Value {
    let totals = comparison.causes.iter().flat_map(|causes| causes.totals(&comparison.inputs));
    let findings = totals.filter(|total| total.change != 0).take(FINDINGS).map(|total| {
        let side = if total.change > 0 { new } else { old };
        let symbol = total.symbols.iter().find(|name| !name.starts_with('('));
        let words = match symbol {
            _ if total.cause.pass().is_some() && confirmation.is_none() => {
                vec!["diff", old, new, "--confirm"]
            }
            Some(name) if total.cause.kind == CauseKind::NewlyLinked => vec!["why", side, name],
            Some(name) => vec!["show", side, name],
            None => vec!["size", side, "--by", "section"],
        };
        let text =
            format!("{} bytes: {}", change(total.change), account::sentence(&total, confirmation));
        json!({ "text": text, "command": shell_line(["passdelta"].into_iter().chain(words)) })
    });
    findings.collect()
}

pub fn comparison(
    comparison: &Comparison,
    gates: &Gates,
    confirmation: Option<&Confirmation>,
    inputs: &[PathBuf; 2],
) -> Result<Value> {
    let mut text = Vec::new();
    json::comparison(comparison, gates, confirmation, ROWS).write(&mut text)?;
    let mut data: Value = serde_json::from_slice(&text)?;
    let [old, new] = inputs.each_ref().map(|path| path.to_string_lossy());
    data["top"] = ROWS.into();
    data["title"] = format!("{old} → {new}").into();
    data["findings"] = findings(comparison, confirmation, [&old, &new]);
    data["glossary"] = glossary::for_page(&data, []);
    Ok(data)
}
