//! Counts the functions in one dump of textual IR, a line at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::mem;
use std::ops::ControlFlow;

use hashbrown::DefaultHashBuilder;
use memchr::{memchr_iter, memrchr};

use super::identifiers::{global, identifier, identifier_length, is_label};
use super::loops::FlowGraph;
use super::names::{Names, Symbol};
use super::opcodes::{CALL, INVOKE, MAX_OPCODES, Opcodes, UNREACHABLE, first_word};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub blocks: u32,
    pub instructions: u32,
    /// Indexes into [`Parser::opcodes`], in order, with their counts.
    pub opcodes: Vec<(u8, u32)>,
}

impl Size {
    /// What the inliner leaves of a dead callee: one `unreachable`.
    pub fn stub() -> Self {
        Self { blocks: 1, instructions: 1, opcodes: vec![(UNREACHABLE, 1)] }
    }

    pub fn calls(&self) -> u64 {
        let calls = self.opcodes.iter().filter(|(opcode, _)| [CALL, INVOKE].contains(opcode));
        calls.map(|&(_, count)| u64::from(count)).sum()
    }

    pub fn is_stub(&self) -> bool {
        self.opcodes == [(UNREACHABLE, 1)]
    }
}

/// One function, as one dump shows it.
#[derive(Default)]
pub struct Body {
    pub size: Size,
    /// The globals that the function's instructions name, sorted and without repeats.
    pub mentions: Vec<Symbol>,
    /// A hash of the function's name and type.
    pub signature: u64,
    /// The number of loops, or zero unless `Parser::counts_loops` is set.
    pub loops: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    #[default]
    Functions,
    /// Some blocks of a function, which say nothing certain about its size.
    Loop,
    /// Every function that the module has.
    Module,
    MachineCode,
}

#[derive(Default)]
pub struct View {
    pub extent: Extent,
    pub functions: Vec<(Symbol, Body)>,
    /// The dump went on to the attributes or metadata, which follow the last function.
    pub has_trailer: bool,
    /// The log stops here, perhaps before the last function.
    pub is_partial: bool,
}

impl View {
    pub fn is_empty(&self) -> bool {
        self.extent == Extent::Functions && self.functions.is_empty()
    }
}

pub enum Line<'a> {
    Ir,
    ModuleId(&'a [u8]),
    SourceFile(Cow<'a, [u8]>),
    /// A function starts inside another.
    Misplaced,
    /// No part of the dump.
    Foreign,
}

pub struct Parser {
    pub opcodes: Opcodes,
    pub counts_loops: bool,
    view: View,
    /// The function whose body is being read.
    open: Option<Symbol>,
    is_in_machine_code: bool,
    hasher: DefaultHashBuilder,
    signature: u64,
    blocks: u32,
    tally: [u32; MAX_OPCODES],
    mentions: Vec<Symbol>,
    graph: FlowGraph,
}

impl Parser {
    pub fn new() -> Self {
        Self {
            opcodes: Opcodes::new(),
            counts_loops: false,
            view: View::default(),
            open: None,
            is_in_machine_code: false,
            hasher: DefaultHashBuilder::default(),
            signature: 0,
            blocks: 0,
            tally: [0; MAX_OPCODES],
            mentions: Vec::new(),
            graph: FlowGraph::default(),
        }
    }

    pub fn is_in_function(&self) -> bool {
        self.open.is_some()
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    /// Roughly the memory that the unfinished dump takes.
    pub fn held_bytes(&self) -> usize {
        self.view.functions.len() * 256 + size_of_val(&*self.mentions) + self.graph.held_bytes()
    }

    /// Ends the dump, dropping a function that is unfinished.
    pub fn take_view(&mut self) -> View {
        self.open = None;
        self.is_in_machine_code = false;
        mem::take(&mut self.view)
    }

    /// Takes one line. `is_plain` promises that the line names no global.
    #[inline(always)]
    pub fn line<'a>(&mut self, line: &'a [u8], is_plain: bool, symbols: &mut Names) -> Line<'a> {
        match (self.open, line) {
            (None, _) => self.outer_line(line, symbols),
            // Switch cases, landing pad clauses and debug records are indented further.
            (_, [] | [b';', ..] | [b' ', b' ', b' ' | b']' | b';', ..]) => Line::Ir,
            (_, [b' ', b' ', text @ ..]) => self.instruction(text, is_plain, symbols),
            (Some(function), _) => self.unindented_line(function, line),
        }
    }

    fn outer_line<'a>(&mut self, line: &'a [u8], symbols: &mut Names) -> Line<'a> {
        if self.is_in_machine_code {
            self.is_in_machine_code = !line.starts_with(b"# End machine code");
            return Line::Ir;
        }
        let assigns = || memchr_iter(b'=', line).any(|at| line[..at].ends_with(b" "));
        match line {
            [] => {}
            [b'!', ..] if assigns() => self.view.has_trailer = true,
            [b'@' | b'%' | b'$' | b'^', ..] if assigns() => {}
            [b';', ..] => {
                if let Some(name) = line.strip_prefix(b"; ModuleID = '") {
                    self.view = View { extent: Extent::Module, ..View::default() };
                    return Line::ModuleId(name.strip_suffix(b"'").unwrap_or(name));
                } else if line == b"; Preheader:" || line == b"; Loop:" {
                    self.view.extent = Extent::Loop;
                }
            }
            _ if line.starts_with(b"define ") => return self.open_function(line, symbols),
            _ if line.starts_with(b"attributes #") => self.view.has_trailer = true,
            _ if line.starts_with(b"# Machine code for function") => {
                self.view.extent = Extent::MachineCode;
                self.is_in_machine_code = true;
            }
            _ if self.view.extent == Extent::Loop && (line[0] == b' ' || is_label(line)) => {}
            _ => {
                if let Some(name) = line.strip_prefix(b"source_filename = ") {
                    return Line::SourceFile(identifier(name).0);
                }
                let starts = ["declare ", "target ", "module asm ", " (loop: ", "Printing <null>"];
                if !starts.iter().any(|start| line.starts_with(start.as_bytes())) {
                    return Line::Foreign;
                }
            }
        }
        Line::Ir
    }

    fn open_function<'a>(&mut self, line: &[u8], symbols: &mut Names) -> Line<'a> {
        // A quoted type or attribute before the name may hold an `@` too.
        let mut is_quoted = false;
        let at = line.iter().position(|&byte| {
            is_quoted ^= byte == b'"';
            byte == b'@' && !is_quoted
        });
        let Some(at) = at else { return Line::Foreign };
        self.open = Some(global(&line[at + 1..], symbols));
        self.signature = self.hasher.hash_one(&line[..memrchr(b')', line).unwrap_or(at)]);
        self.blocks = 0;
        self.tally.fill(0);
        self.mentions.clear();
        self.graph.clear();
        Line::Ir
    }

    fn unindented_line<'a>(&mut self, function: Symbol, line: &[u8]) -> Line<'a> {
        match line {
            [b'}'] => self.close_function(function),
            _ if is_label(line) => {
                self.blocks = self.blocks.saturating_add(1);
                if self.counts_loops {
                    self.graph.add_block(line);
                }
            }
            _ if line.starts_with(b"define ") => return Line::Misplaced,
            _ => return Line::Foreign,
        }
        Line::Ir
    }

    #[inline(always)]
    fn instruction<'a>(&mut self, text: &[u8], is_plain: bool, symbols: &mut Names) -> Line<'a> {
        let has_result = text.starts_with(b"%");
        let text = match text {
            [b'%', name @ ..] => name[identifier_length(name)..].strip_prefix(b" = "),
            _ => Some(text),
        };
        let Some(text) = text else { return Line::Foreign };
        let opcode = self.opcodes.split(text).or_else(|| self.unusual_opcode(text, has_result));
        let Some((opcode, operands)) = opcode else { return Line::Foreign };
        if looks_like_source(operands) {
            return Line::Foreign;
        }
        if !is_plain && self.note_globals(operands, symbols).is_break() {
            return Line::Ir;
        }
        // An entry block without a name has no label.
        self.blocks = self.blocks.max(1);
        let count = &mut self.tally[usize::from(opcode)];
        *count = count.saturating_add(1);
        Line::Ir
    }

    /// Finds an opcode that follows the marker of a tail call, or that a later version of LLVM has
    /// added.
    fn unusual_opcode<'a>(&mut self, text: &'a [u8], has_result: bool) -> Option<(u8, &'a [u8])> {
        match first_word(text) {
            (b"tail" | b"musttail" | b"notail", rest) => {
                self.opcodes.split(rest.trim_ascii_start())
            }
            (word, rest) if has_result && !looks_like_source(rest) => {
                Some((self.opcodes.add(word)?, rest))
            }
            _ => None,
        }
    }

    /// Notes the globals among the operands. Returns `Break` if the instruction is a debug record.
    fn note_globals(&mut self, operands: &[u8], symbols: &mut Names) -> ControlFlow<()> {
        for at in memchr_iter(b'@', operands) {
            let name = &operands[at + 1..];
            if name.starts_with(b"llvm.dbg.") {
                return ControlFlow::Break(());
            } else if !name.starts_with(b"llvm.") {
                self.mentions.push(global(name, symbols));
            }
        }
        ControlFlow::Continue(())
    }

    fn close_function(&mut self, function: Symbol) {
        self.open = None;
        let used = (0..).zip(self.tally).filter(|&(_, count)| count > 0);
        let opcodes: Vec<_> = used.collect();
        let instructions = opcodes.iter().fold(0, |sum, &(_, count)| count.saturating_add(sum));
        self.mentions.sort_unstable();
        self.mentions.dedup();
        let body = Body {
            size: Size { blocks: self.blocks, instructions, opcodes },
            mentions: self.mentions.clone(),
            signature: self.signature,
            loops: if self.counts_loops { self.graph.count_loops() } else { 0 },
        };
        self.view.functions.push((function, body));
    }
}

/// The source line under a warning may start like an instruction: `ret = 0;`, `call(x);`.
#[inline]
fn looks_like_source(operands: &[u8]) -> bool {
    matches!(operands, [b' ', b'=', ..] | [.., b';']) || !matches!(operands, [] | [b' ' | b',', ..])
}

/// The instructions of the functions in some IR, by opcode.
pub fn opcodes_in(text: &str) -> BTreeMap<String, u64> {
    let (mut parser, mut symbols) = (Parser::new(), Names::default());
    for line in text.lines() {
        parser.line(line.as_bytes(), false, &mut symbols);
    }
    let mut counts = BTreeMap::new();
    for &(opcode, count) in parser.view.functions.iter().flat_map(|(_, body)| &body.size.opcodes) {
        *counts
            .entry(String::from_utf8_lossy(parser.opcodes.names.get(opcode.into())).into_owned())
            .or_default() += u64::from(count);
    }
    counts
}

pub fn instructions_in(text: &str) -> u64 {
    opcodes_in(text).values().sum()
}
