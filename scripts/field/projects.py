"""The projects of the suite. Each is built about six times, so choose small ones."""

import os
from dataclasses import dataclass
from pathlib import Path

from .commands import ROOT
from .fetch import Crate, CrateWorkspace, DebianSource, Source


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A change to one source file. It must change both the instructions and the bytes."""

    file: str
    # Text that the file has exactly once.
    after: str
    insert: str


@dataclass(frozen=True, kw_only=True)
class Project:
    name: str
    covers: str
    source: Source
    # A folder of our own files, which is copied over the source.
    own_files: Path | None = None
    configure: list[str] | None = None
    # It is also the incremental build, after an edit.
    build: list[str]
    # The name by which the build finds the compiler in PATH.
    compiler: str
    flags_to_try: str = "-Os"
    # The programs and libraries that a recording must have. It may have more.
    artifacts: list[str]
    edit: Edit
    # Runs its own tests, if the sources have any that need nothing more.
    test: list[str] | None = None
    # A program in which `why` is checked against real cuts. Its link must take the compiler's flags.
    program_to_cut: str | None = None
    # The linker script of its first artifact, if that has the regions FLASH and RAM.
    linker_script: str | None = None


CARGO = ["cargo", "build", "--release", "--locked"]
CARGO_TEST = ["cargo", "test", "--locked", "--tests"]
CMAKE = ["cmake", "-S", ".", "-B", "build", "-DCMAKE_BUILD_TYPE=Release"]
MESON = ["meson", "setup", "build", "--buildtype=release"]
MAKE = ["make", f"-j{len(os.sched_getaffinity(0))}"]
NINJA = ["ninja", "-C", "build"]

PROJECTS = [
    Project(
        name="hexyl",
        covers="cargo, clap's derive, fat LTO",
        source=Crate("hexyl", "0.17.0"),
        build=CARGO,
        compiler="rustc",
        flags_to_try="-Copt-level=s",
        artifacts=["target/release/hexyl"],
        test=CARGO_TEST,
        edit=Edit(
            file="src/main.rs",
            after="let result = run();",
            insert='eprintln!("succeeded: {}", result.is_ok());',
        ),
    ),
    Project(
        name="kibi",
        covers="cargo, strip, fat LTO, panic=abort",
        source=Crate("kibi", "0.3.3"),
        build=CARGO,
        compiler="rustc",
        flags_to_try="-Copt-level=s",
        artifacts=["target/release/kibi"],
        # That test reads a folder which the published crate lacks.
        test=[*CARGO_TEST, "--", "--skip", "syntax_d_files"],
        edit=Edit(
            file="src/main.rs",
            after="let mut args = std::env::args();",
            insert='eprintln!("{} arguments", args.len());',
        ),
    ),
    Project(
        name="pulldown-cmark",
        covers="cargo, a workspace, an edit in a dependency",
        source=CrateWorkspace(
            main=Crate("pulldown-cmark", "0.13.0"),
            others=(Crate("pulldown-cmark-escape", "0.11.0"),),
        ),
        build=CARGO,
        compiler="rustc",
        flags_to_try="-Copt-level=s",
        artifacts=["target/release/pulldown-cmark"],
        edit=Edit(
            file="pulldown-cmark-escape/src/lib.rs",
            after="// character needing escape",
            insert='\nassert!(c != 0, "a link has a null at {i}");',
        ),
    ),
    Project(
        name="lz4",
        covers="cargo, a build script that compiles C",
        source=Crate("lz4", "1.28.1"),
        build=CARGO,
        compiler="rustc",
        flags_to_try="-Copt-level=s",
        artifacts=["target/release/lz4"],
        test=CARGO_TEST,
        edit=Edit(
            file="src/bin/lz4.rs",
            after='let suffix = ".lz4";',
            insert='eprintln!("{} arguments", env::args().len());',
        ),
    ),
    Project(
        name="spdlog",
        covers="CMake and Ninja, clang++, a precompiled header",
        source=DebianSource("spdlog", "1.10.0+ds"),
        configure=[
            *CMAKE,
            "-GNinja",
            "-DCMAKE_CXX_COMPILER=clang++-22",
            "-DSPDLOG_ENABLE_PCH=ON",
            "-DSPDLOG_BUILD_SHARED=ON",
            "-DSPDLOG_BUILD_EXAMPLE=OFF",
            # Debian removes the bundled copy of fmt from the archive.
            "-DSPDLOG_FMT_EXTERNAL=ON",
        ],
        build=NINJA,
        compiler="clang++-22",
        artifacts=["build/libspdlog.so.1.10.0"],
        edit=Edit(
            file="include/spdlog/cfg/helpers-inl.h",
            after="auto key_vals = extract_key_vals_(input);",
            insert='key_vals.erase("ignored");',
        ),
    ),
    Project(
        name="cjson",
        covers="CMake and make, clang, shared and static libraries together",
        source=DebianSource("cjson", "1.7.15"),
        configure=[
            *CMAKE,
            "-DCMAKE_C_COMPILER=clang-22",
            "-DBUILD_SHARED_AND_STATIC_LIBS=ON",
            "-DENABLE_CJSON_UTILS=ON",
            "-DENABLE_CJSON_TEST=OFF",
            # The authors' -Werror is older than some of this compiler's warnings.
            "-DENABLE_CUSTOM_COMPILER_FLAGS=OFF",
        ],
        build=[*MAKE, "-C", "build"],
        compiler="clang-22",
        artifacts=[
            "build/libcjson.so.1.7.15",
            "build/libcjson.a",
            "build/libcjson_utils.so.1.7.15",
            "build/libcjson_utils.a",
        ],
        edit=Edit(
            file="cJSON.c",
            after="static char version[15];",
            insert='fputs("asked for the version", stderr);',
        ),
    ),
    Project(
        name="pugixml",
        covers="CMake and make, g++, a static library alone",
        source=DebianSource("pugixml", "1.13"),
        configure=[*CMAKE, "-DCMAKE_CXX_COMPILER=g++"],
        build=[*MAKE, "-C", "build"],
        compiler="g++",
        artifacts=["build/libpugixml.a"],
        edit=Edit(
            file="src/pugixml.cpp",
            after="case status_ok:",
            insert='if (offset > 0) return "No error up to the offset";',
        ),
    ),
    Project(
        name="serd",
        covers="Meson, GCC, the same objects in a shared and a static library",
        source=DebianSource("serd", "0.30.16"),
        configure=[
            "env",
            "CC=gcc",
            *MESON,
            "--default-library=both",
            "-Ddocs=disabled",
            "-Dtests=disabled",
        ],
        build=NINJA,
        compiler="gcc",
        artifacts=["build/libserd-0.so.0.30.16", "build/libserd-0.a", "build/serdi"],
        edit=Edit(
            file="src/string.c",
            after="serd_strerror(const SerdStatus status)\n{",
            insert='if ((int)status == 99) { return (const uint8_t*)"Status ninety-nine"; }',
        ),
    ),
    Project(
        name="tinyxml2",
        covers="Meson, clang++, ThinLTO in lld",
        source=DebianSource("tinyxml2", "9.0.0+dfsg"),
        configure=[
            "env",
            "CXX=clang++-22",
            "CXX_LD=lld",
            *MESON,
            "-Db_lto=true",
            "-Db_lto_mode=thin",
            "-Dtests=false",
        ],
        build=NINJA,
        compiler="clang++-22",
        artifacts=["build/libtinyxml2.so.9.0.0"],
        edit=Edit(
            file="tinyxml2.cpp",
            after="void XMLDocument::ClearError() {",
            insert='if (Error()) { fputs("an error was cleared", stderr); }',
        ),
    ),
    Project(
        name="libogg",
        covers="autotools with libtool, GCC",
        source=DebianSource("libogg", "1.3.5"),
        configure=["./configure", "CC=gcc"],
        build=MAKE,
        compiler="gcc",
        artifacts=["src/.libs/libogg.so.0.8.5", "src/.libs/libogg.a", "src/test_framing"],
        test=["make", "check"],
        edit=Edit(
            file="src/framing.c",
            after="int ogg_page_version(const ogg_page *og){",
            insert="if(og->header_len<27)abort();",
        ),
    ),
    Project(
        name="lua",
        covers="recursive make, GCC, two programs from one archive",
        source=DebianSource("lua5.4", "5.4.4"),
        build=[*MAKE, "linux"],
        compiler="gcc",
        artifacts=["src/lua", "src/luac"],
        test=["make", "test"],
        program_to_cut="src/lua",
        edit=Edit(
            file="src/lmathlib.c",
            after="static int math_abs (lua_State *L) {",
            insert='luaL_argcheck(L, lua_gettop(L) < 2, 2, "only one argument is expected");',
        ),
    ),
    Project(
        name="bzip2",
        covers="make, clang, debug info, a link with -L. -lbz2",
        source=DebianSource("bzip2", "1.0.8"),
        build=[*MAKE, "CC=clang-22", "bzip2", "bzip2recover"],
        compiler="clang-22",
        artifacts=["bzip2", "bzip2recover"],
        test=["make", "CC=clang-22", "test"],
        program_to_cut="bzip2",
        edit=Edit(
            file="bzlib.c",
            after="BZ_API(BZ2_bzlibVersion)(void)\n{",
            insert='fputs("asked for the version", stderr);',
        ),
    ),
    Project(
        name="tree",
        covers="make, GCC with LTO",
        source=DebianSource("tree", "2.1.0"),
        # The Makefile adds its own flags to those of the environment.
        build=["env", "CFLAGS=-flto", "LDFLAGS=-flto", *MAKE],
        compiler="gcc",
        artifacts=["tree"],
        edit=Edit(
            file="tree.c",
            after="register void *value = malloc (size);",
            insert='if (size > 1000000) fputs("tree: a large allocation", stderr);',
        ),
    ),
    Project(
        name="littlefs",
        covers="Cortex-M firmware with a linker script, make, GCC, newlib",
        source=Crate("littlefs2-sys", "0.3.1"),
        own_files=ROOT / "fixtures/field/littlefs",
        build=MAKE,
        compiler="arm-none-eabi-gcc",
        flags_to_try="-O2",
        artifacts=["firmware.elf"],
        program_to_cut="firmware.elf",
        linker_script="firmware.ld",
        edit=Edit(
            file="littlefs/lfs_util.c",
            after="const uint8_t *data = buffer;",
            insert="for (; size > 64; size -= 64, data += 64) { crc = lfs_crc(crc, data, 64); }",
        ),
    ),
]
