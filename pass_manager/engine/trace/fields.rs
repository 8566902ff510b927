//! Reads the fields of one line of a trace.

use memchr::memchr;

use super::text::unescape;

/// What is left of a line, and the whole lines after it. Finding the line's end first would take
/// as long as reading its numbers. Errors say what was expected.
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

pub(super) type Expected = &'static str;

/// Below 2^63, so that any number is also a valid `i64`.
const MAX_DIGITS: usize = 18;

impl<'a> Fields<'a> {
    #[inline]
    pub(super) fn tag(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or_default()
    }

    pub(super) fn skip(&mut self, prefix: &[u8]) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    #[inline]
    pub(super) fn has_more(&self) -> bool {
        self.0.first() == Some(&b' ')
    }

    /// Text escapes its own carriage returns, so one here came from a Windows checkout.
    #[inline]
    pub(super) fn end_line(&mut self) -> Result<(), Expected> {
        let ([b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..]) = self.0 else {
            return Err("the end of the line");
        };
        self.0 = rest;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn number(&mut self) -> Result<u64, Expected> {
        let [b' ', digits @ ..] = self.0 else { return Err("a number") };
        self.0 = digits;
        self.digits()
    }

    pub(super) fn signed(&mut self) -> Result<i64, Expected> {
        match self.skip(b" -") {
            true => self.digits().map(|value| -(value as i64)),
            false => self.number().map(|value| value as i64),
        }
    }

    /// A loop over digits mispredicts its end, so up to seven are read as one word.
    #[inline(always)]
    fn digits(&mut self) -> Result<u64, Expected> {
        const ONES: u64 = u64::MAX / 0xff;
        let Some(&word) = self.0.first_chunk() else { return self.long_digits() };
        let values = u64::from_le_bytes(word) ^ (ONES * u64::from(b'0'));
        let above_nine = (values.wrapping_add(ONES * 0x76) | values) & (ONES * 0x80);
        let length @ 1..8 = above_nine.trailing_zeros() / 8 else { return self.long_digits() };
        self.0 = &self.0[length as usize..];
        // Neighbours are joined into pairs, fours and then all eight.
        let digits = values << (64 - 8 * length);
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        Ok(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
    }

    #[cold]
    fn long_digits(&mut self) -> Result<u64, Expected> {
        let length = self.0.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.take(length);
        match length {
            0 => Err("a number"),
            1..=MAX_DIGITS => {
                Ok(digits.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')))
            }
            _ => Err("a number of at most 18 digits"),
        }
    }

    #[inline(always)]
    pub(super) fn below(&mut self, limit: u64, what: Expected) -> Result<u32, Expected> {
        match self.number()? {
            value if value < limit => Ok(value as u32),
            _ => Err(what),
        }
    }

    pub(super) fn text(&mut self) -> Result<String, Expected> {
        if !self.skip(b" ") {
            return Err("text");
        }
        let escaped = self.take(memchr(b'\n', self.0).unwrap_or(0));
        Ok(unescape(escaped.strip_suffix(b"\r").unwrap_or(escaped)))
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(length);
        taken
    }
}
