//! Numbers as people read them.

/// `1234567` gives `1,234,567`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (at, digit) in digits.char_indices() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// With its sign, unless it is zero.
pub fn change(number: i64) -> String {
    let sign = ["-", "", "+"][(number.signum() + 1) as usize];
    format!("{sign}{}", count(number.unsigned_abs()))
}

/// `1 module`, `2 modules`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn difference(old: u64, new: u64) -> i64 {
    (i128::from(new) - i128::from(old)).clamp(-i128::from(i64::MAX), i64::MAX.into()) as i64
}

/// `None` for growth from nothing.
pub fn percent(old: u64, new: u64) -> Option<f64> {
    match old {
        0 => (new == 0).then_some(0.0),
        _ => Some(100.0 * difference(old, new) as f64 / old as f64),
    }
}

/// `+12, +3.4%`.
pub fn growth(old: u64, new: u64) -> String {
    let amount = change(difference(old, new));
    match percent(old, new) {
        _ if old == new => "no change".to_owned(),
        Some(percent) if percent.abs() < 0.1 => format!("{amount}, {percent:+.3}%"),
        Some(percent) => format!("{amount}, {percent:+.1}%"),
        None => amount,
    }
}
