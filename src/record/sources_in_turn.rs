//! Parts the time of a compiler that was given several sources, and compiled one after another.

use crate::recording::times::{Phase, Process};

/// Takes the time of each source out of `whole`, and returns it as a process under that one. It
/// returns none if the times are not all known. `text` has the lines of `samples.rs`.
pub fn split(text: &str, whole: &mut Process) -> Vec<Process> {
    let mut sources: Vec<Process> = Vec::new();
    let (mut last_thread, mut cpu_so_far, mut last_end) = (None, 0, whole.start);
    for line in text.lines().filter(|line| line.starts_with(['a', 'o', 'e'])) {
        let fields: Vec<_> = line.split('\t').collect();
        // clang mostly starts a process for each source, whose clock starts at zero.
        let thread = fields.get(1).copied();
        if std::mem::replace(&mut last_thread, thread) != thread {
            cpu_so_far = 0;
        }
        match (&fields[..], sources.last_mut()) {
            (["a", _, name], last) if last.as_ref().is_none_or(|last| last.name != *name) => {
                sources.push(Process {
                    name: (*name).to_owned(),
                    // An id is a moment and a process number, so this one is no other's.
                    id: whole.id.wrapping_add((sources.len() as u64 + 1) << 16),
                    parent: Some(whole.id),
                    start: last_end,
                    peak_memory: whole.peak_memory,
                    optimizer: Some(0),
                    code_generation: Some(0),
                    is_build_tool: whole.is_build_tool,
                    ..Process::default()
                });
            }
            ([tag @ ("o" | "e"), _, cpu, thread_cpu, now], Some(source)) => {
                let [cpu, thread_cpu, now] =
                    [cpu, thread_cpu, now].map(|text| text.parse().unwrap_or(0_u64));
                let phase =
                    if *tag == "o" { &mut source.optimizer } else { &mut source.code_generation };
                *phase = phase.map(|sum| sum + cpu);
                source.cpu += thread_cpu.saturating_sub(cpu_so_far);
                source.wall = now.saturating_sub(source.start);
                (cpu_so_far, last_end) = (thread_cpu, now);
            }
            _ => {}
        }
    }
    let is_measured = whole.optimizer.is_some() && whole.code_generation.is_some();
    if sources.len() < 2 || whole.phase != Phase::FrontEnd || !is_measured {
        return Vec::new();
    }
    (whole.optimizer, whole.code_generation) = (Some(0), Some(0));
    sources
}
