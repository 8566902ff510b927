//! One command of a build graph, with what it takes to run it again here.

use std::path::PathBuf;

use anyhow::Result;
use passdelta::engine::module_info::ModuleInfo;

use crate::compilers::arguments::{Arguments, Syntax};
use crate::compilers::dialect::Dialect;
use crate::compilers::invocation::Invocation;
use crate::compilers::registry;
use crate::recording::Module;
use crate::recording::graph::{BuildGraph, CommandId, CommandKind, Input};
use crate::recording::secret::Secret;

/// For a linker, an archiver or another program in which no flags are tried.
pub static PLAIN: Dialect = Dialect::plain(&Syntax::PLAIN);

/// A task's place in its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TaskId(pub usize);

pub struct Task<'a> {
    pub command: CommandId,
    pub name: String,
    /// As the recording has it, with its signature.
    pub facts: ModuleInfo,
    pub invocation: Invocation,
    pub arguments: Arguments,
    pub dialect: &'static Dialect,
    /// Why it cannot run, in words that follow its name.
    pub obstacle: Option<String>,
    /// What it reads of the outputs of earlier tasks.
    pub inputs: Vec<Input>,
    /// For each of its outputs, a file of the user's that still has the recorded content.
    pub on_disk: Vec<Option<PathBuf>>,
    pub modules: Vec<&'a Module>,
}

/// The command with these facts. It gets the environment of `command`, which is it or started it.
pub fn invocation(
    facts: &ModuleInfo,
    graph: &BuildGraph,
    command: Option<CommandId>,
    secret: &Secret,
) -> Result<Invocation> {
    let mut invocation = Invocation::from_facts(facts)?;
    let sealed = command.and_then(|command| graph[command].environment);
    if let Some(text) = sealed.and_then(|index| secret.unseal(&graph.environments[index])) {
        invocation.set_recorded_variables(&text);
    } else if let Some(dialect) = registry::dialect_at(&invocation.program) {
        let arguments = Arguments::parse(&invocation.words[1..], dialect.syntax);
        invocation.listed_variables = (dialect.listed_variables)(&arguments, &invocation.directory);
    }
    Ok(invocation)
}

impl Task<'_> {
    pub fn new(graph: &BuildGraph, id: CommandId, secret: &Secret) -> Result<Self> {
        let command = &graph[id];
        let on_disk = graph.outputs_of(id).map(|output| Some(graph.find_on_disk(output)?.into()));
        let mut task = Self {
            command: id,
            name: command.name.clone(),
            facts: ModuleInfo { facts: command.facts.to_vec() },
            invocation: Invocation::default(),
            arguments: Arguments::parse([""; 0], PLAIN.syntax),
            dialect: &PLAIN,
            obstacle: command.obstacle.as_ref().map(|reason| format!("cannot run again: {reason}")),
            inputs: Vec::new(),
            on_disk: on_disk.collect(),
            modules: Vec::new(),
        };
        if command.kind != CommandKind::Recorded {
            let output = graph.outputs_of(id).next().map(|output| graph.written_path(output));
            task.name = output.map(|path| path.display().to_string()).unwrap_or_default();
            task.obstacle =
                Some(format!("was made by {}, which passdelta does not run again", command.name));
            return Ok(task);
        }
        task.invocation = invocation(&task.facts, graph, Some(id), secret)?;
        task.dialect = registry::dialect_at(&task.invocation.program).unwrap_or(&PLAIN);
        task.arguments = Arguments::parse(&task.invocation.words[1..], task.dialect.syntax);
        Ok(task)
    }
}
