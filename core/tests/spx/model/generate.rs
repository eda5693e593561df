//! Makes random well-typed modules. Most numbers are small, so that most runs go far.

use fastrand::Rng;

use super::evaluate::range_of;
use super::{Arm, Expr, Fields, Function, Module, Pattern, Statement, Type, Value};

const I64: Type = Type::Plain("i64");
const U8: Type = Type::Plain("u8");
const USIZE: Type = Type::Plain("usize");
const BOOL: Type = Type::Plain("bool");
const STRING: Type = Type::Plain("string");
const BYTES: Type = Type::Plain("Bytes");
const SLICE: Type = Type::Plain("Slice<u8>");
const ARRAY: Type = Type::Plain("[u8; 3]");
const SCALARS: [&str; 12] =
    ["i64", "i64", "i64", "i64", "bool", "bool", "usize", "i32", "u8", "f64", "f32", "char"];

/// Helper functions, then `main` and two named cases.
pub(crate) fn module(seed: u64) -> Module {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        functions: vec![pick(), spin()],
        scope: Vec::new(),
        names: 0,
        result: None,
        assigns: true,
        in_loop: false,
        careful: seed % 3 != 1,
    };
    for index in 0..3 {
        let parameters =
            (0..generator.rng.usize(..4)).map(|_| generator.parameter_type()).collect();
        let result = generator.any_type();
        generator.function(format!("f{index}"), parameters, result);
    }
    for name in ["main", "test_a", "test_b"] {
        generator.function(name.into(), Vec::new(), I64);
    }
    Module(generator.functions)
}

fn var(name: &str) -> Expr {
    Expr::Var(name.into())
}

fn int(value: i128, ty: &'static str) -> Expr {
    Expr::Literal(Value::Int(value, ty))
}

fn binary(operator: &'static str, left: Expr, right: Expr) -> Expr {
    Expr::Binary(operator, Box::new([left, right]))
}

fn braced(value: Expr) -> Expr {
    Expr::Block(Vec::new(), Box::new(value))
}

fn pick() -> Function {
    let t = Type::Plain("T");
    let parameters = vec![("c".into(), BOOL), ("a".into(), t.clone()), ("b".into(), t.clone())];
    let body = braced(Expr::If(Box::new([var("c"), braced(var("a")), braced(var("b"))])));
    Function { name: "pick".into(), parameters, result: t, requires: vec![], ensures: vec![], body }
}

/// Takes a number of steps that depends on its argument, which makes any value observable.
fn spin() -> Function {
    let next = Statement::Assign("i".into(), None, binary("+", var("i"), int(1, "i64")));
    let statements = vec![
        Statement::Let {
            name: "i".into(),
            mutable: true,
            value: binary("%", var("n"), int(7, "i64")),
        },
        Statement::While(
            binary("<", var("i"), int(7, "i64")),
            Expr::Block(vec![next], Box::new(var("i"))),
        ),
    ];
    let body = Expr::Block(statements, Box::new(var("n")));
    Function {
        name: "spin".into(),
        parameters: vec![("n".into(), I64)],
        result: I64,
        body,
        ..pick()
    }
}

fn is_scalar(ty: &Type) -> bool {
    matches!(ty, Type::Plain(name) if SCALARS.contains(name))
}

#[derive(Clone)]
struct Local {
    name: String,
    ty: Type,
    mutable: bool,
}

struct Generator {
    rng: Rng,
    functions: Vec<Function>,
    scope: Vec<Local>,
    names: usize,
    /// The function's result type, where `?` is allowed.
    result: Option<Type>,
    /// Whether assignments are allowed: not in contracts, nor while a view is waiting to be used.
    assigns: bool,
    in_loop: bool,
    /// Whether to avoid what would often fail and so hide the rest of a run.
    careful: bool,
}

/// Types, names and functions.
impl Generator {
    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn dares(&mut self, one_in: u32) -> bool {
        !self.careful && self.one_in(one_in)
    }

    fn choose<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn scalar_type(&mut self) -> Type {
        Type::Plain(self.choose(&SCALARS))
    }

    fn aggregate_type(&mut self) -> Type {
        let p = Type::Named("P", vec![]);
        let argument = if self.one_in(2) { p.clone() } else { self.choose(&[I64, U8, BOOL]) };
        match self.rng.u32(..6) {
            0 => p,
            1 => Type::Named("Q", vec![]),
            2 => Type::Named("V", vec![]),
            3 => Type::Named("G", vec![argument]),
            4 => Type::Named("Option", vec![argument]),
            _ => Type::Named("Result", vec![argument, p]),
        }
    }

    fn any_type(&mut self) -> Type {
        match self.rng.u32(..10) {
            0..3 if !self.in_loop => self.aggregate_type(),
            3 if !self.in_loop => STRING,
            _ => self.scalar_type(),
        }
    }

    fn parameter_type(&mut self) -> Type {
        if self.one_in(8) { SLICE } else { self.any_type() }
    }

    fn declare(&mut self, ty: Type, mutable: bool) -> String {
        self.names += 1;
        self.scope.push(Local { name: format!("v{}", self.names), ty, mutable });
        format!("v{}", self.names)
    }

    fn local(&mut self, wanted: impl Fn(&Local) -> bool) -> Option<Local> {
        self.rng
            .choice(self.scope.iter().filter(|local| wanted(local)).cloned().collect::<Vec<_>>())
    }

    fn scoped<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let (len, assigns, in_loop) = (self.scope.len(), self.assigns, self.in_loop);
        let made = make(self);
        self.scope.truncate(len);
        (self.assigns, self.in_loop) = (assigns, in_loop);
        made
    }

    fn function(&mut self, name: String, types: Vec<Type>, result: Type) {
        self.scope.clear();
        let parameters =
            types.into_iter().map(|ty| (self.declare(ty.clone(), false), ty)).collect();
        let mut function = Function { name, parameters, result: result.clone(), ..pick() };
        // Now and then a function can call itself.
        let recursive = self.dares(4);
        self.functions.extend(recursive.then(|| function.clone()));
        self.result = Some(result.clone());
        let depth = self.choose(&[2, 3, 3, 3, 4]);
        // An array at the top gives every view something to look at.
        let array = self.binding(ARRAY, 0);
        let Expr::Block(mut statements, value) = self.block(&result, depth) else { unreachable!() };
        statements.insert(0, array);
        function.body = Expr::Block(statements, value);
        self.functions.truncate(self.functions.len() - usize::from(recursive));
        self.scope.pop();
        self.result = None;
        function.requires = self.clauses();
        self.scope.push(Local { name: "result".into(), ty: result, mutable: false });
        function.ensures = self.clauses();
        self.functions.push(function);
    }

    fn clauses(&mut self) -> Vec<Expr> {
        self.scoped(|this| {
            this.assigns = false;
            let count = this.choose(&[0, 0, 0, 1, 2]);
            let mut clause = || {
                binary("||", this.expression(&BOOL, 2), Expr::Literal(Value::Bool(!this.dares(6))))
            };
            (0..count).map(|_| clause()).collect()
        })
    }
}

/// Statements.
impl Generator {
    fn block(&mut self, ty: &Type, depth: u32) -> Expr {
        self.scoped(|this| {
            let statements = (0..this.rng.u32(depth / 2..=depth))
                .flat_map(|_| this.statement(depth - 1))
                .collect();
            Expr::Block(statements, Box::new(this.expression(ty, depth.saturating_sub(1))))
        })
    }

    fn binding(&mut self, ty: Type, depth: u32) -> Statement {
        let value = self.expression(&ty, depth);
        let mutable = !self.one_in(3);
        Statement::Let { name: self.declare(ty, mutable), mutable, value }
    }

    fn statement(&mut self, depth: u32) -> Vec<Statement> {
        let made = match self.rng.u32(..8) {
            5 | 6 if !self.in_loop => self.call_of_helper(depth),
            0 if self.assigns => return self.counted_loop(depth),
            1..4 if self.assigns => self.assignment(depth),
            4 if !self.in_loop => Some(self.binding(BYTES, depth)),
            _ => None,
        };
        let ty = self.any_type();
        let made = made.unwrap_or_else(|| self.binding(ty, depth));
        let (Statement::Let { name, .. } | Statement::Assign(name, ..)) = &made else {
            unreachable!()
        };
        let local = self.local(|local| local.name == *name).unwrap();
        vec![made, self.observer(local)]
    }

    fn call_of_helper(&mut self, depth: u32) -> Option<Statement> {
        let ty = self.rng.choice(&self.functions[2..])?.result.clone();
        let value = self.call(&ty, depth)?;
        Some(Statement::Let { name: self.declare(ty, false), mutable: false, value })
    }

    fn observer(&mut self, local: Local) -> Statement {
        let digest = self.scoped(|this| this.digest(&local.name, &local.ty));
        Statement::Let {
            name: self.declare(I64, false),
            mutable: false,
            value: Expr::Call("spin".into(), vec![], vec![digest]),
        }
    }

    /// A small `i64` that depends on all of a local.
    fn digest(&mut self, name: &str, ty: &Type) -> Expr {
        let rank = |conditions: Vec<Expr>| {
            let bit =
                |test| Expr::If(Box::new([test, braced(int(1, "i64")), braced(int(0, "i64"))]));
            conditions.into_iter().map(bit).fold(int(0, "i64"), |sum, bit| binary("+", sum, bit))
        };
        match *ty {
            Type::Plain("i64") => binary("%", var(name), int(1009, "i64")),
            Type::Plain("bool") => rank(vec![var(name)]),
            Type::Plain("string") => Expr::Builtin("string_len", vec![var(name)]),
            Type::Plain(integer @ ("i32" | "u8" | "usize")) => {
                let rounded =
                    |to| binary("*", binary("/", var(name), int(to, integer)), int(to, integer));
                rank([2, 3].map(|to| binary("==", rounded(to), var(name))).into())
            }
            Type::Plain("Bytes") => {
                let view = Expr::Builtin("bytes_as_slice", vec![var(name)]);
                let byte = Expr::Builtin("byte_get", vec![view, int(self.rng.i128(0..3), "usize")]);
                self.digest_of_cases(byte, &Type::Named("Option", vec![U8]))
            }
            Type::Plain(other) => rank(
                (0..2)
                    .map(|_| binary("<", var(name), Expr::Literal(self.literal(other))))
                    .collect(),
            ),
            Type::Named(..) => self.digest_of_cases(var(name), ty),
        }
    }

    fn digest_of_cases(&mut self, scrutinee: Expr, ty: &Type) -> Expr {
        let Type::Named(name, _) = *ty else { unreachable!() };
        let arm = |((case, fields), tag): ((_, Fields<Type>), _)| {
            let (mut patterns, mut value) = (Vec::new(), int(tag, "i64"));
            for (field, ty) in fields {
                let bound = self.declare(ty.clone(), false);
                value = binary("+", binary("*", value, int(3, "i64")), self.digest(&bound, &ty));
                patterns.push((field, Pattern::Bind(bound)));
            }
            Arm { pattern: Pattern::Aggregate(name, case, patterns), guard: None, value }
        };
        Expr::Match(Box::new(scrutinee), ty.cases().into_iter().zip(0..).map(arm).collect())
    }

    fn assignment(&mut self, depth: u32) -> Option<Statement> {
        let Local { name, ty, .. } = self.local(|local| local.mutable)?;
        if ty == BYTES {
            let index = self.index(depth);
            let value =
                Expr::Builtin("bytes_set", vec![var(&name), index, self.frozen(&U8, depth)]);
            Some(Statement::Assign(name, None, value))
        } else if is_scalar(&ty) {
            Some(Statement::Assign(name, None, self.expression(&ty, depth)))
        } else {
            let (_, fields) =
                ty.cases().pop().filter(|(case, _)| case.is_empty() && !self.in_loop)?;
            let (field, ty) = Some(self.choose(&fields)).filter(|(_, ty)| is_scalar(ty))?;
            Some(Statement::Assign(name, Some(field), self.expression(&ty, depth)))
        }
    }

    fn counted_loop(&mut self, depth: u32) -> Vec<Statement> {
        let ty = self.choose(&["i64", "usize"]);
        let name = self.declare(Type::Plain(ty), false);
        let counter = Statement::Let { name: name.clone(), mutable: true, value: int(0, ty) };
        let limit = self.declare(Type::Plain(ty), false);
        let passes = Statement::Let {
            name: limit.clone(),
            mutable: false,
            value: int(self.rng.i128(0..6), ty),
        };
        self.scoped(|this| {
            this.in_loop = true;
            let bound = if this.one_in(2) { var(&limit) } else { int(this.rng.i128(0..6), ty) };
            let mut condition = binary("<", var(&name), bound);
            if this.one_in(3) {
                condition = binary("&&", condition, this.expression(&BOOL, depth));
            }
            let tail = this.scalar_type();
            let Expr::Block(mut statements, value) = this.block(&tail, depth + 1) else {
                unreachable!()
            };
            statements.push(Statement::Assign(
                name.clone(),
                None,
                binary("+", var(&name), int(1, ty)),
            ));
            vec![counter, passes, Statement::While(condition, Expr::Block(statements, value))]
        })
    }
}

/// Expressions.
impl Generator {
    fn expression(&mut self, ty: &Type, depth: u32) -> Expr {
        if *ty == SLICE {
            return self.view(depth).expect("callers of a function that takes a view have one");
        }
        let tries = if depth == 0 || *ty == BYTES { 0 } else { 3 };
        (0..tries)
            .find_map(|_| self.compound(ty, depth - 1))
            .unwrap_or_else(|| self.leaf(ty, depth))
    }

    /// An expression that assigns to nothing.
    fn frozen(&mut self, ty: &Type, depth: u32) -> Expr {
        self.scoped(|this| {
            this.assigns = false;
            this.expression(ty, depth)
        })
    }

    fn index(&mut self, depth: u32) -> Expr {
        if self.dares(6) { self.frozen(&USIZE, depth) } else { int(self.rng.i128(0..3), "usize") }
    }

    fn leaf(&mut self, ty: &Type, depth: u32) -> Expr {
        // Strings and buffers would move, so their variables are only ever lent.
        let copies = *ty != STRING && *ty != BYTES;
        if let Some(local) =
            self.local(|local| local.ty == *ty).filter(|_| copies && !self.one_in(4))
        {
            return var(&local.name);
        }
        match ty {
            Type::Named(..) => {
                let (case, fields) = self.choose(&ty.cases());
                Expr::New(ty.clone(), case, self.inits(fields, depth.saturating_sub(1)))
            }
            Type::Plain("Bytes") => match self.view(0).filter(|_| self.one_in(2)) {
                Some(view) => Expr::Builtin("bytes_copy", vec![view]),
                None => Expr::Builtin("bytes_zeroed", vec![int(3, "usize")]),
            },
            Type::Plain(name) => Expr::Literal(self.literal(name)),
        }
    }

    fn literal(&mut self, ty: &'static str) -> Value {
        match ty {
            "bool" => Value::Bool(self.rng.bool()),
            "char" => Value::Char(self.choose(&['a', 'é', '\0', '\'', '"', '\u{10ffff}'])),
            "f64" | "f32" => {
                Value::Float(self.choose(&[0.0, 1.0, 0.1f32, 2.5, 3e38, 1e-40]).into(), ty)
            }
            "string" => Value::Text(self.choose(&["", "a", "1", "é\"\\", "a1\r\n\0//"]).into()),
            "[u8; 3]" => Value::Bytes((0..3).map(|_| self.rng.u8(..20)).collect()),
            _ if self.dares(20) => {
                let (low, high) = range_of(ty).into_inner();
                Value::Int(self.choose(&[low, high, high / 2 + 1, high.min(1 << 31), 0]), ty)
            }
            _ => Value::Int(self.rng.i128(1..10), ty),
        }
    }

    fn inits(&mut self, mut fields: Fields<Type>, depth: u32) -> Fields<Expr> {
        self.rng.shuffle(&mut fields);
        fields.into_iter().map(|(name, ty)| (name, self.expression(&ty, depth))).collect()
    }

    fn compound(&mut self, ty: &Type, depth: u32) -> Option<Expr> {
        match self.rng.u32(..16) {
            0 => Some(self.block(ty, depth + 1)),
            1 | 2 => Some(Expr::If(Box::new([
                self.expression(&BOOL, depth),
                self.block(ty, depth),
                self.block(ty, depth),
            ]))),
            3 | 4 => self.call(ty, depth),
            5 | 6 if is_scalar(ty) => self.matching(ty, depth),
            7 | 8 if !self.in_loop => self.projection(ty, depth),
            9 => self.builtin(ty, depth),
            _ => self.operation(ty, depth),
        }
    }

    fn operation(&mut self, ty: &Type, depth: u32) -> Option<Expr> {
        let (operators, operand): (&[_], _) = match ty {
            Type::Plain("bool") if self.one_in(2) => (&["&&", "||", "!"], BOOL),
            Type::Plain("bool") => match self.any_type() {
                Type::Named(..) => return None,
                ty @ Type::Plain("bool" | "string") => (&["==", "!="], ty),
                ty => (&["==", "!=", "<", "<=", ">", ">="], ty),
            },
            Type::Plain("i64") => (&["+", "+", "+", "-", "-", "*", "*", "/", "%", "negate"], I64),
            Type::Plain("usize") => (&["+", "+", "+", "+", "*", "*", "/", "%", "-"], USIZE),
            Type::Plain("u8") => (&["+", "+", "+", "+", "+", "*", "/", "-"], U8),
            Type::Plain("i32" | "f64" | "f32") => (&["+", "-", "*", "/", "negate"], ty.clone()),
            _ => {
                let (_, mut fields) = ty.cases().pop().filter(|(case, _)| case.is_empty())?;
                fields.retain(|_| self.rng.bool());
                return Some(Expr::With(
                    Box::new(self.expression(ty, depth)),
                    self.inits(fields, depth),
                ));
            }
        };
        let left = self.expression(&operand, depth);
        Some(match self.choose(operators) {
            "!" => Expr::Prefix("!", Box::new(left)),
            "negate" => Expr::Prefix("-", Box::new(left)),
            "-" | "*" if self.careful && [U8, USIZE].contains(&operand) => left,
            operator @ ("/" | "%") if self.careful => {
                let Type::Plain(scalar) = operand else { unreachable!() };
                binary(operator, left, Expr::Literal(self.literal(scalar)))
            }
            operator => binary(operator, left, self.expression(&operand, depth)),
        })
    }

    fn call(&mut self, ty: &Type, depth: u32) -> Option<Expr> {
        if *ty != STRING && self.one_in(4) {
            let arguments = [&BOOL, ty, ty].map(|ty| self.expression(ty, depth));
            let written = if self.one_in(2) { vec![ty.clone()] } else { vec![] };
            return Some(Expr::Call("pick".into(), written, arguments.into()));
        }
        let has_view = self.view(0).is_some();
        let allowed = |(_, ty): &(String, Type)| {
            if *ty == SLICE { has_view } else { is_scalar(ty) || !self.in_loop }
        };
        let callable =
            self.functions.iter().filter(|f| f.result == *ty && f.parameters.iter().all(allowed));
        let (name, parameters) = self
            .rng
            .choice(callable.map(|f| (f.name.clone(), f.parameters.clone())).collect::<Vec<_>>())?;
        self.scoped(|this| {
            this.assigns &= parameters.iter().all(|(_, ty)| *ty != SLICE);
            Some(Expr::Call(
                name,
                vec![],
                parameters.iter().map(|(_, ty)| this.expression(ty, depth)).collect(),
            ))
        })
    }

    /// A field of a record, or `?`.
    fn projection(&mut self, ty: &Type, depth: u32) -> Option<Expr> {
        if let Some(Type::Named(family @ ("Option" | "Result"), mut arguments)) =
            self.result.clone()
            && *ty != STRING
            && self.one_in(2)
        {
            arguments[0] = ty.clone();
            return Some(Expr::Try(Box::new(
                self.expression(&Type::Named(family, arguments), depth),
            )));
        }
        let record = self.choose(&[
            Type::Named("P", vec![]),
            Type::Named("Q", vec![]),
            Type::Named("G", vec![ty.clone()]),
        ]);
        let (name, _) =
            record.cases().pop()?.1.into_iter().find(|(_, field)| field == ty && *ty != STRING)?;
        Some(Expr::Field(Box::new(self.expression(&record, depth)), name))
    }

    fn view(&mut self, depth: u32) -> Option<Expr> {
        let Local { name, ty, .. } =
            self.local(|local| [SLICE, BYTES, ARRAY].contains(&local.ty))?;
        let whole = match ty {
            Type::Plain("Slice<u8>") => var(&name),
            _ => Expr::Builtin(
                if ty == BYTES { "bytes_as_slice" } else { "array_as_slice" },
                vec![var(&name)],
            ),
        };
        if depth == 0 || !self.one_in(4) {
            return Some(whole);
        }
        let end = binary("+", self.index(depth - 1), int(1, "usize"));
        Some(Expr::Builtin(
            "byte_range",
            vec![
                whole,
                int(self.choose(if self.careful { &[0] } else { &[0, 1, 2] }), "usize"),
                end,
            ],
        ))
    }

    fn builtin(&mut self, ty: &Type, depth: u32) -> Option<Expr> {
        let (name, parameters): (_, &[_]) = match ty {
            Type::Plain("usize") => {
                return Some(Expr::Builtin("byte_len", vec![self.view(depth)?]));
            }
            _ if self.in_loop => return None,
            Type::Plain("i64") => {
                (self.choose(&["string_len", "string_len_chars", "str_len_bytes"]), &[STRING])
            }
            Type::Plain("bool") if self.one_in(4) => {
                (self.choose(&["string_is_empty", "str_is_empty"]), &[STRING])
            }
            Type::Plain("bool") => (
                self.choose(&[
                    "string_starts_with",
                    "string_contains",
                    "str_starts_with",
                    "str_contains",
                ]),
                &[STRING, STRING],
            ),
            Type::Plain("string") => self.choose::<(_, &[_])>(&[
                ("string_concat", &[STRING, STRING]),
                ("string_concat", &[STRING, STRING]),
                ("string_from_char", &[Type::Plain("char")]),
                ("string_from_i64", &[I64]),
                ("string_from_usize", &[USIZE]),
            ]),
            _ => return None,
        };
        let arguments = parameters.iter().map(|parameter| {
            let lent = self.local(|local| local.ty == STRING).map(|local| var(&local.name));
            match lent {
                _ if name.starts_with("str_") => Some(Expr::Builtin("string_as_str", vec![lent?])),
                Some(lent) if *ty != STRING => Some(lent),
                _ => Some(self.expression(parameter, depth)),
            }
        });
        Some(Expr::Builtin(name, arguments.collect::<Option<_>>()?))
    }
}

/// `match`.
impl Generator {
    fn matching(&mut self, ty: &Type, depth: u32) -> Option<Expr> {
        let (scrutinee, matched) = if self.in_loop || self.one_in(4) {
            (
                Expr::Builtin("byte_get", vec![self.view(depth)?, self.index(depth)]),
                Type::Named("Option", vec![U8]),
            )
        } else {
            let scalar = Type::Plain(self.choose(&["i64", "usize", "i32", "u8", "char", "bool"]));
            let matched = if self.one_in(2) { self.aggregate_type() } else { scalar };
            (self.expression(&matched, depth), matched)
        };
        let arms = match matched {
            Type::Plain(scalar) => self.scalar_arms(scalar, ty, depth),
            Type::Named(name, _) => {
                let mut cases = matched.cases();
                self.rng.shuffle(&mut cases);
                let wildcard_at = self.rng.usize(1..=2 * cases.len());
                let arm = |(index, (case, fields))| {
                    self.scoped(|this| {
                        let pattern = if index == wildcard_at {
                            Pattern::Any
                        } else {
                            this.aggregate_pattern(name, case, fields)
                        };
                        Arm { pattern, guard: None, value: this.expression(ty, depth) }
                    })
                };
                cases.into_iter().enumerate().take(wildcard_at + 1).map(arm).collect()
            }
        };
        Some(Expr::Match(Box::new(scrutinee), arms))
    }

    fn scalar_arms(&mut self, scalar: &'static str, ty: &Type, depth: u32) -> Vec<Arm> {
        let count = self.rng.usize(1..5);
        let arm = |number| {
            self.scoped(|this| {
                let pattern = match this.rng.u32(..if number == count { 2 } else { 6 }) {
                    0 => Pattern::Any,
                    1 => Pattern::Bind(this.declare(Type::Plain(scalar), false)),
                    _ => Pattern::OneOf(
                        (0..this.rng.u32(1..4)).map(|_| this.literal(scalar)).collect(),
                    ),
                };
                let guard =
                    (number < count && this.one_in(2)).then(|| this.expression(&BOOL, depth));
                Arm { pattern, guard, value: this.expression(ty, depth) }
            })
        };
        (1..=count).map(arm).collect()
    }

    fn aggregate_pattern(
        &mut self,
        name: &'static str,
        case: &'static str,
        mut fields: Fields<Type>,
    ) -> Pattern {
        self.rng.shuffle(&mut fields);
        let patterns = fields.into_iter().map(|(field, ty)| match ty {
            Type::Named("P", _) if case.is_empty() && self.one_in(2) => {
                (field, self.aggregate_pattern("P", "", ty.cases().remove(0).1))
            }
            _ if self.one_in(6) => (field, Pattern::Any),
            _ => (field, Pattern::Bind(self.declare(ty, false))),
        });
        Pattern::Aggregate(name, case, patterns.collect())
    }
}
