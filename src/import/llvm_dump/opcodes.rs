//! Numbers the opcodes in a dump.

use hashbrown::HashMap;

use super::names::Names;

/// `Instruction::getOpcodeName` of LLVM 14 to 22.
pub const OPCODES: &str = "add addrspacecast alloca and ashr atomicrmw bitcast br call callbr \
    catchpad catchret catchswitch cleanuppad cleanupret cmpxchg extractelement extractvalue fadd \
    fcmp fdiv fence fmul fneg fpext fptosi fptoui fptrunc freeze frem fsub getelementptr icmp \
    indirectbr insertelement insertvalue inttoptr invoke landingpad load lshr mul or phi ptrtoaddr \
    ptrtoint resume ret sdiv select sext shl shufflevector sitofp srem store sub switch trunc udiv \
    uitofp unreachable urem va_arg xor zext";

/// Leaves room for the opcodes of later versions.
pub const MAX_OPCODES: usize = 128;
/// These are numbered first.
pub const UNREACHABLE: u8 = 0;
pub const CALL: u8 = 1;
pub const INVOKE: u8 = 2;

/// The lower-case word that some text starts with.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a [u8],
    /// Its last 16 letters, which is more than any opcode has. They are quicker to look up than text.
    key: u128,
}

impl<'a> Word<'a> {
    /// Also gives what follows it.
    #[inline(always)]
    pub fn first(text: &'a [u8]) -> (Self, &'a [u8]) {
        let (mut key, mut rest) = (0, text);
        while let [letter @ (b'a'..=b'z' | b'_'), after @ ..] = rest {
            (key, rest) = (key << 8 | u128::from(*letter), after);
        }
        (Self { text: &text[..text.len() - rest.len()], key }, rest)
    }
}

pub struct Opcodes {
    pub names: Names,
    indexes: HashMap<u128, u8>,
}

impl Opcodes {
    pub fn new() -> Self {
        let mut opcodes = Self { names: Names::default(), indexes: HashMap::new() };
        for name in ["unreachable", "call", "invoke"].into_iter().chain(OPCODES.split(' ')) {
            opcodes.add(Word::first(name.as_bytes()).0);
        }
        opcodes
    }

    #[inline(always)]
    pub fn find(&self, word: Word) -> Option<u8> {
        self.indexes.get(&word.key).copied()
    }

    /// `None` if there is no word, or no room.
    #[cold]
    pub fn add(&mut self, word: Word) -> Option<u8> {
        let fits = !word.text.is_empty() && self.names.count() < MAX_OPCODES;
        let index = fits.then(|| self.names.intern(word.text) as u8)?;
        self.indexes.insert(word.key, index);
        Some(index)
    }
}
