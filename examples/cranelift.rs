//! Runs Cranelift's passes over a module, and tells what each did.
//!
//! ```sh
//! cargo run --example cranelift -- --stats-dump-all
//! cargo run --example cranelift -- module.clif --export entry --stats-inlining --counters
//! ```

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{fs, mem};

use clap::Parser;
use cranelift_codegen::inline::{Inline, InlineCommand};
use cranelift_codegen::ir::{self, FuncRef, Function, Inst, InstructionData, Opcode, Value};
use cranelift_codegen::settings::{self, Flags};
use cranelift_codegen::{CodegenResult, Context, verify_function};
use passdelta::{
    Analysis, CallKind, Census, Constant, ConstantPool, Counter, Ir, Options, Pass, PassError,
    PassManager, StatsFlags,
};

/// Runs Cranelift's passes over a module, and tells what each did
#[derive(Parser)]
pub struct Arguments {
    /// A .clif file [default: a built-in module]
    file: Option<PathBuf>,
    /// Keep this function even if nothing calls it [default: main or, without one, all]
    #[arg(long, value_name = "NAME")]
    export: Vec<String>,
    /// Print the optimized module
    #[arg(long)]
    print: bool,
    /// Run no pass after this one
    #[arg(long, value_name = "N")]
    stop_after: Option<u64>,
    /// Print the table of passes and their counters
    #[arg(long)]
    counters: bool,
    /// Recount everything after every pass; fail if a pass misreports its changes
    #[arg(long)]
    verify: bool,
    /// Write a recording for the passdelta command into this new folder
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    #[command(flatten)]
    stats: StatsFlags,
}

/// Functions by their position in the file.
struct Module {
    functions: BTreeMap<usize, Function>,
    positions: HashMap<String, usize>,
}

impl Ir for Module {
    type Id = usize;
    const UNIT: &str = "Cranelift instructions";

    fn functions(&self) -> impl Iterator<Item = usize> {
        self.functions.keys().copied()
    }

    fn name(&self, function: &usize) -> impl Display {
        plain(&self.functions[function].name)
    }

    fn count(&self, function: &usize, census: &mut Census) {
        // The data flow graph keeps removed instructions; only the layout tells what is left.
        let function = &self.functions[function];
        function.layout.blocks().for_each(|_| census.block());
        for instruction in instructions(function) {
            census.instruction(function.dfg.insts[instruction].opcode());
        }
    }
}

fn plain(name: impl Display) -> String {
    name.to_string().trim_start_matches('%').to_owned()
}

fn instructions(function: &Function) -> impl Iterator<Item = Inst> {
    function.layout.blocks().flat_map(|block| function.layout.block_insts(block))
}

fn callee_name(caller: &Function, callee: FuncRef) -> String {
    plain(caller.dfg.ext_funcs[callee].name.display(Some(&caller.params)))
}

/// The function that an instruction calls, or takes the address of.
fn reference(data: &InstructionData) -> Option<FuncRef> {
    use InstructionData::{Call, FuncAddr, TryCall};
    match *data {
        Call { func_ref, .. } | TryCall { func_ref, .. } | FuncAddr { func_ref, .. } => {
            Some(func_ref)
        }
        _ => None,
    }
}

impl Module {
    fn parse(text: &str, flags: &Flags) -> Result<Self, PassError> {
        let mut module = Self { functions: BTreeMap::new(), positions: HashMap::new() };
        for (id, function) in cranelift_reader::parse_functions(text)?.into_iter().enumerate() {
            let name = plain(&function.name);
            verify_function(&function, flags).map_err(|errors| format!("{name}: {errors}"))?;
            module.positions.insert(name, id);
            module.functions.insert(id, function);
        }
        if module.functions.is_empty() { Err("it has no function".into()) } else { Ok(module) }
    }

    /// Runs one of Cranelift's passes. They do not say whether they changed anything.
    fn edit(
        &mut self,
        id: &usize,
        pass: impl FnOnce(&mut Context) -> CodegenResult<()>,
    ) -> Result<bool, PassError> {
        let function = self.functions.get_mut(id).ok_or("no such function")?;
        let mut context = Context::for_function(mem::replace(function, Function::new()));
        context.flowgraph();
        let result = pass(&mut context);
        *function = context.func;
        Ok(result.map(|()| true)?)
    }

    /// The body to inline for a call, or why there is none.
    fn inlinable(&self, caller: &Function, callee: FuncRef) -> Result<&Function, &'static str> {
        let body = self.positions.get(&callee_name(caller, callee));
        let body = body.and_then(|id| self.functions.get(id)).ok_or("no definition")?;
        let is_call = |instruction| body.dfg.insts[instruction].opcode().is_call();
        if caller.dfg.signatures[caller.dfg.ext_funcs[callee].signature] != body.signature {
            Err("signatures differ")
        } else if body.layout.entry_block().is_none() {
            Err("no definition")
        } else if instructions(body).any(is_call) {
            Err("callee is not a leaf")
        } else if instructions(body).count() > 50 {
            Err("callee is too large")
        } else {
            Ok(body)
        }
    }
}

static INLINED: Counter = Counter::sum("Number of calls inlined");
static LARGEST_CALLEE: Counter = Counter::maximum("Instructions in the largest callee inlined");

/// Inlines small leaves. Their callers may become leaves in turn, so the pass is repeated.
struct Inliner<'a> {
    module: &'a Module,
    caller: usize,
    pass: &'a mut Pass<Module>,
}

impl Inline for Inliner<'_> {
    fn inline(
        &mut self,
        caller: &Function,
        _: Inst,
        _: Opcode,
        callee: FuncRef,
        _: &[Value],
    ) -> InlineCommand<'_> {
        let Ok(body) = self.module.inlinable(caller, callee) else {
            return InlineCommand::KeepCall;
        };
        let size = instructions(body).count();
        self.pass.count(&INLINED, 1);
        self.pass.count(&LARGEST_CALLEE, size as u64);
        self.pass.inlined(&self.caller, CallKind::Direct, plain(&body.name), size as i64);
        InlineCommand::Inline { callee: std::borrow::Cow::Borrowed(body), visit_callee: false }
    }
}

fn inline(
    module: &mut Module,
    &caller: &usize,
    pass: &mut Pass<Module>,
) -> Result<bool, PassError> {
    let mut context = Context::for_function(module.functions[&caller].clone());
    let changed = context.inline(Inliner { module, caller, pass })?;
    module.functions.insert(caller, context.func);
    Ok(changed)
}

/// Runs after the last round of inlining, so that each call that is left counts once.
fn explain_calls(
    module: &mut Module,
    id: &usize,
    pass: &mut Pass<Module>,
) -> Result<bool, PassError> {
    let caller = &module.functions[id];
    let all = instructions(caller).map(|instruction| &caller.dfg.insts[instruction]);
    for call in all.filter(|data| data.opcode().is_call()) {
        match reference(call).map(|callee| module.inlinable(caller, callee)) {
            Some(Ok(_)) => pass.not_inlined(id, CallKind::Direct, "patchable, or nested too deep"),
            Some(Err(reason)) => pass.not_inlined(id, CallKind::Direct, reason),
            None => pass.not_inlined(id, CallKind::StillIndirect, "callee is unknown"),
        }
    }
    Ok(false)
}

static REMOVED: Counter = Counter::sum("Number of functions removed");

fn remove_dead_functions(module: &mut Module, exports: &[usize], pass: &mut Pass<Module>) -> bool {
    let mut dead: BTreeSet<usize> = module.functions().collect();
    let mut reached = exports.to_vec();
    while let Some(id) = reached.pop() {
        if dead.remove(&id) {
            let function = &module.functions[&id];
            let callees =
                instructions(function).filter_map(|inst| reference(&function.dfg.insts[inst]));
            let symbols = function.global_values.values().filter_map(|value| match value {
                ir::GlobalValueData::Symbol { name, .. } => {
                    Some(name.display(Some(&function.params)))
                }
                _ => None,
            });
            let names =
                callees.map(|callee| callee_name(function, callee)).chain(symbols.map(plain));
            reached.extend(names.filter_map(|name| module.positions.get(&name)));
        }
    }
    for id in &dead {
        module.functions.remove(id);
        pass.deleted(id);
        pass.count(&REMOVED, 1);
    }
    !dead.is_empty()
}

fn pipeline<'a>(flags: &'a Flags, exports: &'a [usize]) -> PassManager<'a, Module> {
    let mut passes = PassManager::<Module>::new();
    passes.stage("prepare").function_pass("eliminate_unreachable_code", move |module, id, _| {
        module.edit(id, |context| context.eliminate_unreachable_code(flags))
    });
    passes.stage("inline").repeat(16, |round| {
        round
            .function_pass("inline", inline)
            .module_pass("remove_dead_functions", |module, pass| {
                Ok(remove_dead_functions(module, exports, pass))
            });
    });
    passes.function_pass("explain_calls", explain_calls);
    passes.stage("optimize").function_pass("eliminate_unreachable_code", move |module, id, _| {
        module.edit(id, |context| context.eliminate_unreachable_code(flags))
    });
    passes.function_pass("remove_constant_phis", move |module, id, _| {
        module.edit(id, |context| context.remove_constant_phis(flags))
    });
    passes.function_pass("replace_redundant_loads", |module, id, _| {
        module.edit(id, Context::replace_redundant_loads)
    });
    passes.function_pass("egraph", move |module, id, _| {
        module.edit(id, |context| {
            context.func.dfg.resolve_all_aliases();
            context.egraph_pass(flags, &mut Default::default())
        })
    });
    passes
}

/// Looks up each constant of the module, as a back end would.
fn constants(module: &Module) -> ConstantPool {
    let mut pool = ConstantPool::new();
    for function in module.functions.values() {
        for instruction in instructions(function) {
            let data = &function.dfg.insts[instruction];
            pool.intern(
                match (*data, reference(data).map(|callee| callee_name(function, callee))) {
                    (InstructionData::UnaryImm { imm, .. }, _) => {
                        let bits = function.dfg.ctrl_typevar(instruction).bits();
                        Constant::Integer {
                            bits,
                            value: imm.sign_extend_from_width(bits).bits().into(),
                        }
                    }
                    (InstructionData::UnaryIeee32 { imm, .. }, _) => {
                        Constant::Float(f32::from_bits(imm.bits()))
                    }
                    (InstructionData::UnaryIeee64 { imm, .. }, _) => {
                        Constant::Double(f64::from_bits(imm.bits()))
                    }
                    (_, Some(name)) if module.positions.contains_key(&name) => {
                        Constant::Symbol(name)
                    }
                    (_, Some(name)) => Constant::ExternalSymbol(name),
                    _ => continue,
                },
            );
        }
    }
    pool
}

impl Arguments {
    fn options(&self) -> Result<Options, PassError> {
        let mut options = Options::from(&self.stats);
        if self.verify {
            options = options.verify();
        }
        if let Some(folder) = &self.record {
            // A library adds to a recording, which would then hold this module twice.
            if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
                return Err(format!("{} is not empty; name a new folder", folder.display()).into());
            }
            options = options.record(folder);
        }
        let has_nothing_to_show = !options.is_on() && !self.print;
        Ok(if self.counters || has_nothing_to_show { options.counters() } else { options })
    }

    fn exports(&self, module: &Module) -> Result<Vec<usize>, String> {
        let find = |name: &String| {
            module
                .positions
                .get(&plain(name))
                .copied()
                .ok_or(format!("there is no function {name}"))
        };
        match module.positions.get("main") {
            _ if !self.export.is_empty() => self.export.iter().map(find).collect(),
            Some(&main) => Ok(vec![main]),
            None => Ok(module.functions().collect()),
        }
    }

    /// Optimizes the module, prints it to `out` if asked to, and returns the tables.
    pub fn run(&self, out: &mut impl Write) -> Result<String, PassError> {
        let flags = Flags::new(settings::builder());
        let (name, text) = match &self.file {
            Some(file) => (file.display().to_string(), fs::read_to_string(file)),
            None => ("built-in".to_owned(), Ok(include_str!("cranelift.clif").to_owned())),
        };
        let module = text.map_err(PassError::from);
        let module =
            module.and_then(|text| Module::parse(text.trim_start_matches('\u{feff}'), &flags));
        let mut module = module.map_err(|error| format!("cannot read {name}: {error}"))?;
        let exports = self.exports(&module)?;

        let mut analysis = Analysis::new(&self.options()?, &name, &module)?;
        let mut passes = pipeline(&flags, &exports);
        passes.stop_after(self.stop_after.unwrap_or(u64::MAX)).run(&mut module, &mut analysis)?;
        analysis.constants(&constants(&module));
        let report = analysis.finish()?;

        if self.print {
            module.functions.values().try_for_each(|function| writeln!(out, "{function}"))?;
        }
        Ok(report.to_string())
    }
}

fn main() -> ExitCode {
    match Arguments::parse().run(&mut io::stdout()) {
        Ok(tables) => {
            eprint!("{tables}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            let cause = error.source().map(|cause| format!(": {cause}"));
            eprintln!("error: {error}{}", cause.unwrap_or_default());
            ExitCode::FAILURE
        }
    }
}
