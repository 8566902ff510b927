"""Changes to real programs, each with a cause that is known because it was made on purpose."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from .commands import run
from .fetch import Crate, DebianSource, Source

# The front end cannot drop this, and it needs no header.
STATEMENT = "{ static volatile int edited; edited = edited * 3 + 1; }"
# From the name in a definition's first line to the brace that opens its body.
DEFINITION = re.compile(r"^(?:[A-Za-z_][\w *]*?[ *])(\w+) ?\([^;{}#]*\)\s*\{", re.MULTILINE)


@dataclass(frozen=True)
class Expected:
    kind: str
    # A pattern that the cause's subject must have.
    subject: str = ""


@dataclass(frozen=True)
class Change:
    title: str
    # Any of these is right.
    expected: list[Expected]
    files: dict[str, str] = field(default_factory=dict)
    flags: str = ""


@dataclass(frozen=True)
class Program:
    name: str
    source: Source
    # `{flags}` stands for the further flags. It builds `program`.
    script: str
    compiler: str
    sources: list[str]
    own_files: dict[str, str] = field(default_factory=dict)


def c_program(name: str, source: Source, names: str, compiler: str, flags: str) -> Program:
    sources = [f"{stem}.c" for stem in names.split()]
    command = f"{compiler} -w -O2 -ffunction-sections -fdata-sections {flags} {{flags}}"
    script = (
        f"echo {' '.join(sources)} | xargs -n1 -P2 {command} -c\n"
        f"{command} -static -Wl,--gc-sections *.o -o program"
    )
    return Program(f"{name} {compiler} {flags}".strip(), source, script, compiler, sources)


RUST_MAIN = """
#[inline(never)]
fn sorted<T: std::str::FromStr + Ord>() -> Vec<T> {
    let mut all: Vec<T> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    all.sort();
    all
}

fn main() {
    let wanted = semver::VersionReq::parse(&std::env::var("WANTED").unwrap_or_default());
    for version in sorted::<semver::Version>() {
        println!("{version} {}", wanted.as_ref().is_ok_and(|wanted| wanted.matches(&version)));
    }
    // END
}
"""


def rust_program(flags: str) -> Program:
    command = "rustc --cap-lints allow --edition 2021 -O -Ccodegen-units=1 {flags}"
    script = (
        f"{command} --crate-type rlib --crate-name semver --cfg 'feature=\"std\"' src/lib.rs\n"
        f"{command} {flags} --extern semver=libsemver.rlib app.rs -o program"
    )
    name = f"semver rustc {flags}".strip()
    return Program(name, Crate("semver", "1.0.26"), script, "rustc", [], {"app.rs": RUST_MAIN})


BZIP2 = DebianSource("bzip2", "1.0.8")
BZIP2_FILES = "blocksort huffman crctable randtable compress decompress bzlib bzip2"
TREE = DebianSource("tree", "2.1.0")
TREE_FILES = "tree list hash color file filter info unix xml json html"
PROGRAMS = [
    c_program("bzip2", BZIP2, BZIP2_FILES, "clang-22", ""),
    c_program("bzip2", BZIP2, BZIP2_FILES, "gcc-12", "-flto"),
    c_program("tree", TREE, TREE_FILES, "gcc-12", ""),
    c_program("tree", TREE, TREE_FILES, "clang-22", "-flto=thin -fuse-ld=lld"),
    c_program("tree", TREE, TREE_FILES, "clang-22", "-flto -fuse-ld=lld"),
    rust_program(""),
    rust_program("-Clto"),
]

# Each flag switches one pass, or changes only what comes before or after the optimizer.
FLAGS = {
    "clang-22": {
        "-fno-unroll-loops": Expected("pass", "Unroll|LoopVectorize"),
        "-fno-slp-vectorize": Expected("pass", "SLPVectorizer"),
        "-fno-omit-frame-pointer": Expected("code_generation"),
        "-ftrapv": Expected("front_end", "-ftrapv"),
    },
    "gcc-12": {
        "-fno-tree-pre": Expected("pass", "^pre"),
        "-fno-tree-ch": Expected("pass", "^ch"),
        "-fno-ivopts": Expected("pass", "^ivopts"),
        "-fno-crossjumping": Expected("machine_pass", "^jump2"),
    },
    "rustc": {
        "-Cforce-frame-pointers=yes": Expected("code_generation"),
        "-Coverflow-checks=yes": Expected("front_end", "overflow-checks"),
    },
}


@dataclass(frozen=True)
class Function:
    name: str
    file: str
    body_start: int


def c_changes(program: Program, tree: Path, chance: random.Random) -> Iterator[Change]:
    texts = {file: (tree / file).read_text("latin-1") for file in program.sources}
    functions = [
        Function(found[1], file, found.end())
        for file, text in texts.items()
        for found in DEFINITION.finditer(text)
    ]
    names = [function.name for function in functions]
    functions = [function for function in functions if names.count(function.name) == 1]
    shipped = set(run(["llvm-nm-22", "--format=just-symbols", "program"], tree).split())

    def edit(function: Function, statement: str) -> dict[str, str]:
        text, start = texts[function.file], function.body_start
        return {function.file: text[:start] + statement + text[start:]}

    def edit_of(function: Function) -> Change:
        expected = [Expected("source", function.file), Expected("inlined_callee", function.name)]
        return Change(f"edit {function.name}", expected, edit(function, STATEMENT))

    own = [function for function in functions if function.name in shipped - {"main"}]
    yield from map(edit_of, chance.sample(own, 3))

    # A shipped function of its file names it, and it has no symbol, so it was inlined there.
    def is_inlined(function: Function) -> bool:
        bodies = (
            texts[caller.file][caller.body_start :].split("\n}")[0]
            for caller in functions
            if caller.name in shipped and caller.file == function.file
        )
        has_symbol = any(symbol.split(".")[0] == function.name for symbol in shipped)
        return not has_symbol and any(re.search(rf"\b{function.name} ?\(", body) for body in bodies)

    yield from map(edit_of, chance.sample(list(filter(is_inlined, functions)), 2))

    renamed = chance.choice(own).name
    pattern = re.compile(rf"\b{renamed}\b")
    headers = {header.name: header.read_text("latin-1") for header in tree.glob("*.h")}
    files = {file: pattern.sub(f"{renamed}_2", text) for file, text in (texts | headers).items()}
    yield Change(f"rename {renamed}", [Expected("renamed")], files)

    main = next(function for function in functions if function.name == "main")
    call = '{ extern int glob(); static char found[128]; glob("*", 0, 0, found); }'
    yield Change("call glob", [Expected("newly_linked", "main → .*glob")], edit(main, call))


def rust_changes(tree: Path) -> Iterator[Change]:
    def ending(statement: str) -> dict[str, str]:
        return {"app.rs": RUST_MAIN.replace("// END", statement)}

    print_float = 'println!("{:.1}", std::env::args().count() as f64);'
    yield Change("print a float", [Expected("newly_linked", "main → .*f64")], ending(print_float))
    sort_more = "std::hint::black_box((sorted::<u16>(), sorted::<i64>()));"
    yield Change("sort other types", [Expected("new_instance")], ending(sort_more))
    text = (tree / "src/parse.rs").read_text()
    start = "fn identifier(input: &str, pos: Position) -> Result<(&str, &str), Error> {"
    more = "std::hint::black_box(input.bytes().filter(u8::is_ascii_uppercase).count());"
    edited = Change("edit the dependency", [Expected("source", "semver")])
    yield replace(edited, files={"src/parse.rs": text.replace(start, start + more)})


def changes(program: Program, tree: Path, chance: random.Random) -> Iterator[Change]:
    """`tree` has the program's sources, and its unchanged build."""
    yield from c_changes(program, tree, chance) if program.sources else rust_changes(tree)
    for flag, expected in FLAGS[program.compiler].items():
        yield Change(flag, [expected], flags=flag)
