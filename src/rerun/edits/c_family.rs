//! Attributes and pragmas in C and C++. Each is written so that neither GCC nor clang warns of it.

use std::ops::Range;

use tree_sitter::Node;

use super::edit::{Change, Inlining, Obstacle, Splice};
use super::macros::{Macros, words};
use super::syntax::{Parsed, children, descendants, first_line};
use crate::compilers::arguments::is_listed;
use crate::compilers::dialect::Directive;

// With the underscores, these attributes work even where `noinline` is a macro.
const NEVER: &str = "__attribute__((__noinline__))";
/// For a function in a header, which would be reported as unused once it is no longer `inline`.
const NEVER_AND_UNUSED: &str = "__attribute__((__noinline__, __unused__))";
const ALWAYS: &str = "__attribute__((__always_inline__))";

const INLINE: &str = "inline __inline __inline__";
const LOOPS: &str = "for_statement for_range_loop while_statement do_statement";
const CALL_STATEMENTS: &str = "expression_statement return_statement";

/// A file of C or C++, with the macros of its build.
#[derive(Clone, Copy)]
pub struct CFile<'f> {
    pub parsed: &'f Parsed,
    pub macros: &'f Macros,
    pub is_header: bool,
}

pub fn parse(text: Vec<u8>, is_c: bool, macros: &Macros) -> Parsed {
    let language = if is_c { tree_sitter_c::LANGUAGE } else { tree_sitter_cpp::LANGUAGE };
    let simplified = macros.without_decorations(&text);
    Parsed::new(text, simplified, &language.into())
}

/// Whether a node spells `name`, which is as debug info has it: `f<int>`, `~Box`, `operator+`, or
/// GCC's `f@MODULE`.
fn is_name(text: &[u8], node: Node, name: &str) -> bool {
    let rest = name.strip_prefix("operator").unwrap_or("_");
    if rest.starts_with(|next: char| !next.is_alphanumeric() && next != '_') {
        // Debug info spells the type of a conversion its own way, but no other operator.
        let written: Vec<_> =
            text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        let name = name.replace(' ', "");
        let after = name.as_bytes().strip_prefix(&written[..]);
        return node.kind() == "operator_cast" && rest.starts_with(' ')
            || node.kind() == "operator_name"
                && after.is_some_and(|after| {
                    after.is_empty() || (after.starts_with(b"<") && after.ends_with(b">"))
                });
    }
    let plain = name.split(['<', '@']).next().unwrap_or(name);
    (node.kind().ends_with("identifier") || node.kind() == "destructor_name")
        && text == plain.as_bytes()
}

impl<'f> CFile<'f> {
    /// Whether a declaration has this name outside its parameters and its body.
    pub fn declares(self, declaration: Node, name: &str) -> bool {
        let parts = descendants(declaration, |part| {
            let is_last_list = part.kind() == "parameter_list"
                && part
                    .parent()
                    .and_then(|own| own.next_sibling())
                    .is_none_or(|next| next.kind() != "parameter_list");
            !is_last_list && !is_listed("compound_statement field_declaration_list", part.kind())
        });
        parts.into_iter().any(|part| is_name(self.parsed.text_of(part), part, name))
    }

    /// The offset at which a function's specifiers start. A standard attribute must stay in front
    /// of them, and so must a module's `export`, which the parser takes for a type.
    fn attribute_place(self, function: Node) -> usize {
        let leads = |part: &Node| {
            is_listed("attribute_declaration comment", part.kind())
                || self.parsed.text_of(*part) == b"export"
        };
        children(function).into_iter().find(|part| !leads(part)).unwrap_or(function).start_byte()
    }

    fn definition(self, line: usize, name: &str) -> Option<Node<'f>> {
        self.parsed.nodes_on(line).into_iter().rfind(|node| {
            node.kind() == "function_definition"
                && node.child_by_field_name("body").is_some_and(|body| first_line(body) >= line)
                && self.declares(*node, name)
        })
    }

    /// The words of a declaration, without its parameters, body and comments. They come from the
    /// text, since the macros that were hidden from the parser lie between the nodes or before
    /// them.
    fn specifier_words(self, declaration: Node) -> Vec<Range<usize>> {
        let is_left_out =
            |node: Node| is_listed("comment parameter_list compound_statement", node.kind());
        let inner = descendants(declaration, |node| !node.parent().is_some_and(is_left_out));
        let left_out: Vec<_> = inner.into_iter().filter(|&node| is_left_out(node)).collect();
        let text = &self.parsed.text;
        let start = declaration.prev_sibling().map_or(0, |before| before.end_byte());
        let body = declaration.child_by_field_name("body");
        let end = body.map_or(declaration.end_byte(), |body| body.start_byte());
        let ranges = words(&text[start..end]).map(|word| {
            let offset = word.as_ptr().addr() - text.as_ptr().addr();
            offset..offset + word.len()
        });
        ranges
            .filter(|word| left_out.iter().all(|node| !node.byte_range().contains(&word.start)))
            .collect()
    }

    fn word(self, range: &Range<usize>) -> &'f str {
        str::from_utf8(&self.parsed.text[range.clone()]).expect("a word is ASCII")
    }

    fn may_mean(self, word: &Range<usize>, list: &str) -> bool {
        self.macros.meanings(self.word(word)).iter().any(|meaning| is_listed(list, meaning))
    }

    /// The words of the declarations of this name that have no body.
    fn words_of_prototypes(self, name: &str) -> Vec<Range<usize>> {
        let outer = descendants(self.parsed.root(), |node| node.kind() != "function_definition");
        let prototypes = outer.into_iter().filter(|node| {
            is_listed("declaration field_declaration", node.kind()) && self.declares(*node, name)
        });
        prototypes.flat_map(|prototype| self.specifier_words(prototype)).collect()
    }

    /// Fails if the words have an attribute that no edit may override. Whoever wrote it had a
    /// reason.
    fn check_is_free(self, words: &[Range<usize>]) -> Result<(), Obstacle> {
        let says = |list| words.iter().any(|word| self.may_mean(word, list));
        if says("naked __naked__") {
            Err("it is naked")
        } else if says("always_inline __always_inline__ __forceinline") {
            Err("its inlining is forced")
        } else if says("optnone __optnone__") {
            Err("it is not to be optimized")
        } else {
            Ok(())
        }
    }

    /// Whether an attribute for size may reach this definition.
    pub fn is_free(self, function: Node) -> bool {
        self.check_is_free(&self.specifier_words(function)).is_ok()
    }

    /// Adds the attribute `added` to a function, unless an attribute of its own speaks against
    /// that.
    pub fn plain_attribute(self, line: usize, name: &str, added: &str) -> Option<Change> {
        let function = self.definition(line, name)?;
        let words = [self.specifier_words(function), self.words_of_prototypes(name)].concat();
        self.check_is_free(&words).ok()?;
        let has_its_own = words.iter().any(|word| self.may_mean(word, "hot __hot__ cold __cold__"));
        let splice = Splice::insertion(self.attribute_place(function), format!("{added} "));
        (!has_its_own).then(|| Change { added: added.into(), splices: vec![splice] })
    }

    pub fn inlining_attribute(
        self,
        line: usize,
        name: &str,
        is_cpp: bool,
        inlining: Inlining,
    ) -> Result<Change, Obstacle> {
        let Some(function) = self.definition(line, name) else {
            return self.lambda_attribute(line, name, inlining);
        };
        let (own, declared) = (self.specifier_words(function), self.words_of_prototypes(name));
        let all = [&own[..], &declared].concat();
        self.check_is_free(&all)?;
        let says =
            |words: &[Range<usize>], list| words.iter().any(|word| self.may_mean(word, list));
        if says(&all, "noinline __noinline__") {
            return Err("it has one");
        }
        let mut around = std::iter::successors(function.parent(), Node::parent);
        let is_in_class = around.any(|node| node.kind() == "field_declaration_list");
        // A macro that is `static` in some builds only is not enough.
        let literal_static = own.iter().find(|word| self.word(word) == "static");
        let place = self.attribute_place(function);
        let with = |added: &str, mut splices: Vec<Splice>| {
            splices.push(Splice::insertion(place, format!("{added} ")));
            Ok(Change { added: added.into(), splices })
        };
        match (inlining, literal_static) {
            (Inlining::Always, _) if is_in_class || says(&own, INLINE) => with(ALWAYS, Vec::new()),
            // GCC warns without `inline`, which changes the meaning of any but a static function.
            (Inlining::Always, Some(word)) => {
                let change = with(ALWAYS, vec![Splice::insertion(word.end, " inline")]);
                change.map(|change| Change { added: format!("{ALWAYS} inline"), ..change })
            }
            (Inlining::Always, None) => Err("other files may call it"),
            (Inlining::Never, _) if is_cpp || !says(&all, INLINE) => with(NEVER, Vec::new()),
            // In C, GCC warns of a function that is both `inline` and `noinline`.
            (Inlining::Never, _) if says(&declared, INLINE) => {
                Err("it is declared `inline` apart from its definition")
            }
            (Inlining::Never, _) if !says(&own, "static") => {
                Err("without `inline`, each file that has it would define it")
            }
            (Inlining::Never, _) => {
                let inline = own.iter().filter(|word| self.may_mean(word, INLINE));
                let splices = inline.map(|word| self.without_inline(word));
                let added = if self.is_header { NEVER_AND_UNUSED } else { NEVER };
                with(added, splices.collect::<Result<_, _>>()?)
            }
        }
    }

    /// Removes `inline`, or a macro that stands for it. A macro for `static inline` becomes
    /// `static`.
    fn without_inline(self, word: &Range<usize>) -> Result<Splice, Obstacle> {
        let meanings = self.macros.meanings(self.word(word));
        let is_keyword = |word: &str| word == "static" || is_listed(INLINE, word);
        let is_macro = |word: &str| self.macros.meanings(word).len() > 1;
        if !meanings.iter().all(|meaning| is_keyword(meaning) || is_macro(meaning)) {
            return Err("a macro makes it `inline`, and does more than that");
        }
        if meanings.contains("static") {
            return Ok(Splice { range: word.clone(), text: "static".into() });
        }
        let spaces = self.parsed.text[word.end..].iter().take_while(|byte| b" \t".contains(byte));
        Ok(Splice { range: word.start..word.end + spaces.count(), text: String::new() })
    }

    fn lambda_attribute(
        self,
        line: usize,
        name: &str,
        inlining: Inlining,
    ) -> Result<Change, Obstacle> {
        let mut lambdas = self.parsed.nodes_on(line);
        lambdas.retain(|node| node.kind() == "lambda_expression" && first_line(*node) == line);
        let lambda = match lambdas[..] {
            [lambda] if name.starts_with("operator()") => lambda,
            [_, _, ..] if name.starts_with("operator()") => {
                return Err("its line has several lambdas");
            }
            _ => {
                return Err(
                    "no whole definition is there, as when a macro or the compiler makes it, or `#if` splits it",
                );
            }
        };
        let declarator = lambda.child_by_field_name("declarator");
        let body = lambda.child_by_field_name("body").ok_or("its body cannot be parsed")?;
        let head = &self.parsed.text[lambda.start_byte()..body.start_byte()];
        if words(head).any(|word| word.contains("noinline") || word.contains("always_inline")) {
            return Err("it has one");
        }
        let added = if inlining == Inlining::Never { NEVER } else { ALWAYS };
        let splice = match declarator.and_then(|node| node.child_by_field_name("parameters")) {
            Some(parameters) => Splice::insertion(parameters.end_byte(), format!(" {added}")),
            None => Splice::insertion(body.start_byte(), format!("() {added} ")),
        };
        Ok(Change { added: added.into(), splices: vec![splice] })
    }

    fn above_statement(self, line: usize, kinds: &str, directive: &Directive) -> Option<Change> {
        let mut nodes = self.parsed.nodes_on(line).into_iter();
        let statement =
            nodes.find(|node| is_listed(kinds, node.kind()) && first_line(*node) == line)?;
        // The user may have put a pragma there already.
        if statement.prev_sibling().is_some_and(|before| before.kind().starts_with("preproc")) {
            return None;
        }
        let indent = self.parsed.indent_before(statement.start_byte())?;
        let lines = [directive.guard, &format!("{indent}{}", directive.text), "#endif"];
        let splice = self.parsed.lines_at(statement.start_byte() - indent.len(), &lines);
        Some(Change { added: directive.text.into(), splices: vec![splice] })
    }

    pub fn above_loop(self, line: usize, directive: &Directive) -> Option<Change> {
        self.above_statement(line, LOOPS, directive)
    }

    /// Puts a directive above a call that is written out on this line, and not made by a macro.
    pub fn above_call(self, line: usize, callee: &str, directive: &Directive) -> Option<Change> {
        let mut nodes = self.parsed.nodes_on(line).into_iter();
        nodes.find(|&node| {
            first_line(node) == line && is_name(self.parsed.text_of(node), node, callee)
        })?;
        self.above_statement(line, CALL_STATEMENTS, directive)
    }
}
