//! Reads from DWARF where a variable is in memory, and how large it is.

use gimli::{AttributeValue, Operation, UnitOffset, UnitRef};

use super::dwarf::{self, Entry, MAX_REFERENCES, Reader, Units};
use super::image::Image;

/// wasm-ld writes this index for a global that the module lacks, as in a build without threads.
const NO_GLOBAL: u32 = u32::MAX;

pub enum Location {
    /// An address in the artifact.
    Fixed(u64),
    /// Each thread has a copy, so the variable's bytes can be found only by its name.
    ThreadLocal,
}

/// Where a variable is in memory. `None` if it is on the stack or in a register, or was optimized
/// away.
pub fn location<'d>(
    image: &Image,
    unit: UnitRef<Reader<'d>>,
    variable: &Entry<'d>,
) -> Option<Location> {
    let AttributeValue::Exprloc(expression) = variable.attr_value(gimli::DW_AT_location)? else {
        return None;
    };
    let base_global = image.wasm_memory.as_ref().and_then(|memory| memory.base_global);
    let (mut operations, mut address, mut offset) =
        (expression.operations(unit.encoding()), None, 0_u64);
    while let Some(operation) = operations.next().ok()? {
        match operation {
            Operation::Address { address: value } => address = Some(value),
            Operation::AddressIndex { index } => address = Some(unit.address(index).ok()?),
            // LLVM merges small globals into one, and gives each an offset.
            Operation::PlusConstant { value } | Operation::UnsignedConstant { value } => {
                offset = offset.wrapping_add(value)
            }
            Operation::WasmGlobal { index } if index == NO_GLOBAL || Some(index) == base_global => {
            }
            Operation::WasmGlobal { .. } | Operation::TLS => return Some(Location::ThreadLocal),
            Operation::Plus | Operation::ConstantIndex { .. } => {}
            _ => return None,
        }
    }
    let address = address?.checked_add(offset)?;
    match &image.wasm_memory {
        Some(memory) => memory.image_address(address).map(Location::Fixed),
        None => Some(Location::Fixed(address)),
    }
}

/// The size of a variable's type.
pub fn size<'u, 'd>(
    mut unit: UnitRef<'u, Reader<'d>>,
    mut offset: UnitOffset,
    units: Units<'u, 'd>,
) -> Option<u64> {
    let mut elements = 1_u64;
    for _ in 0..MAX_REFERENCES {
        let (owner, reference) = dwarf::inherited(unit, offset, units, gimli::DW_AT_type)?;
        (unit, offset) = dwarf::entry_at(owner, reference, units)?;
        let entry = unit.entry(offset).ok()?;
        if let Some(size) = entry.attr_value(gimli::DW_AT_byte_size) {
            return elements.checked_mul(size.udata_value()?);
        }
        match entry.tag() {
            gimli::DW_TAG_array_type => elements = elements.checked_mul(length(unit, offset)?)?,
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => {
                return elements.checked_mul(unit.encoding().address_size.into());
            }
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => {}
            _ => return None,
        }
    }
    None
}

/// The product of an array's dimensions.
fn length(unit: UnitRef<Reader>, array: UnitOffset) -> Option<u64> {
    let mut tree = unit.entries_tree(Some(array)).ok()?;
    let (mut dimensions, mut product) = (tree.root().ok()?.children(), 1_u64);
    while let Some(dimension) = dimensions.next().ok()? {
        let number = |name| dimension.entry().attr_value(name)?.udata_value();
        let by_bounds = || {
            let first = number(gimli::DW_AT_lower_bound).unwrap_or(0);
            number(gimli::DW_AT_upper_bound)?.checked_add(1)?.checked_sub(first)
        };
        product = product.checked_mul(number(gimli::DW_AT_count).or_else(by_bounds)?)?;
    }
    Some(product)
}
