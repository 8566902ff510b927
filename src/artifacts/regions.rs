//! The memory regions of a linker script, as the linker itself reports them.

use serde::{Deserialize, Serialize};

/// This option makes GNU ld and lld print their table of regions, even when the link fails.
pub const OPTION: &str = "--print-memory-usage";
const HEADING: &[u8] = b"Memory region         Used Size  Region Size  %age Used\n";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub name: String,
    pub used: u64,
    pub limit: u64,
}

impl Region {
    /// By how many bytes the region overflows, or 0 if everything fits.
    pub fn excess(&self) -> u64 {
        self.used.saturating_sub(self.limit)
    }

    /// How full the region is, in percent. `None` for a region without room.
    pub fn share(&self) -> Option<f64> {
        (self.limit > 0).then(|| 100.0 * self.used as f64 / self.limit as f64)
    }

    /// Parses a line such as `FLASH: 5152 B 2 KB 251.56%`. Linkers use a larger unit only where it
    /// is exact.
    fn parse(line: &[u8]) -> Option<Self> {
        let (name, figures) = str::from_utf8(line).ok()?.rsplit_once(':')?;
        let mut words = figures.split_whitespace();
        let mut size = || {
            let (number, unit) = (words.next()?.parse::<u64>().ok()?, words.next()?);
            let power = ["B", "KB", "MB", "GB"].iter().position(|known| *known == unit)?;
            number.checked_mul(1 << (10 * power))
        };
        // lld leaves out the length of a region that has none.
        Some(Self { name: name.trim().to_owned(), used: size()?, limit: size().unwrap_or(0) })
    }
}

pub fn overflows(regions: &[Region]) -> bool {
    regions.iter().any(|region| region.excess() > 0)
}

/// Takes the table out of what a linker has printed.
pub fn take_from(printed: &mut Vec<u8>) -> Vec<Region> {
    let Some(start) = printed.windows(HEADING.len()).rposition(|text| text == HEADING) else {
        return Vec::new();
    };
    let (mut regions, mut end) = (Vec::new(), start + HEADING.len());
    for line in printed[end..].split_inclusive(|&byte| byte == b'\n') {
        let Some(region) = Region::parse(line) else { break };
        regions.push(region);
        end += line.len();
    }
    printed.drain(start..end);
    regions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_read_and_the_other_text_stays() {
        let rows =
            "           FLASH:        5152 B         2 KB    251.56%\n    NONE:          0 GB\n";
        let mut printed = [b"before\n", HEADING, rows.as_bytes(), b"after: it\n"].concat();
        let region = |name: &str, used, limit| Region { name: name.into(), used, limit };
        assert_eq!(take_from(&mut printed), [region("FLASH", 5152, 2048), region("NONE", 0, 0)]);
        assert_eq!(printed, b"before\nafter: it\n");
    }
}
