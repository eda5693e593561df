//! A second implementation of the language, for the tests alone: a boxed tree, a generator of
//! well-typed programs, a printer that parenthesises everything, and a naive evaluator. It shares
//! no code with the core.

pub(crate) mod evaluate;
pub(crate) mod generate;
mod print;

use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Type {
    /// A scalar, `string`, `Bytes`, `Slice<u8>` or `[u8; 3]`.
    Plain(&'static str),
    /// A record or variant of [`TYPES`], or `Option` or `Result`.
    Named(&'static str, Vec<Type>),
}

/// The types that every generated program declares.
pub(crate) const TYPES: &str = "
    record P { a: i64, b: u8, }
    record Q { p: P, f: bool, o: Option<i64>, }
    record G<T> { t: T, n: i64, }
    variant V { A, B { x: i64, p: P, }, C { c: char, }, }";

pub(crate) type Fields<T> = Vec<(&'static str, T)>;

impl Type {
    /// Each case with its fields. A record has one case, without a name.
    pub(crate) fn cases(&self) -> Vec<(&'static str, Fields<Type>)> {
        use Type::{Named, Plain};
        let Named(name, arguments) = self else { return Vec::new() };
        let (p, argument) = (Named("P", vec![]), |n: usize| arguments[n].clone());
        match *name {
            "P" => vec![("", vec![("a", Plain("i64")), ("b", Plain("u8"))])],
            "Q" => vec![(
                "",
                vec![("p", p), ("f", Plain("bool")), ("o", Named("Option", vec![Plain("i64")]))],
            )],
            "G" => vec![("", vec![("t", argument(0)), ("n", Plain("i64"))])],
            "V" => vec![
                ("A", vec![]),
                ("B", vec![("x", Plain("i64")), ("p", p)]),
                ("C", vec![("c", Plain("char"))]),
            ],
            "Option" => vec![("None", vec![]), ("Some", vec![("value", argument(0))])],
            _ => vec![("Ok", vec![("value", argument(0))]), ("Err", vec![("error", argument(1))])],
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value {
    Int(i128, &'static str),
    /// An `f32` is kept as the `f64` of the same value.
    Float(f64, &'static str),
    Char(char),
    Bool(bool),
    Text(String),
    Bytes(Vec<u8>),
    Aggregate(&'static str, BTreeMap<&'static str, Value>),
}

#[derive(Debug, Clone)]
pub(crate) enum Expr {
    Literal(Value),
    Var(String),
    Prefix(&'static str, Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
    Call(String, Vec<Type>, Vec<Expr>),
    Builtin(&'static str, Vec<Expr>),
    New(Type, &'static str, Fields<Expr>),
    With(Box<Expr>, Fields<Expr>),
    Field(Box<Expr>, &'static str),
    Try(Box<Expr>),
    /// Both branches are blocks.
    If(Box<[Expr; 3]>),
    Match(Box<Expr>, Vec<Arm>),
    Block(Vec<Statement>, Box<Expr>),
}

#[derive(Debug, Clone)]
pub(crate) struct Arm {
    pub(crate) pattern: Pattern,
    pub(crate) guard: Option<Expr>,
    pub(crate) value: Expr,
}

#[derive(Debug, Clone)]
pub(crate) enum Pattern {
    Any,
    Bind(String),
    OneOf(Vec<Value>),
    /// The type's name, the case's, and a pattern for each field.
    Aggregate(&'static str, &'static str, Fields<Pattern>),
}

#[derive(Debug, Clone)]
pub(crate) enum Statement {
    Let { name: String, mutable: bool, value: Expr },
    Assign(String, Option<&'static str>, Expr),
    While(Expr, Expr),
}

#[derive(Debug, Clone)]
pub(crate) struct Function {
    /// Also its stable id. `pick` has the type parameter `T`.
    pub(crate) name: String,
    pub(crate) parameters: Vec<(String, Type)>,
    pub(crate) result: Type,
    pub(crate) requires: Vec<Expr>,
    pub(crate) ensures: Vec<Expr>,
    pub(crate) body: Expr,
}

/// The test module of a project.
#[derive(Debug, Clone)]
pub(crate) struct Module(pub(crate) Vec<Function>);
