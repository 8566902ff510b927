//! The statistics of one compilation.

mod cache;
mod outputs;
mod recorder;
mod row_file;

use std::{fmt, io};

use recorder::Recorder;

use crate::constants::ConstantPool;
use crate::error::Error;
use crate::ir::Ir;
use crate::options::Options;
use crate::pass::Pass;
use crate::report::Report;

/// The statistics of one compilation. It caches each function's counts, and after a pass recounts
/// only the functions that the pass may have changed.
///
/// A [`PassManager`](crate::PassManager) feeds it. To observe a pipeline that you already have, put
/// [`begin_pass`](Self::begin_pass) and [`end_pass`](Self::end_pass) around each pass:
///
/// ```
/// # use passdelta::{Analysis, Census, Ir, Options};
/// # struct Module(Vec<Vec<&'static str>>);
/// # impl Ir for Module {
/// #     type Id = usize;
/// #     fn functions(&self) -> impl Iterator<Item = usize> { 0..self.0.len() }
/// #     fn name(&self, id: &usize) -> impl std::fmt::Display { format!("f{id}") }
/// #     fn count(&self, id: &usize, census: &mut Census) {
/// #         self.0[*id].iter().for_each(|opcode| census.instruction(opcode));
/// #     }
/// # }
/// let mut module = Module(vec![vec!["ret"], vec!["nop", "ret"]]);
/// let options = Options::new().only_function("f1").keep_rows();
/// let mut analysis = Analysis::new(&options, "demo.toy", &module)?;
///
/// let pass = analysis.begin_pass("cleanup", "strip", None);
/// module.0[1].remove(0);
/// pass.invalidated(&1);
/// analysis.end_pass(&module, true)?;
///
/// assert!(analysis.finish()?.rows().contains(r#""inst","cleanup","strip",1,-50.00,2,1,"#));
/// # Ok::<(), passdelta::Error>(())
/// ```
///
/// With statistics off, it never looks at the IR, reads no clock and allocates nothing.
///
/// If it is dropped unfinished, by a panic for example, the recording keeps every finished pass and
/// names the one that was running.
pub struct Analysis<I: Ir> {
    pass: Pass<I>,
    is_in_pass: bool,
    /// `None` with statistics off, and after a failed write.
    recorder: Option<Box<Recorder<I>>>,
    failure: Option<io::Error>,
}

impl<I: Ir> Analysis<I> {
    /// Opens the outputs and counts the baseline. `module` fills the column of that name.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if an output cannot be created. A write that fails later stops the statistics
    /// but not the compilation, and is reported by [`finish`](Self::finish).
    pub fn new(options: &Options, module: &str, ir: &I) -> Result<Self, Error> {
        let mut analysis =
            Self { pass: Pass::new(options), is_in_pass: false, recorder: None, failure: None };
        if options.is_on() {
            analysis.recorder = Some(Box::new(Recorder::open(options, module)?));
            analysis.record(|recorder, _| recorder.baseline(ir));
        }
        Ok(analysis)
    }

    /// Starts a run of a pass on one function or, given `None`, on the module.
    ///
    /// # Panics
    ///
    /// If the last pass has not ended. Where passes nest, observe the innermost.
    pub fn begin_pass(
        &mut self,
        stage: &str,
        name: &str,
        function: Option<&I::Id>,
    ) -> &mut Pass<I> {
        assert!(!self.is_in_pass, "{name} began before pass {} had ended", self.pass.number);
        self.is_in_pass = true;
        self.pass.start_next();
        self.record(|recorder, _| recorder.begin_pass(stage, name, function));
        &mut self.pass
    }

    /// The running pass. Between passes it has the number of the last, and what it is told is lost.
    pub fn pass(&mut self) -> &mut Pass<I> {
        &mut self.pass
    }

    /// Ends the running pass, recounts what it may have changed, and writes its rows. A pass that
    /// cannot tell whether it `changed` anything says `true`.
    ///
    /// # Errors
    ///
    /// [`Error::Misreported`], under [`Options::verify`] only. The rows then hold the full recount,
    /// and the compilation can go on.
    ///
    /// # Panics
    ///
    /// If no pass is running.
    pub fn end_pass(&mut self, ir: &I, changed: bool) -> Result<(), Error> {
        assert!(self.is_in_pass, "end_pass was called without begin_pass");
        self.is_in_pass = false;
        let misreport = self.record(|recorder, pass| recorder.end_pass(ir, pass, changed));
        misreport.flatten().map_or(Ok(()), Err)
    }

    /// Takes the module's constants as they stand, under [`Options::constants`]. Call it after the
    /// last pass.
    pub fn constants(&mut self, pool: &ConstantPool) {
        if let Some(recorder) = &mut self.recorder {
            recorder.keep_constants(pool);
        }
    }

    /// Completes the outputs, and returns the tables and warnings.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if any write has failed.
    pub fn finish(mut self) -> Result<Report, Error> {
        match (self.failure.take(), self.recorder.take()) {
            (Some(error), _) => Err(error.into()),
            (None, Some(recorder)) => Ok(recorder.finish()?),
            (None, None) => Ok(Report::empty()),
        }
    }

    fn record<T>(
        &mut self,
        work: impl FnOnce(&mut Recorder<I>, &mut Pass<I>) -> io::Result<T>,
    ) -> Option<T> {
        match work(self.recorder.as_mut()?, &mut self.pass) {
            Ok(result) => Some(result),
            Err(error) => {
                (self.recorder, self.failure) = (None, Some(error));
                self.pass.turn_off();
                None
            }
        }
    }
}

impl<I: Ir> Drop for Analysis<I> {
    fn drop(&mut self) {
        if let Some(recorder) = self.recorder.take() {
            recorder.abandon();
        }
    }
}

impl<I: Ir> fmt::Debug for Analysis<I> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Analysis").field("pass", &self.pass).finish_non_exhaustive()
    }
}
