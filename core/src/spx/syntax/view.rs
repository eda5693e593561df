//! Reading a parsed file: children, names and literal values.

use core::cell::Cell;

use super::lexer::{Lexer, Tok};
use super::literal::{self, Unescape};
use super::tree::{Kind, Node, NodeId, Scalar, Span};

/// A parsed file: its text and its nodes. Holding one proves that the text is valid syntax.
#[derive(Debug, Clone, Copy)]
pub struct Syntax<'a> {
    pub(crate) text: &'a str,
    /// Cells, because the checker annotates nodes while it reads others.
    pub(crate) nodes: &'a [Cell<Node>],
    pub(crate) root: NodeId,
}

/// The children of a node, in order.
#[derive(Debug, Clone)]
pub struct Children<'a> {
    nodes: &'a [Cell<Node>],
    next: u32,
    end: u32,
}

impl Iterator for Children<'_> {
    type Item = NodeId;

    fn next(&mut self) -> Option<NodeId> {
        let child = Some(NodeId(self.next)).filter(|child| child.0 < self.end)?;
        self.next += self.nodes[child.index()].get().size();
        Some(child)
    }
}

impl<'a> Syntax<'a> {
    /// The `File` node.
    pub fn root(&self) -> NodeId {
        self.root
    }

    /// The text that spans index.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The node at `id`.
    pub fn node(&self, id: NodeId) -> Node {
        self.nodes[id.index()].get()
    }

    /// The kind of the node at `id`.
    pub fn kind(&self, id: NodeId) -> Kind {
        self.node(id).kind()
    }

    /// The span of the node at `id`.
    pub fn span(&self, id: NodeId) -> Span {
        self.node(id).span()
    }

    /// The text of `span`.
    pub fn slice(&self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    /// The first node past the subtree of `id`: its next sibling, if it has one.
    pub fn after(&self, id: NodeId) -> NodeId {
        NodeId(id.0 + self.node(id).size())
    }

    /// The children of `id`.
    pub fn children(&self, id: NodeId) -> Children<'a> {
        Children { nodes: self.nodes, next: id.0 + 1, end: self.after(id).0 }
    }

    /// The children of `id` that are of one kind.
    pub fn children_of(
        &self,
        id: NodeId,
        kind: Kind,
    ) -> impl Iterator<Item = NodeId> + Clone + use<'a> {
        let nodes = self.nodes;
        self.children(id).filter(move |child| nodes[child.index()].get().kind() == kind)
    }

    /// The children of `id` that are expressions, such as the arguments of a call.
    pub fn operands(&self, id: NodeId) -> impl Iterator<Item = NodeId> + Clone + use<'a> {
        let nodes = self.nodes;
        self.children(id).filter(move |child| nodes[child.index()].get().kind().is_expression())
    }

    /// The children of `id` that are types: type arguments, an annotation or a result type.
    pub fn types(&self, id: NodeId) -> impl Iterator<Item = NodeId> + Clone + use<'a> {
        let nodes = self.nodes;
        self.children(id).filter(move |child| nodes[child.index()].get().kind().is_type())
    }

    /// The last child of `id`, or `id` itself if it has none.
    pub fn last_child(&self, id: NodeId) -> NodeId {
        self.children(id).last().unwrap_or(id)
    }

    /// `id` and all below it, in pre-order.
    pub fn subtree(&self, id: NodeId) -> impl DoubleEndedIterator<Item = NodeId> + Clone + use<> {
        (id.0..self.after(id).0).map(NodeId)
    }

    /// The name that a node declares or mentions.
    pub fn name(&self, id: NodeId) -> &'a str {
        self.slice(self.name_span(id))
    }

    /// Where [`Self::name`] stands in the text.
    pub fn name_span(&self, id: NodeId) -> Span {
        let node = self.node(id);
        let Span { start, end } = node.span();
        let id_tokens = || if self.text.as_bytes()[start as usize] == b'@' { 5 } else { 0 };
        match node.kind() {
            Kind::FieldRead => {
                let name = self.text.as_bytes()[..end as usize].iter().rev();
                let len = name.take_while(|&&byte| super::lexer::is_word(byte)).count();
                Span { start: end - len as u32, end }
            }
            Kind::UseFunction | Kind::UseType => self.token(self.span(id.first_child()).end, 1),
            Kind::Function | Kind::Record | Kind::Variant => self.token(start, id_tokens() + 1),
            Kind::Field | Kind::Case => self.token(start, id_tokens()),
            Kind::Let => self.token(start, 1 + usize::from(node.is_mutable())),
            _ => {
                let name = self.text.as_bytes()[start as usize..].iter();
                let len = name.take_while(|&&byte| super::lexer::is_word(byte)).count();
                Span { start, end: start + len as u32 }
            }
        }
    }

    /// Where the case of a `NewCase` or `CasePattern` is named.
    pub fn case_name(&self, id: NodeId) -> Span {
        match self.kind(id) {
            Kind::NewCase => self.token(self.span(id.first_child()).end, 1),
            _ => self.token(self.span(id).start, 2),
        }
    }

    /// The string literal in the `@id(..)` of a declaration or an import, quotes included.
    pub fn id_literal(&self, id: NodeId) -> Option<Span> {
        let start = self.span(id).start;
        match self.kind(id) {
            Kind::UseFunction | Kind::UseType => Some(self.token(start, 5)),
            _ => (self.text.as_bytes()[start as usize] == b'@').then(|| self.token(start, 3)),
        }
    }

    /// The segments of a `Path`, or of the name of a `Type`.
    pub fn segments(&self, id: NodeId) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        let (text, span) = (self.text, self.span(id));
        Lexer::at(&text[..span.end as usize], span.start)
            .take_while(|token| matches!(token.kind, Tok::Ident | Tok::Dot))
            .filter(|token| token.kind == Tok::Ident)
            .map(move |token| &text[token.span.range()])
    }

    /// The value of a `Literal` or `LiteralPattern`: an integer extended to 64 bits, the bits of a
    /// float at its own width, a code point, or 0 or 1.
    pub fn bits(&self, id: NodeId) -> u64 {
        let node = self.node(id);
        let text = self.slice(node.span());
        if text.starts_with('-') {
            let digits = self.slice(self.token(node.span().start, 1));
            literal::bits(node.scalar(), digits).unwrap_or(0).wrapping_neg()
        } else {
            literal::bits(node.scalar(), text).unwrap_or(0)
        }
    }

    /// The characters of the string literal at `span`.
    pub fn string(&self, span: Span) -> impl Iterator<Item = char> + Clone + use<'a> {
        Unescape::of_literal(self.slice(span))
    }

    /// The elements of an `Array` or `RepeatArray`.
    pub fn array(&self, id: NodeId) -> impl Iterator<Item = u8> + use<'a> {
        let node = self.node(id);
        let copies = if node.kind() == Kind::RepeatArray { node.array_len() } else { 1 };
        self.written_elements(id).flat_map(move |byte| core::iter::repeat_n(byte, copies as usize))
    }

    pub(super) fn written_elements(&self, id: NodeId) -> impl Iterator<Item = u8> + use<'a> {
        let (text, span) = (self.text, self.span(id));
        Lexer::at(&text[..span.end as usize], span.start)
            .filter(|token| token.kind == Tok::Number(Scalar::U8))
            .map(move |token| {
                literal::bits(Scalar::U8, &text[token.span.range()]).unwrap_or(0) as u8
            })
    }

    /// Records what the checker found out about a node.
    pub(crate) fn annotate(&self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let mut node = self.node(id);
        change(&mut node);
        self.nodes[id.index()].set(node);
    }

    /// Whether `id` is `ancestor` or lies below it.
    pub fn contains(&self, ancestor: NodeId, id: NodeId) -> bool {
        ancestor <= id && id < self.after(ancestor)
    }

    /// The `Block` of a `Function`.
    pub fn body(&self, function: NodeId) -> NodeId {
        self.children_of(function, Kind::Block).next().unwrap_or(function)
    }

    /// The token that follows `skip` others from `offset` on.
    fn token(&self, offset: u32, skip: usize) -> Span {
        Lexer::at(self.text, offset).nth(skip).map_or(Span::default(), |token| token.span)
    }
}
