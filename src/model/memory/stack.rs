//! The deepest path of calls from each function, and why a figure may be only a lower bound.

use foldhash::HashMap;

use crate::artifacts::contents::{Contents, Frame, Kind, Symbol};

/// Why the stack may go deeper than the calls that are known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    Recursion,
    IndirectCall,
    DynamicFrame,
    NoFigure,
}

impl Doubt {
    pub const ALL: [Self; 4] =
        [Self::Recursion, Self::IndirectCall, Self::DynamicFrame, Self::NoFigure];

    pub fn name(self) -> &'static str {
        ["recursion", "indirect call", "dynamic alloca", "code with no figure"][self as usize]
    }
}

/// A function's place among the frames of its program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FrameId(usize);

#[derive(Clone, Copy)]
struct Call {
    callee: FrameId,
    /// The caller's frame is gone by the time of the call.
    is_tail_call: bool,
}

#[derive(Clone, Default)]
pub struct Depth {
    /// The function's own frame, and all frames below it on the deepest path.
    pub bytes: u64,
    next: Option<Call>,
    /// For each kind of doubt, one reachable function that raises it.
    doubts: [Option<FrameId>; 4],
}

impl Depth {
    pub fn doubts(&self) -> impl Iterator<Item = (Doubt, FrameId)> {
        Doubt::ALL.into_iter().filter_map(|doubt| Some((doubt, self.doubts[doubt as usize]?)))
    }

    pub fn is_lower_bound(&self) -> bool {
        self.doubts().next().is_some()
    }
}

/// One function on a path.
pub struct PathEntry {
    pub frame: FrameId,
    /// What the function adds to the path's depth.
    pub bytes: u64,
    pub ends_in_tail_call: bool,
}

pub struct Stacks<'c> {
    contents: &'c Contents,
    frames: &'c [Frame],
    depths: Vec<Depth>,
    /// The functions that nothing calls by name, such as entry points, interrupt handlers and
    /// tasks, and one function of each cycle that nothing else calls.
    pub roots: Vec<FrameId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    Waiting,
    Open,
    Done,
}

impl<'c> Stacks<'c> {
    /// Returns `None` if the program's frames were not measured.
    pub fn new(contents: &'c Contents) -> Option<Self> {
        Self::starting_at(contents, None)
    }

    /// Like `new`, but the walk starts at `first`. That matters for a cycle of calls, which is cut
    /// where it comes back to the function at which it was entered.
    pub fn starting_at(contents: &'c Contents, first: Option<FrameId>) -> Option<Self> {
        let frames = contents.frames.as_deref()?;
        let mut stacks = Self {
            contents,
            frames,
            depths: vec![Depth::default(); frames.len()],
            roots: Vec::new(),
        };
        let calls = stacks.resolve_calls();
        let mut is_called = vec![false; frames.len()];
        for (caller, own) in calls.iter().enumerate() {
            for call in own.iter().filter(|call| call.callee.0 != caller) {
                is_called[call.callee.0] = true;
            }
        }
        let mut starts: Vec<_> = stacks.ids().collect();
        starts.sort_by_key(|&id| (Some(id) != first, is_called[id.0]));
        let mut visits = vec![Visit::Waiting; frames.len()];
        for start in starts {
            if visits[start.0] == Visit::Waiting {
                stacks.roots.push(start);
                stacks.descend(start, &calls, &mut visits);
            }
        }
        Some(stacks)
    }

    /// Returns each function's calls, and notes the doubts that the function itself raises.
    fn resolve_calls(&mut self) -> Vec<Vec<Call>> {
        let mut by_symbol = vec![None; self.contents.symbols.len()];
        // A name that several functions share maps to `None`, since it does not say which is
        // called.
        let mut by_name: HashMap<&str, Option<FrameId>> = HashMap::default();
        let has_named_calls = self.frames.iter().any(|frame| !frame.named_calls.is_empty());
        for id in self.ids() {
            by_symbol[self.frame(id).symbol as usize] = Some(id);
            let symbol = self.symbol(id);
            for name in symbol.aliases.iter().chain([&symbol.name]).filter(|_| has_named_calls) {
                by_name.entry(name).and_modify(|known| *known = None).or_insert(Some(id));
            }
        }
        let mut all = Vec::new();
        for id in self.ids() {
            let frame = self.frame(id);
            let call = |callee: Option<FrameId>, is_tail_call| {
                Some(Call { callee: callee?, is_tail_call })
            };
            let plain = frame.calls.iter().map(|&symbol| call(by_symbol[symbol as usize], false));
            let tail =
                frame.tail_calls.iter().map(|&symbol| call(by_symbol[symbol as usize], true));
            let named = frame
                .named_calls
                .iter()
                .map(|name| call(by_name.get(&**name).copied().flatten(), false));
            let calls: Vec<_> = plain.chain(tail).chain(named).collect();
            let doubts = &mut self.depths[id.0].doubts;
            doubts[Doubt::IndirectCall as usize] = frame.calls_pointer.then_some(id);
            doubts[Doubt::DynamicFrame as usize] = frame.is_dynamic.then_some(id);
            doubts[Doubt::NoFigure as usize] =
                (frame.reaches_unknown_code || calls.iter().any(Option::is_none)).then_some(id);
            all.push(calls.into_iter().flatten().collect());
        }
        all
    }

    /// Gives a depth to `start` and all that it reaches. A call that closes a cycle adds nothing, so
    /// each figure is that of a path on which no function comes twice.
    fn descend(&mut self, start: FrameId, calls: &[Vec<Call>], visits: &mut [Visit]) {
        visits[start.0] = Visit::Open;
        let mut open = vec![(start, calls[start.0].iter())];
        while let Some((caller, rest)) = open.last_mut() {
            let caller = *caller;
            match rest.find(|call| visits[call.callee.0] == Visit::Waiting) {
                Some(call) => {
                    visits[call.callee.0] = Visit::Open;
                    open.push((call.callee, calls[call.callee.0].iter()));
                }
                None => {
                    self.depths[caller.0] = self.deepest(caller, &calls[caller.0], visits);
                    visits[caller.0] = Visit::Done;
                    open.pop();
                }
            }
        }
    }

    fn deepest(&self, caller: FrameId, calls: &[Call], visits: &[Visit]) -> Depth {
        let frame = self.frame(caller);
        let mut depth =
            Depth { bytes: frame.bytes + frame.red_zone, ..self.depths[caller.0].clone() };
        for &call in calls {
            if visits[call.callee.0] == Visit::Open {
                depth.doubts[Doubt::Recursion as usize].get_or_insert(call.callee);
                continue;
            }
            let below = &self.depths[call.callee.0];
            let bytes = below.bytes + if call.is_tail_call { 0 } else { frame.bytes };
            if bytes > depth.bytes {
                (depth.bytes, depth.next) = (bytes, Some(call));
            }
            for (own, its) in depth.doubts.iter_mut().zip(below.doubts) {
                *own = own.or(its);
            }
        }
        depth
    }

    pub fn ids(&self) -> impl Iterator<Item = FrameId> + use<> {
        (0..self.frames.len()).map(FrameId)
    }

    pub fn frame(&self, id: FrameId) -> &'c Frame {
        &self.frames[id.0]
    }

    pub fn symbol(&self, id: FrameId) -> &'c Symbol {
        &self.contents.symbols[self.frame(id).symbol as usize]
    }

    pub fn depth(&self, id: FrameId) -> &Depth {
        &self.depths[id.0]
    }

    /// The deepest path from `start`. Its entries add up to the depth of `start`.
    pub fn path(&self, start: FrameId) -> impl Iterator<Item = PathEntry> {
        let frames = std::iter::successors(Some(start), |&id| Some(self.depth(id).next?.callee));
        frames.map(|frame| {
            let Depth { bytes, next, .. } = self.depth(frame);
            PathEntry {
                frame,
                bytes: bytes - next.map_or(0, |call| self.depth(call.callee).bytes),
                ends_in_tail_call: next.is_some_and(|call| call.is_tail_call),
            }
        })
    }
}

/// Why some code of this artifact has no frames at all, if that is so.
pub fn why_no_frames(contents: &Contents) -> Option<&'static str> {
    if contents.bytes().of(Kind::Code) == 0 {
        None
    } else if contents.frames.is_none() {
        Some(
            "frames are read only from ELF code for x86-64, Arm, AArch64 and RISC-V, and an earlier passdelta recorded none",
        )
    } else {
        contents.is_stripped.then_some("it is stripped; record the build that links it")
    }
}
