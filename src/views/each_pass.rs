//! `try --each-pass`: what each pass costs in bytes.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::text_table::TextTable;
use super::unfollowed;
use crate::rerun::ablation::{PassPrice, Prices, Skipped};
use crate::support::figures::{self, change, count};

/// The passes that could be skipped, each with the bytes that this saves. The largest comes first.
fn savings(prices: &Prices) -> Vec<(&PassPrice, i64)> {
    let saving = |price: &PassPrice| match price.skipped {
        Skipped::Bytes(bytes) => Some(figures::difference(bytes, prices.bytes)),
        Skipped::Required | Skipped::BuildFails => None,
    };
    let mut all: Vec<_> =
        prices.passes.iter().filter_map(|price| Some((price, saving(price)?))).collect();
    all.sort_by_key(|&(_, saving)| Reverse(saving));
    all
}

fn not_measured(prices: &Prices) -> impl Iterator<Item = (&str, &'static str)> {
    prices.passes.iter().filter_map(|price| match price.skipped {
        Skipped::Bytes(_) => None,
        Skipped::Required => Some((&*price.pass, "it cannot be skipped")),
        Skipped::BuildFails => Some((&*price.pass, "the build fails without it")),
    })
}

pub fn as_text(prices: &Prices, top: usize) -> String {
    let mut table =
        TextTable::new(&["Pass", ">bytes saved without it", ">share", ">net instructions"]);
    let all = savings(prices);
    for (price, saving) in all.iter().take(top) {
        let share = 100.0 * *saving as f64 / prices.bytes.max(1) as f64;
        let saved = if *saving < 0 { change(*saving) } else { count(*saving as u64) };
        table.row([price.pass.clone(), saved, format!("{share:.1}%"), change(price.instructions)]);
    }
    table.note_if_cut(all.len());
    let mut text = format!(
        "Bytes{}: {}\n\n{}",
        unfollowed::caveat(&prices.unfollowed),
        count(prices.bytes),
        table.text()
    );
    text +=
        "\nEach figure is from a build without that pass alone, so the figures do not add up.\n";
    text.extend(
        not_measured(prices)
            .map(|(pass, reason)| format!("Not measured: {pass}, since {reason}.\n")),
    );
    text
}

pub fn as_json(prices: &Prices, top: usize) -> Value {
    let pass = |(price, saving): (&PassPrice, i64)| json!({ "pass": price.pass, "bytes": saving, "instructions": price.instructions });
    json!({
        "bytes": prices.bytes,
        "passes": savings(prices).into_iter().take(top).map(pass).collect::<Value>(),
        "not_measured": not_measured(prices).map(|(pass, reason)| json!({ "pass": pass, "reason": reason })).collect::<Value>(),
        "exact": prices.unfollowed.is_empty(),
        "unfollowed": prices.unfollowed,
    })
}
