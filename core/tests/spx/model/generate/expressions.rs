//! Makes an expression of a given type.

use super::{ARRAY, BOOL, BYTES, Generator, I64, Local, SLICE, STRING, U8, USIZE};
use super::{binary, int, is_scalar, var};
use crate::model::evaluate::range_of;
use crate::model::{Arm, Expr, Fields, Pattern, Type, Value};

/// Expressions.
impl Generator {
    pub(super) fn expression(&mut self, ty: &Type, depth: u32) -> Expr {
        if *ty == SLICE {
            return self.view(depth).expect("callers of a function that takes a view have one");
        }
        let tries = if depth == 0 || *ty == BYTES { 0 } else { 3 };
        (0..tries)
            .find_map(|_| self.compound(ty, depth - 1))
            .unwrap_or_else(|| self.leaf(ty, depth))
    }

    /// An expression that assigns to nothing.
    pub(super) fn frozen(&mut self, ty: &Type, depth: u32) -> Expr {
        self.scoped(|this| {
            this.assigns = false;
            this.expression(ty, depth)
        })
    }

    pub(super) fn index(&mut self, depth: u32) -> Expr {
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

    pub(super) fn literal(&mut self, ty: &'static str) -> Value {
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

    pub(super) fn call(&mut self, ty: &Type, depth: u32) -> Option<Expr> {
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
