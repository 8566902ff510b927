//! Three C files, of which one grows 60 times with `-DGROW`.

use serde_json::Value;

use crate::common::{CommandExt, PASSDELTA, Run, Sandbox};

pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        "int f(int *p) { int s = 0; for (int i = 0; i < 8; i++) s += p[i] * p[i]; return s; }",
    );
    sandbox.write("m.c", "int f(int *); int start(int *p) { return f(p) + 1; }");
    sandbox.write(
        "big.c",
        "void use(int);\nvoid big(int x) { use(x);\n#ifdef GROW\n#pragma GCC unroll 64\n\
         for (int i = 0; i < 64; i++) use(x ^ i);\n#endif\n}\n",
    );
    sandbox
}

/// Records a script into `kept`. It finds passdelta in `$P`.
pub fn record(sandbox: &Sandbox, flags: &str, script: &str) -> Run {
    let mut command = sandbox.passdelta(&format!("{flags} --record kept -- sh -ec"));
    command.arg(script).env("P", PASSDELTA).ok()
}

pub fn summary(sandbox: &Sandbox, input: &str) -> Value {
    serde_json::from_str(&sandbox.passdelta(&format!("summary --json {input}")).ok().stdout)
        .unwrap()
}

pub fn module_names(sandbox: &Sandbox, input: &str) -> Vec<String> {
    let rows = sandbox.passdelta(&format!("--stats-dump-all {input}")).ok().rows();
    crate::common::modules(&rows).into_iter().map(str::to_owned).collect()
}

#[track_caller]
pub fn assert_complete(sandbox: &Sandbox, run: &Run) {
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    assert_eq!(summary(sandbox, "kept")["complete"], true);
}

#[track_caller]
pub fn assert_incomplete(sandbox: &Sandbox, input: &str, reason: &str) {
    sandbox
        .passdelta(&format!("diff {input} {input} --fail-on-growth 99"))
        .exits(3)
        .assert_says(reason);
}
