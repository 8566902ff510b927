//! Inlining attributes in Rust.

use std::iter;

use tree_sitter::Node;

use super::edit::{Change, Inlining, Obstacle, Splice};
use super::macros::words;
use super::syntax::Parsed;

pub fn parse(text: Vec<u8>) -> Parsed {
    Parsed::new(text.clone(), text, &tree_sitter_rust::LANGUAGE.into())
}

fn attributes_of(function: Node) -> impl Iterator<Item = Node> {
    let before = iter::successors(function.prev_sibling(), Node::prev_sibling);
    before
        .filter(|node| !node.kind().ends_with("comment"))
        .take_while(|node| node.kind() == "attribute_item")
}

/// The change that adds an inlining attribute to a function. With `may_override`, it also replaces
/// an `#[inline(always)]`.
pub fn attribute(
    file: &Parsed,
    line: usize,
    name: &str,
    inlining: Inlining,
    may_override: bool,
) -> Result<Change, Obstacle> {
    if name.starts_with('{') {
        return Err("stable Rust has no attributes for a closure or an async block");
    }
    let name = name.split('<').next().unwrap_or(name);
    let has_name = |node: &Node| {
        let own = node.child_by_field_name("name").map(|own| file.text_of(own));
        own.is_some_and(|own| own.strip_prefix(b"r#").unwrap_or(own) == name.as_bytes())
    };
    let mut functions =
        file.nodes_on(line).into_iter().filter(|node| node.kind() == "function_item");
    let function = functions.rfind(has_name).ok_or("a macro defines it")?;
    let added = match inlining {
        Inlining::Never => "#[inline(never)]",
        Inlining::Always => "#[inline(always)]",
    };
    let mut earlier = None;
    for attribute in attributes_of(function) {
        match words(file.text_of(attribute)).collect::<Vec<_>>()[..] {
            ["doc", ..] => {}
            ["inline"] => earlier = Some(attribute),
            ["inline", "always"] if may_override => earlier = Some(attribute),
            ["inline", "always"] => return Err("its inlining is forced"),
            ["inline", "never"] => return Err("it has one"),
            ref all if all.contains(&"inline") => return Err("it has one under a condition"),
            ref all if all.contains(&"naked") => return Err("it is naked"),
            _ => {}
        }
    }
    let start = function.start_byte();
    let splice = match (earlier, file.indent_before(start)) {
        (Some(earlier), _) => Splice { range: earlier.byte_range(), text: added.into() },
        (None, Some(indent)) => file.lines_at(start - indent.len(), &[&format!("{indent}{added}")]),
        (None, None) => Splice::insertion(start, format!("{added} ")),
    };
    Ok(Change { added: added.into(), splices: vec![splice] })
}
