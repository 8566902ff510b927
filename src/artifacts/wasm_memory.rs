//! Where the data segments of a WebAssembly module go in its memory.

use std::ops::Range;

use foldhash::HashMap;
use wasmparser::{ConstExpr, FunctionBody, Operator};

pub struct Segment {
    /// In a position-independent module, this counts from `__memory_base`.
    pub memory_address: u64,
    /// The segment's addresses in the image.
    pub range: Range<u64>,
}

#[derive(Default)]
pub struct Memory {
    pub segments: Vec<Segment>,
    /// The index of the global `__memory_base`, which a position-independent module imports.
    pub base_global: Option<u32>,
}

impl Memory {
    /// Translates an address in memory to one in the image. `None` for memory that has no bytes in
    /// the file.
    pub fn image_address(&self, memory_address: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let offset = memory_address.checked_sub(segment.memory_address)?;
            segment
                .range
                .start
                .checked_add(offset)
                .filter(|address| segment.range.contains(address))
        })
    }
}

fn constant(operator: &Operator) -> Option<u64> {
    match *operator {
        Operator::I32Const { value } => Some(u64::from(value as u32)),
        Operator::I64Const { value } => Some(value as u64),
        _ => None,
    }
}

/// The address of an active segment. Linkers write it as a constant, `__memory_base`, or their sum.
pub fn active_address(offset: &ConstExpr) -> u64 {
    let operators = offset.get_operators_reader().into_iter().map_while(Result::ok);
    operators.filter_map(|operator| constant(&operator)).fold(0, u64::wrapping_add)
}

/// The address of each passive segment, by its index. With shared memory the segments are passive,
/// and the start function copies each to its place with `memory.init`. The last three constants
/// before that instruction are the address, 0 and the length.
pub fn passive_addresses(start: &FunctionBody) -> HashMap<u32, u64> {
    let (mut addresses, mut constants) = (HashMap::default(), Vec::new());
    for operator in start.get_operators_reader().into_iter().flatten().map_while(Result::ok) {
        constants.extend(constant(&operator));
        if let Operator::MemoryInit { data_index, .. } = operator
            && let [.., address, 0, _] = std::mem::take(&mut constants)[..]
        {
            addresses.insert(data_index, address);
        }
    }
    addresses
}
