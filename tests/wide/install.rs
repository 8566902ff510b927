//! Installed from git or from the packaged crate, the binary needs nothing of the checkout.

use std::path::Path;

use crate::common::{CommandExt, Sandbox, fixture, names_in};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

fn install_and_run(sandbox: &Sandbox, source: &[&str]) {
    // Debug builds in one shared folder keep this to a minute or two.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    let mut install = sandbox.line("cargo install --locked --debug --root installed --target-dir");
    install.arg(target).args(source).env("CARGO_HOME", sandbox.path("cargo-home")).ok();
    sandbox.line("rm -rf source cargo-home/git").ok();

    sandbox.copy_in(&fixture("demo"));
    for route in ["probe", "dump"] {
        let flags = format!(
            "installed/bin/passdelta --route {route} --stats-modules --stats-functions packet.rs"
        );
        let mut command = sandbox.line(&format!("env {flags}"));
        let rows = command.env("PASSDELTA_CACHE_DIR", sandbox.path("cache")).ok().rows();
        assert!(rows.iter().any(|row| row.kind == "module"));
        assert!(
            rows.iter()
                .any(|row| row.symbol == "checksum" && row.transform == "LoopFullUnrollPass")
        );
    }
}

/// With a cargo home of its own, so that the git clone lands here, but with the user's downloads
/// and configuration.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let script = r#"home=${CARGO_HOME:-$HOME/.cargo}; mkdir cargo-home
        for name in registry config.toml; do ln -s "$home/$name" cargo-home/; done"#;
    sandbox.line("sh -c").arg(script).ok();
    sandbox
}

fn from_git(sandbox: &Sandbox) {
    let script = r#"set -e
        (cd "$0" && git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -c) |
            tar -x -C source
        cd source; git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm all"#;
    sandbox.line("sh -c").args([script, CHECKOUT]).ok();
    install_and_run(sandbox, &["--git", &format!("file://{}", sandbox.path("source").display())]);
}

fn from_the_packaged_crate(sandbox: &Sandbox) {
    let mut package = sandbox
        .line("cargo package --allow-dirty --no-verify --target-dir packaged --manifest-path");
    package.arg(Path::new(CHECKOUT).join("Cargo.toml")).ok();
    let names = names_in(sandbox.path("packaged/package"));
    let archive = names.iter().find(|name| name.ends_with(".crate")).unwrap();
    sandbox
        .line(&format!("tar -xf packaged/package/{archive} --strip-components=1 -C source"))
        .ok();
    install_and_run(sandbox, &["--path", "source"]);
}

/// One test, since cargo builds the dependencies again for each cargo home.
#[test]
fn from_git_and_from_the_packaged_crate() {
    let sandbox = sandbox();
    for install in [from_git, from_the_packaged_crate] {
        sandbox.line("rm -rf installed cache").ok();
        sandbox.line("mkdir source").ok();
        install(&sandbox);
    }
}
