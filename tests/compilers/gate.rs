//! The script behind action.yml, in the shallow clone of a merge commit that a runner would have.

use std::path::Path;

use crate::common::{CommandExt, PASSDELTA, Run, Sandbox};

const HISTORY: &str = r#"set -e
    commit() { git add .; git commit -qm "$1"; }
    git init -q -b main origin; cd origin
    git config user.name test; git config user.email test@example.com
    echo 'int f(int x) { return x + 1; }' >own.c; echo 'int g(int x) { return x; }' >other.c; commit base
    git checkout -qb small; echo '// A comment.' >>own.c; commit small
    git checkout -qb large main; echo 'const char table[5000] = {1};' >>own.c; commit large
    git checkout -q main; echo 'const char theirs[9000] = {1};' >>other.c; commit "another pull request"
    for branch in small large; do
        git checkout -qb "merge-$branch" main; git merge -q --no-ff -m merge "$branch"
        git clone -q --depth=1 --branch "merge-$branch" "file://$PWD" "../$branch"
    done"#;

fn gate(sandbox: &Sandbox, checkout: &str) -> Run {
    let mut command = sandbox.command(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/gate"));
    command
        .current_dir(sandbox.path(checkout))
        .env("GITHUB_STEP_SUMMARY", sandbox.path("summary.md"));
    command.env("PASSDELTA", PASSDELTA).env("GATES", "--fail-on-byte-growth 2%");
    command.env("BUILD", "clang-22 -O2 -c own.c other.c").run()
}

#[test]
fn only_the_pull_requests_own_growth_fails_it() {
    let sandbox = Sandbox::new();
    sandbox.line("sh -c").arg(HISTORY).ok();
    let passed = gate(&sandbox, "small");
    assert_eq!(passed.status, 0, "{passed:?}");
    let failed = gate(&sandbox, "large");
    let report = sandbox.read("large/passdelta.md");
    assert!(
        failed.status == 3 && report.contains("+5,000") && !report.contains("theirs"),
        "{failed:?}"
    );
    assert!(sandbox.read("summary.md").ends_with(&report));
    assert_eq!(sandbox.line("git -C large status --porcelain").ok().stdout, "?? passdelta.md\n");

    sandbox.line("git -C origin checkout -q main").ok();
    gate(&sandbox, "origin").assert_says("HEAD is no merge");
}
