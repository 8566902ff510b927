//! Builds the interposer, and lists the probes' sources, for the command to embed.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cli")]
    command::prepare().expect("cannot prepare the embedded files");
}

#[cfg(feature = "cli")]
mod command {
    use std::fmt::Write as _;
    use std::path::{Path, PathBuf};
    use std::{env, fs, io};

    const INTERPOSER: &str = "src/record/interposer";
    const PROBES: &str = "src/record/probe";

    pub fn prepare() -> io::Result<()> {
        println!("cargo::rerun-if-changed={INTERPOSER}");
        println!("cargo::rerun-if-changed={PROBES}");
        let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
        build_interposer(&out.join("interposer.so"))?;
        link_at_a_fixed_address();
        fs::write(out.join("probe_sources.rs"), list_probe_sources()?)
    }

    /// The command starts once for each compiler of a build, and relocating it takes a quarter of
    /// that start.
    fn link_at_a_fixed_address() {
        let setting = |name| env::var(name).unwrap_or_default();
        if setting("TARGET") == "x86_64-unknown-linux-gnu"
            && !setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static")
        {
            println!("cargo::rustc-link-arg-bins=-no-pie");
        }
    }

    /// Elsewhere than on Linux the file stays empty, and passdelta only reads.
    fn build_interposer(library: &Path) -> io::Result<()> {
        if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
            return fs::write(library, []);
        }
        let compiler = cc::Build::new().opt_level(2).debug(false).pic(true).get_compiler();
        let mut build = compiler.to_command();
        build.args(["exec.c", "llvm.c"].map(|name| Path::new(INTERPOSER).join(name)));
        build.args(["-D_GNU_SOURCE", "-shared", "-s", "-ldl", "-o"]).arg(library);
        match build.status()?.success() {
            true => Ok(()),
            false => Err(io::Error::other(format!("{build:?} failed"))),
        }
    }

    /// A Rust array of `(folder, file name, text)`.
    fn list_probe_sources() -> io::Result<String> {
        let mut entries = Vec::new();
        for folder in fs::read_dir(PROBES)? {
            let folder = folder?;
            for file in fs::read_dir(folder.path())? {
                entries.push((folder.file_name(), file?.file_name()));
            }
        }
        entries.sort();
        let mut list = String::from("&[");
        for (folder, name) in entries {
            let path = format!("/{PROBES}/{}/{}", folder.display(), name.display());
            let text = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))");
            let _ = writeln!(list, "({folder:?}, {name:?}, {text}),");
        }
        Ok(list + "]")
    }
}
