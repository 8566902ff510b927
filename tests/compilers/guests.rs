//! What passdelta puts into other people's processes does them no harm.

use crate::common::{CommandExt, Sandbox, fixture};
use crate::faulty::victim;

#[test]
fn a_probe_without_memory_stops_recording_and_the_compile_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", victim("first") + &victim("second"));
    sandbox.line("gcc-12 -shared -fPIC -o no_memory.so").arg(fixture("faulty/no_memory.c")).ok();
    for (flags, compiler, library) in [
        ("--stats-dump-all", "clang-22", "/probe-"),
        ("--stats-inlining --backend", "clang-22", "/llvm-probe-"),
        ("", "clang-22", "/interposer-"),
        ("", "gcc-12", "/gcc-probe-"),
    ] {
        let compile = format!("{compiler} -O2 -c a.c");
        sandbox.passdelta(&format!("{flags} -- {compile}")).ok();
        let plain = sandbox.bytes("a.o");
        let counts: &[u32] =
            if library == "/interposer-" { &[0, 2] } else { &[0, 1, 3, 9, 40, 90] };
        for allowed in counts {
            let settings = format!("VICTIM={library} ALLOWED={allowed}");
            let script = format!(
                "rm a.o; {settings} LD_PRELOAD=$PWD/no_memory.so:$LD_PRELOAD {compile} && echo compiled"
            );
            let run = sandbox.passdelta(&format!("{flags} -- sh -c")).arg(script).run();
            assert!(run.stdout.contains("compiled") && run.status == 1, "{settings}: {run:#?}");
            run.assert_says("a probe ran out of memory");
            assert!(sandbox.bytes("a.o") == plain);
        }
    }
}

/// A cargo whose lock files have other names is imitated by hiding the end of its lock.
#[test]
fn a_second_cargo_build_runs_no_program_even_if_its_lock_is_not_seen() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[package]\nname = 'counter'\nversion = '0.1.0'\nedition = '2021'");
    let count = r#"std::fs::write(format!("run-{}", std::process::id()), "").unwrap()"#;
    sandbox.write("src/main.rs", format!("fn main() {{ {count} }} #[test] fn t() {{ main() }}"));
    let source = include_str!("../../src/compilers/build_tools/cargo/watch.c");
    let blind = source.replace("strstr(path, \"lock\")", "false");
    assert_ne!(blind, source);
    sandbox.write("watch.c", blind);
    let include = format!("-I{}/src", env!("CARGO_MANIFEST_DIR"));
    sandbox.line("gcc-12 -D_GNU_SOURCE -shared -fPIC watch.c -o watch.so").arg(include).ok();
    let cargo = sandbox.line("rustup which cargo").ok().stdout;
    let runs = || {
        crate::common::names_in(sandbox.root())
            .iter()
            .filter(|name| name.starts_with("run-"))
            .count()
    };
    for (subcommand, is_repeated) in [("run", true), ("test", true), ("run", false)] {
        let stand_in = sandbox.path(format!("stand-in-{subcommand}-{is_repeated}"));
        let mut command = sandbox.command(cargo.trim());
        command.arg(subcommand).env("CARGO_TARGET_DIR", &stand_in);
        command.env("LD_PRELOAD", format!("{}:", sandbox.path("watch.so").display()));
        command.env("PASSDELTA_UNITS", sandbox.path("units"));
        let run = command.envs(is_repeated.then_some(("PASSDELTA_STAND_IN", &stand_in))).run();
        run.assert_says("Finished");
        assert_eq!(runs(), usize::from(!is_repeated), "{run:#?}");
    }
}
