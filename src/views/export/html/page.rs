//! One page that holds its own data, style and script.

use std::io::{self, Write};

/// Each module comes after those that it imports.
const COMMON: [&str; 4] = [
    include_str!("script/dom.js"),
    include_str!("script/address.js"),
    include_str!("script/table.js"),
    include_str!("script/cards.js"),
];
pub const REPORT: &[&str] = &[
    include_str!("script/report_data.js"),
    include_str!("script/chart.js"),
    include_str!("script/treemap.js"),
    include_str!("script/columns.js"),
    include_str!("script/panel.js"),
    include_str!("script/bytes.js"),
    include_str!("script/time.js"),
    include_str!("script/passes.js"),
    include_str!("script/report.js"),
];
pub const COMPARISON: &[&str] = &[include_str!("script/diff.js")];

/// A page that is one file cannot import others. So the modules are joined, without their imports
/// and exports, and no two of them may declare one name.
fn joined(modules: &[&str]) -> String {
    let (mut script, mut is_in_import) = (String::new(), false);
    for line in COMMON.iter().chain(modules).flat_map(|module| module.lines()) {
        if is_in_import || line.starts_with("import ") {
            is_in_import = !line.ends_with(';');
        } else {
            script.extend([line.strip_prefix("export ").unwrap_or(line), "\n"]);
        }
    }
    script
}

pub fn write(data: &serde_json::Value, modules: &[&str], out: &mut dyn Write) -> io::Result<()> {
    write!(
        out,
        include_str!("page.html"),
        style = include_str!("page.css"),
        // With `<` escaped, no text can end the element that holds the data.
        data = data.to_string().replace('<', "\\u003c"),
        script = joined(modules),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_modules_of_a_page_declare_one_name() {
        let declaration = regex::Regex::new(r"(?m)^(?:const|let|function) (\w+)").unwrap();
        for modules in [REPORT, COMPARISON] {
            let (script, mut names) = (joined(modules), foldhash::HashSet::default());
            for found in declaration.captures_iter(&script) {
                assert!(names.insert(found[1].to_owned()), "{}", &found[1]);
            }
            assert!(
                names.len() > 30 && !script.contains("\nimport ") && !script.contains("\nexport ")
            );
        }
    }
}
