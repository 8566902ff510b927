//! A real compile whose symbols and path hold everything that CSV readers trip over.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{CommandExt, Sandbox};

/// Each symbol, and how the CSV's cell reads.
pub const SYMBOLS: [(&[u8], &str); 12] = [
    (b"a,b, c", "a,b, c"),
    (b"say \"so\"", "say \"so\""),
    (b"two\nlines", "two\nlines"),
    (b" back\\slash\\n ", " back\\slash\\n "),
    ("函数 ħ 🦀".as_bytes(), "函数 ħ 🦀"),
    (b"not\xffutf8", "not\\xFFutf8"),
    (b"not\xfeutf8", "not\\xFEutf8"),
    (b"=1+1", "'=1+1"),
    (b"-[Shape area]", "'-[Shape area]"),
    (b"@home", "'@home"),
    (b"12.500", "12.500"),
    (b"inf", "inf"),
];
pub const MODULE: &str = "'=odd, \"pa\nth\" \\xFF.ll";

/// Writes `s.csv`. There are also two symbols of 100,000 characters that differ in the last.
pub fn record(sandbox: &Sandbox, flags: &str) {
    let long = |last: u8| [vec![b'x'; 99_999], vec![last]].concat();
    let mut module = String::new();
    for symbol in SYMBOLS.iter().map(|symbol| symbol.0.to_vec()).chain([long(b'1'), long(b'2')]) {
        let escaped: String = symbol.iter().map(|byte| format!("\\{byte:02X}")).collect();
        module +=
            &format!("define i32 @\"{escaped}\"(i32 %x) {{\n%y = add i32 %x, 0\nret i32 %y\n}}\n");
    }
    let path = OsStr::from_bytes(b"=odd, \"pa\nth\" \xff.ll");
    sandbox.write(path, module);
    let opt = "opt-22 -passes=instcombine -disable-output";
    let flags =
        format!("{flags} --route probe --stats-dump-all --stats-output-file s.csv -- {opt}");
    sandbox.passdelta(&flags).arg(path).ok();
}
