//! Runs the commands in a part of the manual, and compares what they print.

use std::path::Path;

use regex::Regex;

use super::{CommandExt, PASSDELTA, Sandbox};

const GUIDES: [&str; 5] = [
    include_str!("../../docs/guides/firmware.md"),
    include_str!("../../docs/guides/regressions.md"),
    include_str!("../../docs/guides/size.md"),
    include_str!("../../docs/guides/slow-builds.md"),
    include_str!("../../docs/guides/spreadsheets.md"),
];

/// The part of a guide whose heading starts with these words.
pub fn section(heading: &str) -> &'static str {
    let mut sections = GUIDES.iter().flat_map(|guide| guide.split("\n## "));
    sections.find(|section| section.starts_with(heading)).unwrap()
}

/// A block of `sh` must succeed, and one of `console` must match. One of `text` varies.
pub fn follow(sandbox: &Sandbox, section: &str) {
    let folder = Path::new(PASSDELTA).parent().unwrap().display();
    let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
    let shell = |flags, script: &str| {
        sandbox.command("sh").env("PATH", &path).args([flags, script]).ok().stdout
    };
    let mut compared = 0;
    for block in section.split("```").skip(1).step_by(2).filter(|block| !block.starts_with("text"))
    {
        if let Some(script) = block.strip_prefix("sh\n") {
            shell("-ec", script);
            continue;
        }
        for session in block.strip_prefix("console").unwrap().split("\n$ ").skip(1) {
            let session = &format!("{session}\n");
            // A command ends with the first line that leaves no quotation open.
            let mut ends = session.match_indices('\n').map(|(at, _)| at);
            let end = ends.find(|&at| session[..at].matches('"').count() % 2 == 0).unwrap();
            let (command, shown) = session.split_at(end);
            let printed = shell("-c", command);
            assert_eq!(words(&printed), words(shown), "{command} printed:\n{printed}");
            compared += 1;
        }
    }
    assert!(compared > 0);
}

/// Without times, and without the spacing that they affect.
fn words(text: &str) -> Vec<String> {
    let untimed = Regex::new(r"[\d.]+ (µs|ms|s)\b").unwrap().replace_all(text, "");
    untimed.split_whitespace().map(str::to_owned).collect()
}
