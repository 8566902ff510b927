//! Linkers and archivers: what they read and write.

use std::path::{Path, PathBuf};

use crate::artifacts::file::holds_bitcode;
use crate::artifacts::references::keep::LinkOptions;
use crate::compilers::arguments::{Arguments, Syntax, as_text};
use crate::compilers::call::Call;
use crate::compilers::executable;
use crate::compilers::response_file::ResponseFiles;
use crate::compilers::work::Work;
use crate::recording::times::Phase;
use crate::support::real_paths::RealPaths;

/// A `*` stands for a target's prefix, if there is one.
pub const EXECUTABLES: [&str; 7] =
    ["*ld", "*ld.bfd", "*ld.gold", "*gold", "*mold", "*ld.mold", "*ar"];
pub const LLD: [&str; 6] = ["lld", "ld.lld", "rust-lld", "wasm-ld", "lld-link", "ld64.lld"];

pub const SYNTAX: Syntax = Syntax {
    separate: "-o --output -flavor -L --library-path -l --library -R -T --script -e -h -m -u -y -z \
        -mllvm --mllvm -plugin --plugin -plugin-opt -soname -rpath -rpath-link -dynamic-linker \
        -Map --Map --version-script --export --wrap -wrap --undefined --require-defined",
    joined: "-o -L -l -T",
    lookalikes: "-Ttext* -Tdata -Tbss -Trodata* -Tldata* -oformat -omagic -opt-* -orphan-* -lto* -long-plt",
    response_files: ResponseFiles::Words,
    passes_on: false,
};

pub const ARCHIVER: Syntax = Syntax {
    separate: "--plugin --target --output",
    response_files: ResponseFiles::Words,
    ..Syntax::PLAIN
};

pub struct LinkCommand {
    pub output: PathBuf,
    /// The input files, with libraries looked up.
    pub inputs: Vec<PathBuf>,
    /// The link makes an object for another link.
    pub is_partial: bool,
    pub map: MapFile,
    pub options: LinkOptions,
    /// The kind of linker that lld is told to be.
    pub flavor: Option<String>,
    /// The command itself asks the linker to print the use of its memory regions.
    pub prints_regions: bool,
}

impl LinkCommand {
    /// The same result as [`work`], without looking for thousands of inputs again.
    pub fn work(&self) -> Work {
        linking(self.output.clone(), self.inputs.clone())
    }
}

pub enum MapFile {
    Users(PathBuf),
    /// `-Map` may be added.
    Unused,
    /// `-Map` would take text away from standard output.
    Unavailable,
}

pub fn has_linkers_name(program: &Path) -> bool {
    let is_called = |names: &[&str]| executable::is_called(program, names);
    is_called(&LLD) || (is_called(&EXECUTABLES) && !is_called(&["*ar"]))
}

pub fn is_linker(call: &Call) -> bool {
    has_linkers_name(&call.program) && executable::is_real(&call.program)
}

/// Parses a linker's command line. Returns `None` unless it links ELF or wasm. Other links are
/// found by their driver's output.
pub fn link_of(call: &Call) -> Option<LinkCommand> {
    let (arguments, name) = (&call.arguments, as_text(&call.name));
    let is_foreign = name.contains("lld-link")
        || name.contains("ld64")
        || arguments.value("-flavor").is_some_and(|flavor| !matches!(flavor, "gnu" | "wasm"))
        || arguments.value("-m").is_some_and(|emulation| emulation.contains("pe"))
        || arguments.has("-arch -platform_version");
    let inputs = inputs(arguments);
    if is_foreign || inputs.is_empty() || arguments.has("--version --help") {
        return None;
    }
    let map = match arguments.value("-Map --Map") {
        Some(path) => MapFile::Users(path.into()),
        None if arguments.has("-M --print-map -print-map --cref -cref --") => MapFile::Unavailable,
        None if arguments.unread_file().is_some() => MapFile::Unavailable,
        None => MapFile::Unused,
    };
    let output = arguments.path("-o --output").unwrap_or("a.out".into());
    let is_partial = arguments.has("-r -i -Ur --relocatable");
    Some(LinkCommand {
        output,
        inputs,
        is_partial,
        map,
        options: options(arguments),
        flavor: arguments.value("-flavor").map(str::to_owned),
        prints_regions: arguments.has("--print-memory-usage -print-memory-usage"),
    })
}

fn options(arguments: &Arguments) -> LinkOptions {
    let is_script = |input: &&Path| {
        input.extension().is_some_and(|ending| ["ld", "lds", "x"].iter().any(|own| ending == *own))
    };
    let scripts = arguments.inputs().filter(is_script);
    LinkOptions {
        collects_sections: arguments.is_turned_on("--gc-sections -gc-sections", "--no-gc-sections"),
        scripts: arguments
            .values("-T --script")
            .map(Path::new)
            .chain(scripts)
            .map(Into::into)
            .collect(),
        folders: arguments.values("-L --library-path").map(Into::into).collect(),
        wrapped: arguments.values("--wrap -wrap").map(Into::into).collect(),
        required: arguments.values("-u --undefined --require-defined").map(Into::into).collect(),
    }
}

/// The same link, changed to leave its relocations and symbols in its output.
pub fn with_relocations(call: &Call) -> Call {
    let arguments = call.clone().with_syntax(&SYNTAX).arguments;
    let strips = "-s -S --strip-all --strip-debug -x --discard-all --compress-relocations";
    let mut words = arguments.words_where(|argument| !argument.is(strips));
    words.push("--emit-relocs".into());
    call.with_words(words)
}

/// The real paths of a link's inputs, with libraries looked up.
pub fn inputs(arguments: &Arguments) -> Vec<PathBuf> {
    let inputs = arguments.inputs().map(Path::to_owned).chain(libraries(arguments));
    let mut real = RealPaths::default();
    inputs.filter_map(|input| real.get(&input)).collect()
}

/// Whether a linker other than lld optimizes LLVM's bitcode, where no probe can be loaded.
pub fn uses_llvm_plugin(call: &Call, link: &LinkCommand) -> bool {
    !executable::is_called(&call.program, &LLD)
        && call.arguments.values("-plugin --plugin").any(|plugin| plugin.contains("LLVMgold"))
        && link.inputs.iter().any(|input| holds_bitcode(input))
}

fn libraries(arguments: &Arguments) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = arguments.values("-L --library-path").collect();
    arguments.values("-l --library").filter_map(move |name| {
        let file = name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), str::to_owned);
        let holds = |folder: &&&str| {
            [file.clone(), format!("lib{name}.so")]
                .iter()
                .any(|file| Path::new(folder).join(file).exists())
        };
        folders.iter().find(holds).map(|folder| Path::new(folder).join(file))
    })
}

/// What a call of `ar` reads and writes, if it adds files to an archive.
fn archiving(arguments: &Arguments) -> Option<Work> {
    // The letters of the operation may have dashes, or be the first word.
    let short = arguments.all.iter().filter_map(|argument| argument.option.as_deref());
    let mut letters: String = short.filter(|option| !option.starts_with("--")).collect();
    let mut files = arguments.inputs().map(Path::to_owned);
    if letters.is_empty() {
        letters = as_text(files.next()?.as_os_str());
    }
    let archive = files.nth(usize::from(letters.contains(['a', 'b', 'i'])))?;
    letters.contains(['r', 'q']).then(|| linking(archive, files.collect()))
}

/// What a linker or an archiver reads and writes. `None` for any other program.
pub fn work(call: &Call) -> Option<Work> {
    if executable::is_called(&call.program, &["*ar"]) {
        return archiving(&call.clone().with_syntax(&ARCHIVER).arguments);
    }
    let arguments = is_linker(call).then(|| call.clone().with_syntax(&SYNTAX).arguments)?;
    let inputs = inputs(&arguments);
    let output = arguments.path("-o --output").unwrap_or("a.out".into());
    (!inputs.is_empty()).then(|| linking(output, inputs))
}

fn linking(output: PathBuf, inputs: Vec<PathBuf>) -> Work {
    Work { name: as_text(output.as_os_str()), phase: Phase::Link, inputs, outputs: vec![output] }
}
