//! Finds the names that a user may have meant.

use super::message::printable;

/// ` Did you mean ...?` with the candidates nearest to `wanted`, or nothing if none is near.
pub fn did_you_mean<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let near = near_names(wanted, candidates);
    let quoted: Vec<_> = near.iter().map(|name| format!("`{}`", printable(name, 120))).collect();
    match quoted.is_empty() {
        true => String::new(),
        false => format!(" Did you mean {}?", quoted.join(" or ")),
    }
}

/// Up to three candidates, nearest first. A path such as `a::b` is also as near as its last part.
pub fn near_names<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    // Comparing is quadratic in length, and the start of a name is enough to go by.
    let folded = |text: &str| text.chars().take(200).collect::<String>().to_lowercase();
    let wanted = folded(wanted);
    let nearness = |candidate: &str| {
        let last = folded(candidate.rsplit("::").next().unwrap_or(candidate));
        let whole = folded(candidate);
        let contained = if whole.contains(&wanted) { 0.85 } else { 0.0 };
        let similar = |text: &str| strsim::jaro_winkler(&wanted, text);
        similar(&whole).max(similar(&last)).max(contained)
    };
    let scored = candidates.into_iter().map(|name| (nearness(name), name));
    let mut near: Vec<_> = scored.filter(|(score, _)| *score >= 0.8).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    near.dedup();
    near.into_iter().take(3).map(|(_, name)| name).collect()
}
