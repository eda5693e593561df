//! Makes random well-typed modules. Most numbers are small, so that most runs go far.

mod expressions;

use fastrand::Rng;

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
    module_with_depths(seed, &[2, 3, 3, 3, 4])
}

/// The same with shorter functions.
pub(crate) fn small_module(seed: u64) -> Module {
    module_with_depths(seed, &[2, 2, 3])
}

fn module_with_depths(seed: u64, depths: &'static [u32]) -> Module {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        functions: vec![pick(), spin()],
        scope: Vec::new(),
        names: 0,
        result: None,
        assigns: true,
        in_loop: false,
        depths,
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
    /// How deep a function's body may nest; each function draws one.
    depths: &'static [u32],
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
        let depth = self.choose(self.depths);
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
