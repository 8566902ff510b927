//! Recordings written by hand, whose right answers are plain to see.

use serde_json::Value;

use crate::common::{CommandExt, Sandbox};

pub const IR: &str = "LLVM IR instructions";

/// One module. Each pass gives the new sizes of some functions, and takes a microsecond.
pub struct Trace {
    header: String,
    body: String,
    functions: Vec<String>,
    passes: usize,
    texts: usize,
    is_timed: bool,
}

impl Trace {
    pub fn new(name: &str, unit: &str, input: &[(&str, u64)]) -> Self {
        Self::untimed(name, unit, input).fact("capture", "times").timed()
    }

    pub fn untimed(name: &str, unit: &str, input: &[(&str, u64)]) -> Self {
        let trace = Self {
            header: format!("passdelta-trace 1\nh name {name}\nh unit {unit}\n"),
            body: String::new(),
            functions: Vec::new(),
            passes: 0,
            texts: 0,
            is_timed: false,
        };
        trace.stage("Main").pass("(input)", input)
    }

    fn timed(self) -> Self {
        Self { is_timed: true, ..self }
    }

    pub fn fact(mut self, key: &str, text: &str) -> Self {
        self.header += &format!("h {key} {text}\n");
        self
    }

    /// Lines of the trace format, as they are.
    pub fn lines(mut self, lines: &str) -> Self {
        self.body += lines;
        self
    }

    fn text(&mut self, text: &str) -> usize {
        self.body += &format!("T {text}\n");
        self.texts += 1;
        self.texts - 1
    }

    fn function(&mut self, symbol: &str) -> usize {
        self.functions.iter().position(|known| known == symbol).unwrap_or_else(|| {
            self.body += &format!("F {symbol}\n");
            self.functions.push(symbol.to_owned());
            self.functions.len() - 1
        })
    }

    pub fn stage(mut self, name: &str) -> Self {
        let id = self.text(name);
        self.lines(&format!("g {id}\n"))
    }

    /// The passes that follow run on this function.
    pub fn on(mut self, symbol: &str) -> Self {
        let id = self.function(symbol) + 1;
        self.lines(&format!("u {id}\n"))
    }

    /// The next pass inlines a callee.
    pub fn inlines(mut self, caller: &str, callee: &str, added: i64) -> Self {
        let (name, key) = (self.text("inlined_callee"), self.text(callee));
        let caller = self.function(caller) + 1;
        self.lines(&format!("c {name} {caller} 1 {key} 1 {added}\n"))
    }

    pub fn pass(self, name: &str, sizes: &[(&str, u64)]) -> Self {
        self.slow_pass(name, 1000, sizes)
    }

    pub fn slow_pass(mut self, name: &str, nanoseconds: u64, sizes: &[(&str, u64)]) -> Self {
        for &(symbol, size) in sizes {
            let id = self.function(symbol);
            self.body += &format!("s {id} {} {size}\n", size.min(1));
        }
        let time = if self.is_timed { format!(" {nanoseconds}") } else { String::new() };
        self.body += &format!("P {name}\np {}{time}\n", self.passes);
        self.passes += 1;
        self
    }

    pub fn finished(self) -> String {
        self.cut_off() + "e\n"
    }

    pub fn cut_off(self) -> String {
        self.header + &self.body
    }
}

/// Writes the traces as the recording `name`.
pub fn record(sandbox: &Sandbox, name: &str, traces: impl IntoIterator<Item = String>) {
    for (index, trace) in traces.into_iter().enumerate() {
        sandbox.write(format!("{name}/{index}.trace"), trace);
    }
}

/// A sandbox with these traces as the recording `r`.
pub fn recorded(traces: impl IntoIterator<Item = Trace>) -> Sandbox {
    let sandbox = Sandbox::new();
    record(&sandbox, "r", traces.into_iter().map(Trace::finished));
    sandbox
}

#[track_caller]
pub fn json_of(sandbox: &Sandbox, words: &str) -> Value {
    serde_json::from_str(&sandbox.passdelta(words).arg("--json").ok().stdout).unwrap()
}

/// These fields of each object in a list. A field may be a path such as `blame/pass`.
#[track_caller]
pub fn fields(list: &Value, names: &[&str]) -> Value {
    let of = |item: &Value| {
        let field = |name| item.pointer(&format!("/{name}")).cloned().unwrap_or_default();
        names.iter().map(field).collect::<Value>()
    };
    list.as_array().unwrap().iter().map(of).collect()
}

/// Asserts that one line holds these words in a row, however they are spaced.
#[track_caller]
pub fn assert_line(text: &str, words: &str) {
    let has_words =
        |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ").contains(words);
    assert!(text.lines().any(has_words), "expected {words:?} in:\n{text}");
}
