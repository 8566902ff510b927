//! The file that rustc's `-Zself-profile` writes, in version 9 of measureme's format.
//!
//! After a header of 8 bytes come pages: a byte that names a stream, a length of 4 bytes, and that
//! much of the stream. Each stream begins with a header of its own. Numbers are little-endian.
//!
//! | Stream | Entries |
//! |---|---|
//! | 0, events | Kind and id as strings (8 bytes each), thread (4), and two times of 48 bits (12) |
//! | 1, strings | Text, or 0xFE and the id of another string (8), until 0xFF |
//! | 2, index | A virtual id (8), and the place of its string (8) |

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

const MAGIC: &[u8] = b"MMPD\x09\0\0\0";
const HEADER_BYTES: usize = 8;
const EVENT_BYTES: usize = 32;
/// An id from this one on is the place of its string plus this. Lower ids are in the index.
const FIRST_DIRECT_ID: u64 = 100_000_003;
/// A second time from this on marks an event that is a moment or a number.
const NO_INTERVAL: u64 = 0xFFFF_FFFF_FFFE;
const REFERENCE: u8 = 0xFE;
const END: u8 = 0xFF;
/// Stands between an event's label and each of its arguments.
pub const SEPARATOR: char = '\x1e';

pub struct Interval {
    pub id: u64,
    pub thread: u64,
    /// In nanoseconds.
    pub start: u64,
    pub end: u64,
}

pub struct ProfileFile<'a> {
    event_pages: Vec<&'a [u8]>,
    strings: Vec<u8>,
    places: HashMap<u64, u64>,
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl<'a> ProfileFile<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        let mut rest =
            file.strip_prefix(MAGIC).context("this rustc's profile has an unknown format")?;
        let mut streams: [Vec<&[u8]>; 3] = Default::default();
        while let Some((head, after)) = rest.split_at_checked(5) {
            let page = after.split_at_checked(number(&head[1..]) as usize);
            let (page, after) = page.context("rustc's profile is cut short")?;
            streams.get_mut(usize::from(head[0])).into_iter().for_each(|pages| pages.push(page));
            rest = after;
        }
        let [mut event_pages, strings, index] = streams;
        ensure!(
            event_pages.first().is_some_and(|page| page.len() >= HEADER_BYTES),
            "rustc's profile has no events"
        );
        event_pages[0] = &event_pages[0][HEADER_BYTES..];
        let index = index.concat();
        let entries = index.get(HEADER_BYTES..).unwrap_or_default().chunks_exact(16);
        let places = entries.map(|entry| (number(&entry[..8]), number(&entry[8..]))).collect();
        Ok(Self { event_pages, strings: strings.concat(), places })
    }

    pub fn intervals(&self) -> impl Iterator<Item = Interval> {
        let events = self.event_pages.iter().flat_map(|page| page.chunks_exact(EVENT_BYTES));
        let intervals = events.map(|event| Interval {
            id: number(&event[8..16]),
            thread: number(&event[16..20]),
            start: number(&event[30..32]) << 32 | number(&event[20..24]),
            end: number(&event[28..30]) << 32 | number(&event[24..28]),
        });
        intervals.filter(|interval| interval.end < NO_INTERVAL)
    }

    fn append(&self, id: u64, text: &mut Vec<u8>, most_bytes: usize) {
        let place = id.checked_sub(FIRST_DIRECT_ID).or_else(|| self.places.get(&id).copied());
        let mut rest =
            place.and_then(|place| self.strings.get(place as usize..)).unwrap_or_default();
        while text.len() < most_bytes {
            rest = match rest {
                [REFERENCE, after @ ..] if after.len() >= 8 => {
                    self.append(number(&after[..8]), text, most_bytes);
                    &after[8..]
                }
                [] | [END | REFERENCE, ..] => return,
                [byte, after @ ..] => {
                    text.push(*byte);
                    after
                }
            };
        }
    }

    /// The start of a string.
    pub fn text(&self, id: u64, most_bytes: usize) -> String {
        let mut text = Vec::new();
        self.append(id, &mut text, most_bytes);
        String::from_utf8_lossy(&text).into_owned()
    }
}
