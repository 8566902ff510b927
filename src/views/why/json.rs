//! `why` as JSON. docs/reference/why.md lists the fields.

use serde_json::{Value, json};

use super::homes::Homes;
use crate::artifacts::references::{PieceId, Reference};
use crate::model::retained::answer::Answer;

fn piece(answer: &Answer, homes: &Homes, id: PieceId, reference: Option<&Reference>) -> Value {
    let (graph, line) = (answer.graph, reference.and_then(|reference| answer.line(reference)));
    json!({
        "name": graph.name(id),
        "symbol": graph.symbol_name(id),
        "from": homes.home(id),
        "own": graph.knows_own_code().then(|| graph.is_own(id)),
        "bytes": graph.piece(id).size(),
        "retained": graph.retained(id),
        "refers_to": reference.map(|reference| graph.name(reference.to)),
        "file": line.map(|line| line.file.to_string_lossy()),
        "line": line.map(|line| line.number),
    })
}

pub fn answer(answer: &Answer, homes: &Homes, top: usize) -> Value {
    let chain = answer.chain.links.iter().enumerate().map(|(position, link)| {
        let mut fields = piece(answer, homes, link.piece, link.onward.as_ref());
        fields["kept_by"] = json!(link.tie);
        fields["leaves_own_code"] = json!(answer.last_own == Some(position));
        fields
    });
    let list = |references: &[Reference]| -> Value {
        references
            .iter()
            .take(top)
            .map(|edge| piece(answer, homes, edge.from, Some(edge)))
            .collect()
    };
    json!({
        "artifact": answer.graph.program.artifact.label,
        "name": answer.target.name,
        "kind": answer.target.kind,
        "bytes": answer.bytes,
        "retained": answer.retained.bytes,
        "retained_zero_filled": answer.retained.zero_filled,
        "estimate": super::text::why_an_estimate(answer.graph).is_some(),
        "root": answer.chain.root,
        "chain": chain.collect::<Value>(),
        "referrers": list(&answer.referrers),
        "places": list(&answer.places.references),
        "kept_anyway": answer.places.kept_anyway.is_some(),
        "neighbours": answer.neighbours(),
        "gc_sections_would_free": answer.graph.freed_by_collecting(),
    })
}
