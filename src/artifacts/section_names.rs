//! What the names of ELF sections and of compilers' own symbols say.

use super::contents::{Kind, Role};

/// The pieces that a linker cuts a mergeable section into, so as to keep one copy of each.
#[derive(Clone, Copy)]
pub enum Pieces {
    Strings,
    Constants(usize),
}

/// With `-ffunction-sections` and `-fdata-sections`, a section's name is one of these prefixes, a
/// dot and a symbol. Longer prefixes come first.
const PREFIXES: &str = ".text.unlikely .text.startup .text.hot .text.exit .text.split .text \
    .data.rel.ro.local .data.rel.ro .data.rel.local .data.rel .data .rodata .bss .tdata .tbss \
    .sdata .sbss .srodata .lrodata .ldata .lbss .gcc_except_table .ARM.extab.text";
const UNWIND_TABLES: [&str; 7] =
    [".eh_frame", ".gcc_except_table", ".ARM.ex", ".sframe", ".pdata", ".xdata", "__eh_frame"];
const LINKER_TABLES: &str = ".interp .dynsym .dynstr .dynamic .hash .gnu.hash .gnu.version \
    .gnu.version_r .gnu.version_d .got .plt .iplt .igot .rel .rela .relr .note .relro_padding";

/// What follows `family` and a dot in `name`. Empty if the two are equal, and `None` if `name` is
/// not of that family.
fn rest_after<'n>(name: &'n str, family: &str) -> Option<&'n str> {
    name.strip_prefix(family)
        .and_then(|rest| rest.strip_prefix('.').or(rest.is_empty().then_some("")))
}

/// The symbol that a section is named after.
pub fn symbol(section: &str) -> Option<&str> {
    let rest = PREFIXES.split_ascii_whitespace().find_map(|prefix| rest_after(section, prefix))?;
    (!rest.is_empty()).then_some(rest)
}

/// The function whose jump table, lookup table or exception table a section holds, if any.
pub fn served_function(section: &str) -> Option<&str> {
    symbol(section).map(|name| name.strip_prefix(".Lswitch.table.").unwrap_or(name))
}

/// The kind of data in an input section, by its name alone. `None` if it may be code.
pub fn data_kind(section: &str) -> Option<Kind> {
    let is_any =
        |families: &[&str]| families.iter().any(|name| rest_after(section, name).is_some());
    if is_any(&[".rodata", ".srodata", ".lrodata"]) || role(section) == Role::Unwind {
        Some(Kind::Rodata)
    } else {
        is_any(&[".data", ".sdata", ".ldata"]).then_some(Kind::Data)
    }
}

/// Whether a compiler made this name up for a constant.
pub fn is_anonymous(symbol: &str) -> bool {
    [".L", "anon.", ".str", "alloc_"].iter().any(|start| match symbol.strip_prefix(start) {
        Some(rest) if *start == "alloc_" => rest.len() >= 32 && is_hex(&rest.as_bytes()[..32]),
        rest => rest.is_some(),
    })
}

fn is_hex(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_hexdigit)
}

/// The `anon.HASH` that LLVM puts in the names of all the anonymous constants of one module.
pub fn module_tag(name: &str) -> Option<&str> {
    let tag = name[name.find("anon.")?..].get(.."anon.".len() + 32)?;
    is_hex(&tag.as_bytes()["anon.".len()..]).then_some(tag)
}

/// How a linker cuts a mergeable section, such as `.rodata.str1.1` or `.rodata.cst16`.
pub fn pieces(section: &str) -> Option<Pieces> {
    let (rest, last) = section.rsplit_once('.')?;
    match last.strip_prefix("cst") {
        Some(size) => size.parse().ok().filter(|&size| size > 0).map(Pieces::Constants),
        None => (rest.ends_with(".str1") && last.parse::<u32>().is_ok()).then_some(Pieces::Strings),
    }
}

/// What the bytes of a section are for, where they have no symbol.
pub fn role(section: &str) -> Role {
    if UNWIND_TABLES.iter().any(|start| section.starts_with(start)) {
        Role::Unwind
    } else if LINKER_TABLES.split_ascii_whitespace().any(|name| rest_after(section, name).is_some())
    {
        Role::Linker
    } else {
        Role::Anonymous
    }
}

/// Whether a section is a table with one entry for each function, unlike `.gcc_except_table`.
pub fn is_unwind_index(section: &str) -> bool {
    [".eh_frame", ".ARM.exidx", ".sframe"].iter().any(|start| section.starts_with(start))
        || section == ".ARM"
}

/// Shortens a name such as `.rodata..Lanon.1` to `.rodata`, since the rest tells a reader nothing.
pub fn without_anonymous_symbol(section: &str) -> &str {
    match symbol(section) {
        Some(name) if is_anonymous(name) => &section[..section.len() - name.len() - 1],
        _ => section,
    }
}
