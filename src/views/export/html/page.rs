//! One page that holds its own data, style and script.

use std::io::{self, Write};

const COMMON: [&str; 4] = [
    include_str!("dom.js"),
    include_str!("address.js"),
    include_str!("table.js"),
    include_str!("cards.js"),
];
pub const REPORT: &[&str] = &[
    include_str!("chart.js"),
    include_str!("treemap.js"),
    include_str!("scope.js"),
    include_str!("bytes.js"),
    include_str!("panel.js"),
    include_str!("page.js"),
];
pub const COMPARISON: &[&str] = &[include_str!("diff.js")];

pub fn write(data: &serde_json::Value, scripts: &[&str], out: &mut dyn Write) -> io::Result<()> {
    write!(
        out,
        include_str!("page.html"),
        style = include_str!("page.css"),
        // With `<` escaped, no text can end the element that holds the data.
        data = data.to_string().replace('<', "\\u003c"),
        script = [&COMMON, scripts].concat().concat(),
    )
}
