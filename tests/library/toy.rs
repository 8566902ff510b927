//! A toy IR for the library's tests.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;

use passdelta::{Analysis, Census, Error, Ir, Options, PassManager, Report, Variables};

use crate::common::{Row, parse_rows, stable};

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub blocks: Vec<Vec<&'static str>>,
    /// Each with its scope.
    pub variables: Vec<(u64, &'static str)>,
    pub scopes: Vec<u64>,
    pub stack: u64,
}

impl Function {
    /// One block of `size` additions.
    pub fn new(name: &str, size: usize) -> Self {
        Self { name: name.into(), blocks: vec![vec!["add"; size]], ..Self::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Toy {
    pub functions: BTreeMap<u32, Function>,
    /// How many times a function has been counted.
    pub recounts: Cell<u64>,
}

impl Toy {
    pub fn new(functions: &[(&str, usize)]) -> Self {
        let functions = functions.iter().map(|&(name, size)| Function::new(name, size));
        Self { functions: (0..).zip(functions).collect(), ..Self::default() }
    }

    pub fn edit(&mut self, id: u32) -> &mut Function {
        self.functions.get_mut(&id).unwrap()
    }

    pub fn grow(&mut self, id: u32, by: usize) {
        self.edit(id).blocks[0].extend(vec!["mul"; by]);
    }

    pub fn compile(
        &mut self,
        options: &Options,
        passes: &mut PassManager<Self>,
    ) -> Result<Report, Error> {
        let mut analysis = Analysis::new(options, "toy", self)?;
        let ran = passes.run(self, &mut analysis);
        let report = analysis.finish();
        ran.and(report)
    }
}

impl Ir for Toy {
    type Id = u32;

    fn functions(&self) -> impl Iterator<Item = u32> {
        self.functions.keys().copied()
    }

    fn name(&self, function: &u32) -> impl Display {
        &self.functions[function].name
    }

    fn count(&self, function: &u32, census: &mut Census) {
        self.recounts.set(self.recounts.get() + 1);
        for block in &self.functions[function].blocks {
            census.block();
            block.iter().for_each(|opcode| census.instruction(opcode));
        }
        census.stack_object(self.functions[function].stack);
    }

    fn variables(&self, function: &u32, variables: &mut Variables) {
        let function = &self.functions[function];
        function.scopes.iter().for_each(|&scope| variables.scope(scope));
        for &(scope, name) in &function.variables {
            variables.located(scope, name, "toy.src:3");
        }
    }
}

/// Without what differs from run to run.
pub fn rows(csv: &str) -> Vec<Row> {
    stable(parse_rows(csv))
}

/// The `function` rows of one counter, as `STAGE PASS NUMBER SYMBOL OLD>NEW`.
pub fn function_rows(csv: &str, counter: &str) -> Vec<String> {
    let of_counter =
        rows(csv).into_iter().filter(|row| row.kind == "function" && row.counter == counter);
    let spell = |Row { stage, transform, pass_number, symbol, old, new, .. }| {
        format!("{stage} {transform} {pass_number} {symbol} {old}>{new}")
    };
    of_counter.map(spell).collect()
}

/// The lines of a table, with single spaces between their words.
pub fn lines(text: &impl Display) -> Vec<String> {
    text.to_string().lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}
