//! A parsed source file, and the places in its lines.

use tree_sitter::{Language, Node, Parser, Tree};

use super::edit::Splice;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct Parsed {
    /// The file's text, exactly as the user has it.
    pub text: Vec<u8>,
    tree: Tree,
}

/// The node and all nodes below it, in the order of the text. A node that is not wanted is skipped
/// with everything below it.
pub fn descendants<'t>(node: Node<'t>, is_wanted: impl Fn(Node<'t>) -> bool) -> Vec<Node<'t>> {
    let (mut found, mut open) = (Vec::new(), vec![node]);
    while let Some(node) = open.pop() {
        if is_wanted(node) {
            found.push(node);
            open.extend(children(node).into_iter().rev());
        }
    }
    found
}

pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

/// The node's first line, counted from 1 as compilers do.
pub fn first_line(node: Node) -> usize {
    node.start_position().row + 1
}

pub fn last_line(node: Node) -> usize {
    let end = node.end_position();
    // A directive ends after its newline, at the start of a line that is not its own.
    end.row + usize::from(end.column > 0)
}

impl Parsed {
    /// The parser reads `simplified`, which has everything at the same offsets as `text`.
    pub fn new(text: Vec<u8>, mut simplified: Vec<u8>, language: &Language) -> Self {
        if simplified.starts_with(BYTE_ORDER_MARK) {
            simplified[..BYTE_ORDER_MARK.len()].fill(b' ');
        }
        let mut parser = Parser::new();
        parser.set_language(language).expect("the grammar is built for this version");
        Self { tree: parser.parse(simplified, None).expect("it has a language"), text }
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn text_of(&self, node: Node) -> &[u8] {
        &self.text[node.byte_range()]
    }

    /// The nodes that have a part on this line, the outermost first.
    pub fn nodes_on(&self, line: usize) -> Vec<Node<'_>> {
        descendants(self.root(), |node| (first_line(node)..=last_line(node)).contains(&line))
    }

    pub fn line_start(&self, offset: usize) -> usize {
        let first = if self.text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        memchr::memrchr(b'\n', &self.text[..offset]).map_or(first, |newline| newline + 1)
    }

    /// What is before this offset in its line, if that is only white space.
    pub fn indent_before(&self, offset: usize) -> Option<&str> {
        let before = self.text.get(self.line_start(offset)..offset)?;
        str::from_utf8(before).ok().filter(|text| text.trim().is_empty())
    }

    /// The line ending of the line at this offset or, if it has none, of the line before.
    pub fn line_ending(&self, offset: usize) -> &'static str {
        let after = memchr::memchr(b'\n', &self.text[offset..]).map(|place| offset + place);
        let newline = after.or_else(|| memchr::memrchr(b'\n', &self.text));
        if newline.is_some_and(|place| self.text[..place].ends_with(b"\r")) { "\r\n" } else { "\n" }
    }

    /// Inserts whole lines at the start of a line.
    pub fn lines_at(&self, offset: usize, lines: &[&str]) -> Splice {
        let ending = self.line_ending(offset);
        Splice::insertion(offset, lines.join(ending) + ending)
    }
}
