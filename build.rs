//! Builds the libraries that are preloaded and the probe without headers, and lists the probes' sources, for the command to embed.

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

    const COMPILERS: &str = "src/compilers";

    pub fn prepare() -> io::Result<()> {
        println!("cargo::rerun-if-changed=src/native");
        println!("cargo::rerun-if-changed={COMPILERS}");
        let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
        let is = |name, value| env::var(name).is_ok_and(|found| found == value);
        // Elsewhere than on Linux passdelta only reads.
        let is_linux = is("CARGO_CFG_TARGET_OS", "linux");
        let is_known = is_linux
            && is("CARGO_CFG_TARGET_ENV", "gnu")
            && is("CARGO_CFG_TARGET_POINTER_WIDTH", "64");
        let mut interposer =
            [c_files("src/native/interposer")?, in_each_compiler("interposer.c")?].concat();
        interposer.extend(in_each_compiler("sampler.c")?.into_iter().filter(|_| is_known));
        interposer.retain(|_| is_linux);
        build_library(interposer, &[], &out.join("interposer.so"))?;
        let probe = if is_known { in_each_compiler("probe/headerless.c")? } else { Vec::new() };
        build_library(probe, &["-fvisibility=hidden", "-fno-plt"], &out.join("headerless.so"))?;
        let overlay = if is_linux { c_files("src/native/overlay")? } else { Vec::new() };
        build_library(overlay, &["-fvisibility=hidden"], &out.join("overlay.so"))?;
        let watcher = in_each_compiler("cargo/watch.c")?.into_iter().filter(|_| is_linux);
        build_library(watcher.collect(), &[], &out.join("cargo_watch.so"))?;
        link_at_a_fixed_address();
        fs::write(out.join("probe_sources.rs"), list_probe_sources()?)
    }

    fn entries(folder: impl AsRef<Path>) -> io::Result<Vec<PathBuf>> {
        let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        Ok(paths)
    }

    fn c_files(folder: &str) -> io::Result<Vec<PathBuf>> {
        let mut paths = entries(folder)?;
        paths.retain(|path| path.extension().is_some_and(|ending| ending == "c"));
        Ok(paths)
    }

    /// The file or folder of this name, in each compiler's folder that has one.
    fn in_each_compiler(name: &str) -> io::Result<Vec<PathBuf>> {
        let paths = entries(COMPILERS)?.into_iter().map(|folder| folder.join(name));
        Ok(paths.filter(|path| path.exists()).collect())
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

    /// Without sources the file stays empty.
    fn build_library(sources: Vec<PathBuf>, flags: &[&str], library: &Path) -> io::Result<()> {
        if sources.is_empty() {
            return fs::write(library, []);
        }
        let compiler = cc::Build::new().opt_level(2).debug(false).pic(true).get_compiler();
        let mut build = compiler.to_command();
        build.args(sources).args(flags);
        build
            .args(["-Isrc", "-D_GNU_SOURCE", "-shared", "-s", "-ldl", "-lrt", "-lpthread", "-o"])
            .arg(library);
        match build.status()?.success() {
            true => Ok(()),
            false => Err(io::Error::other(format!("{build:?} failed"))),
        }
    }

    /// A Rust array of `(path within src, text)`.
    fn list_probe_sources() -> io::Result<String> {
        let mut list = String::from("&[");
        for folder in in_each_compiler("probe")?.into_iter().chain(["src/native/probe".into()]) {
            for file in entries(folder)? {
                let name = file.strip_prefix("src").unwrap_or(&file);
                let path = format!("/{}", file.display());
                let text = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))");
                let _ = writeln!(list, "({name:?}, {text}),");
            }
        }
        Ok(list + "]")
    }
}
