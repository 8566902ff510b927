//! One line of Swift's CSV.
//!
//! | Row | Fields, with `, ` between them |
//! |---|---|
//! | A change | kind, counter, stage, transform, pass number, delta, old, new, duration, symbol |
//! | A value | kind, counter, stage, transform, pass number, value, duration, symbol |
//!
//! Nothing is quoted. A stage can hold a bare comma, and the symbol is the rest of the line.

use std::sync::LazyLock;

use passdelta::engine::counter_kind::CounterKind;
use passdelta::engine::rows::RowKind;
use regex::bytes::Regex;

/// This is larger than any figure that Swift can mean, and smaller than what a trace can hold.
const MAX_FIGURE: u64 = 10_u64.pow(17);

/// The start of a row, even after a spreadsheet has saved it.
pub static ROW_START: LazyLock<Regex> = LazyLock::new(|| {
    let kind = r#"^(?:\xEF\xBB\xBF)?[ \t"]*(?:function_history|function|module)"#;
    let counter = r#"(?:block|inst\w*|functions|memory|\w+_inst|\w+vars)"#;
    let separator = r#""* ?[,;|\t][ ",;]*"#;
    Regex::new(&format!("(?m-u){kind}{separator}{counter}{separator}")).expect("it is valid")
});

/// The end of a row. No compiler message has a delta, or a number right before a symbol.
static ROW_END: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\.\d{8}, -?\d+, -?\d+, |\d, -?\d+, \$s\w+$").expect("it is valid")
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// Counts from 0 in each pass manager.
    pub number: u64,
    pub subpass: Option<u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Row<'a> {
    pub kind: RowKind,
    pub counter: &'a str,
    pub stage: &'a str,
    pub transform: &'a str,
    pub position: Position,
    /// `None` in a row with one value.
    pub old: Option<i64>,
    pub new: i64,
    pub duration: i64,
    pub symbol: &'a str,
}

impl<'a> Row<'a> {
    /// Parses a `line` that has no white space at either end.
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut rest = line;
        let mut field = || {
            let separator = memchr::memchr_iter(b',', rest.as_bytes())
                .find(|&at| matches!(rest.as_bytes().get(at + 1), None | Some(b' ')))?;
            let field = &rest[..separator];
            rest = rest.get(separator + 2..).unwrap_or_default();
            Some(field)
        };
        let kind = field()?;
        let kinds = [RowKind::FunctionHistory, RowKind::Function, RowKind::Module];
        let kind = kinds.into_iter().find(|known| known.as_str() == kind)?;
        let (counter, stage, transform) = (field()?, field()?, field()?);
        let position = Position::parse(field()?)?;
        let mut old = None;
        let counts_variables = kind == RowKind::Function
            && CounterKind::VARIABLES.iter().any(|known| known.name() == counter);
        if kind != RowKind::FunctionHistory && !counts_variables {
            field()?.parse::<f64>().ok()?;
            old = Some(figure(field()?)?);
        }
        let (new, duration) = (figure(field()?)?, figure(field()?)?);
        let is_whole = rest.is_empty() == (kind == RowKind::Module) && !rest.contains('\r');
        let symbol = rest;
        is_whole.then_some(Self {
            kind,
            counter,
            stage,
            transform,
            position,
            old,
            new,
            duration,
            symbol,
        })
    }
}

impl Position {
    fn parse(text: &str) -> Option<Self> {
        let count = |text: &str| text.parse::<u32>().ok().map(u64::from);
        Some(match text.split_once('.') {
            Some((number, subpass)) => {
                Self { number: count(number)?, subpass: Some(count(subpass)?) }
            }
            None => Self { number: count(text)?, subpass: None },
        })
    }
}

fn figure(text: &str) -> Option<i64> {
    text.parse().ok().filter(|figure: &i64| figure.unsigned_abs() < MAX_FIGURE)
}

/// What is wrong with a line that is not a row. `None` if it can be skipped, as a compiler's
/// message can.
pub fn fault(line: &str) -> Option<String> {
    let by_spreadsheet = |sign: &str| {
        Some(format!(
            "{sign}, so a spreadsheet has probably saved this file, which splits stage names and \
             rounds numbers; use the file as Swift wrote it"
        ))
    };
    if line.starts_with(r#""kind","counter","stage""#) || line.starts_with("kind,counter,stage") {
        return Some(
            "this is passdelta's own CSV, which is no input; keep one with --record".into(),
        );
    }
    if line.len() > 6 && line.bytes().all(|byte| byte == b',') {
        return by_spreadsheet("a blank line is filled with commas");
    }
    let Some(start) = ROW_START.find(line.as_bytes()).map(|found| found.as_bytes()) else {
        return (ROW_END.is_match(line.as_bytes()) || line.contains('\0')).then(broken_row);
    };
    if line.contains('\r') {
        return Some("its lines end in a bare CR; convert them to LF".into());
    }
    let is_rounded = |field: &str| field.contains("E+") && field.parse::<f64>().is_ok();
    let separators = [(b';', "semicolons"), (b'\t', "tabs"), (b'|', "bars")];
    match separators.into_iter().find(|(separator, _)| start.contains(separator)) {
        Some((_, name)) => by_spreadsheet(&format!("its fields have {name} between them")),
        None if start.contains(&b'"') || line.contains(",\"") || line.contains(", \"") => {
            by_spreadsheet("its fields are in quotes")
        }
        None if line.split(',').map(str::trim).any(is_rounded) => {
            by_spreadsheet("a number is in scientific notation")
        }
        None if line.ends_with(",,") || line.ends_with(", ,") => {
            by_spreadsheet("it is padded with commas")
        }
        None if !start.ends_with(b" ") || has_bare_number(line) => {
            by_spreadsheet("the space after a comma is gone")
        }
        None => Some(broken_row()),
    }
}

fn has_bare_number(line: &str) -> bool {
    line.split(',').any(|field| field.parse::<i64>().is_ok())
}

fn broken_row() -> String {
    "this is not a whole row of Swift's counters. Unless the file was edited, the likely cause \
     is a compile without -wmo, whose frontends overwrite one another's file; `passdelta -- swiftc \
     ...` keeps them apart"
        .to_owned()
}
