//! Numbers the opcodes in a dump.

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
/// These three opcodes are numbered first, so their numbers are fixed.
pub const UNREACHABLE: u8 = 0;
pub const CALL: u8 = 1;
pub const INVOKE: u8 = 2;

/// The lower-case word that `text` starts with, and the rest.
pub fn first_word(text: &[u8]) -> (&[u8], &[u8]) {
    let length = text.iter().position(|byte| !matches!(byte, b'a'..=b'z' | b'_'));
    text.split_at(length.unwrap_or(text.len()))
}

/// An opcode, and the first eight bytes of the last text that was seen to start with it.
#[derive(Clone, Copy, Default)]
struct Recent {
    start: u64,
    opcode: u8,
    length: u8,
}

pub struct Opcodes {
    pub names: Names,
    /// A cache, indexed by a hash of a line's start. Most lines start like an earlier line, and
    /// need no full look-up.
    recent: Box<[Recent; 1024]>,
}

impl Opcodes {
    pub fn new() -> Self {
        let mut names = Names::default();
        for name in ["unreachable", "call", "invoke"].into_iter().chain(OPCODES.split(' ')) {
            names.intern(name.as_bytes());
        }
        Self { names, recent: Box::new([Recent::default(); 1024]) }
    }

    /// The known opcode that is the first word of `text`, and the rest.
    #[inline(always)]
    pub fn split<'a>(&mut self, text: &'a [u8]) -> Option<(u8, &'a [u8])> {
        let start = text.first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes));
        let recent = &mut self.recent[(start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize];
        if start != 0 && recent.start == start {
            let length = usize::from(recent.length);
            // The eight cached bytes show where a word ends only if it is shorter than that.
            let is_whole = || {
                matches!(text.strip_prefix(self.names.get(recent.opcode.into())), Some([b' ', ..]))
            };
            if length < 8 || is_whole() {
                return Some((recent.opcode, &text[length..]));
            }
        }
        let (word, rest) = first_word(text);
        let opcode = self.names.find(word)? as u8;
        *recent = Recent { start, opcode, length: word.len() as u8 };
        Some((opcode, rest))
    }

    /// Numbers a new opcode. Returns `None` if the word is empty or too long, or if the table is
    /// full.
    pub fn add(&mut self, word: &[u8]) -> Option<u8> {
        let fits = (1..=u8::MAX.into()).contains(&word.len()) && self.names.count() < MAX_OPCODES;
        fits.then(|| self.names.intern(word) as u8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_not_taken_for_one_that_starts_alike() {
        let mut opcodes = Opcodes::new();
        for _ in 0..2 {
            let (opcode, rest) = opcodes.split(b"extractvalue %a, 0").unwrap();
            assert_eq!(
                (opcodes.names.get(opcode.into()), rest),
                (&b"extractvalue"[..], &b" %a, 0"[..])
            );
            assert_eq!(opcodes.split(b"extractvector %a, 0"), None);
            assert_eq!(opcodes.split(b"extractvalues %a, 0"), None);
        }
    }
}
