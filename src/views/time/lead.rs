//! The sentences that say what dominates a build's time, and what limits its speed.

use crate::model::time::account::WholeBuild;
use crate::model::time::build::BuildTime;
use crate::model::time::critical_path::CriticalPath;
use crate::model::time::rankings::Rankings;
use crate::recording::times::Phase;
use crate::support::figures::counted;
use crate::support::message::{duration, printable};
use crate::views::phrases;
use crate::views::text_table::NAME_CHARS;

/// In percent of the build: a subtotal or a single run is named from this share on.
const NOTABLE_SHARE: f64 = 10.0;

pub fn percent(build: &BuildTime, cpu: u64) -> String {
    format!("{:.0}%", build.share(cpu))
}

fn slowest_compile_in(build: &BuildTime, phase: Phase) -> String {
    let compiles = build
        .compiles
        .iter()
        .filter_map(|compile| Some((compile, compile.phases[phase as usize]?)));
    match compiles.max_by_key(|&(_, cpu)| cpu) {
        Some((compile, cpu)) if build.compiles.len() > 1 => {
            format!(
                ", and {} has the most of that, {}",
                printable(&compile.name, NAME_CHARS),
                duration(cpu)
            )
        }
        _ => String::new(),
    }
}

fn passes(build: &BuildTime, rankings: &Rankings, cpu: u64) -> String {
    let start =
        format!("The optimizer and code generation take {} of the CPU time", percent(build, cpu));
    match (rankings.runs.first(), rankings.passes.first()) {
        (Some(run), _) if build.share(run.cost.cpu()) >= NOTABLE_SHARE => format!(
            "{start}, and one run of {} on {} takes {}.",
            printable(&run.pass, NAME_CHARS),
            printable(&phrases::unit(&run.functions, &run.module), NAME_CHARS),
            percent(build, run.cost.cpu())
        ),
        (_, Some((pass, cost))) => {
            format!(
                "{start}, and the slowest pass, {}, takes {}.",
                printable(pass, NAME_CHARS),
                percent(build, cost.cpu())
            )
        }
        _ => format!("{start}."),
    }
}

/// What takes the largest part of the build.
pub struct Dominant {
    pub sentences: String,
    pub is_front_end: bool,
}

pub fn dominant(whole: &WholeBuild, rankings: &Rankings) -> Dominant {
    let WholeBuild { time: build, subtotals, .. } = whole;
    let phase = |phase: Phase| build.phase(phase as usize);
    let share = |cpu: u64| format!("{} of the CPU time", percent(build, cpu));
    let (front_end, link) = (phase(Phase::FrontEnd), phase(Phase::Link));
    let in_passes = phase(Phase::Optimizer) + phase(Phase::CodeGeneration);
    let largest =
        [front_end, in_passes, link, build.unsplit(), build.rest()].into_iter().max().unwrap_or(0);
    let mut sentences = if largest == front_end {
        format!(
            "The front end takes {}{}.",
            share(front_end),
            slowest_compile_in(build, Phase::FrontEnd)
        )
    } else if largest == in_passes {
        passes(build, rankings, in_passes)
    } else if largest == link {
        format!("Linking takes {}{}.", share(link), slowest_compile_in(build, Phase::Link))
    } else if largest == build.rest() {
        format!(
            "Programs other than compilers and linkers, such as make and scripts, take {}.",
            share(largest)
        )
    } else {
        format!("Compiles whose phases were not measured take {}.", share(largest))
    };
    let is_notable = |cpu: u64| build.share(cpu) >= NOTABLE_SHARE;
    if is_notable(subtotals.lto) {
        sentences += &format!(" LTO takes {}.", percent(build, subtotals.lto));
    }
    if is_notable(subtotals.build_tools) {
        sentences += &format!(
            " Build scripts and proc macros take {}.",
            percent(build, subtotals.build_tools)
        );
    }
    Dominant { sentences, is_front_end: largest == front_end }
}

/// How the cores were used, and what more of them would do.
pub fn cores(build: &BuildTime, path: &CriticalPath) -> String {
    let mut text = String::new();
    if let Some((cores, idle)) = build.cores.zip(build.idle_cores()) {
        text +=
            &format!("Of {}, the build left {idle:.1} idle on average. ", counted(cores, "core"));
    }
    let useful = path.useful_cores(build.cpu);
    let fewer =
        std::iter::successors(Some(2), |cores| Some(cores * 4)).take_while(|&cores| cores < useful);
    let best =
        |cores: u64| format!("{} on {cores} cores, ", duration(path.best_wall(build.cpu, cores)));
    text + &format!(
        "At best it would take {}{} on {} or more.",
        fewer.map(best).collect::<String>(),
        duration(path.wall),
        counted(useful, "core")
    )
}
