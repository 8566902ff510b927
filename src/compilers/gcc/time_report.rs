//! Reads what GCC prints under `-ftime-report`.

use anyhow::{Result, ensure};

use crate::compilers::timers::{Item, ItemKind, Report, Timers, Timings};

pub const TIMERS: Timers =
    Timers { flags: |_| vec!["-ftime-report".into()], variables: &[], is_threaded: false, read };

/// The probe has timed the passes in these phases exactly, or they are a part of the link.
const LATER_PHASES: [&str; 3] = ["opt and generate", "stream in", "stream out"];

/// A line is a name, a colon, and figures that each have a percentage after them. The last time is
/// the wall time, which from GCC 15 on is the only one. The figure for memory has no decimal point.
fn timer(line: &str) -> Option<(&str, u64)> {
    let (name, figures) = line.strip_prefix(' ')?.split_once(':')?;
    let is_time = |word: &&str| word.contains('.');
    let seconds = figures.split([' ', '(']).rfind(is_time).filter(|_| figures.contains("%)"))?;
    Some((name.trim().trim_start_matches('|'), (seconds.parse::<f64>().ok()? * 1e9).round() as u64))
}

fn read(report: &Report) -> Result<Timings> {
    let start = report.stderr.find("Time variable");
    ensure!(start.is_some(), "GCC printed no report");
    let mut timings = Timings::default();
    for (name, wall) in report.stderr[start.unwrap_or(0)..].lines().filter_map(timer) {
        if let Some(phase) =
            name.strip_prefix("phase ").filter(|phase| !LATER_PHASES.contains(phase))
        {
            *timings.phases.entry(phase.to_owned()).or_default() += wall;
        }
        timings.items.push(Item::new(ItemKind::GccTimer, name.to_owned(), wall));
    }
    Ok(timings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wall_time_is_read_in_both_layouts() {
        let old =
            " phase lang. deferred  :   0.02 ( 10%)   0.03 ( 12%)   0.09 ( 10%)  3530k ( 13%)";
        assert_eq!(timer(old), Some(("phase lang. deferred", 90_000_000)));
        assert_eq!(
            timer(" |name lookup  :   1.50 (100%)    18M ( 71%)"),
            Some(("name lookup", 1_500_000_000))
        );
        assert_eq!(timer(" TOTAL  :   0.20          0.25          0.91           26M"), None);
    }
}
