//! Walks the model's tree and charges one step at a time, straight from the language's rules.

use std::collections::HashMap;

use super::{Arm, Expr, Fields, Module, Pattern, Statement, Value};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum End {
    Returned(i64),
    /// A domain, such as `arithmetic`, and a code.
    Failed(String, u8),
    FuelExhausted,
    CallDepthExceeded,
}

enum Exit {
    Run(End),
    /// `?` leaves the function with this result.
    Function(Value),
}

type Evaluated<T = Value> = Result<T, Exit>;

/// Generated names are unique within a function, so one map serves all its scopes.
type Locals = HashMap<String, Value>;

fn fail<T>(domain: &str, code: u8) -> Evaluated<T> {
    Err(Exit::Run(End::Failed(format!("semaprax.{domain}.v1"), code)))
}

pub(crate) fn run(module: &Module, root: &str, max_steps: u64) -> (End, u64) {
    let mut evaluator = Evaluator { module, steps: 0, max_steps, frames: 0 };
    let end = match evaluator.call(root, Vec::new()) {
        Ok(Value::Int(value, "i64")) => End::Returned(value as i64),
        Err(Exit::Run(end)) => end,
        _ => panic!("{root} returns no i64"),
    };
    (end, evaluator.steps)
}

struct Evaluator<'m> {
    module: &'m Module,
    steps: u64,
    max_steps: u64,
    frames: usize,
}

impl Evaluator<'_> {
    fn charge(&mut self) -> Evaluated<()> {
        if self.steps >= self.max_steps {
            return Err(Exit::Run(End::FuelExhausted));
        }
        self.steps += 1;
        Ok(())
    }

    fn call(&mut self, name: &str, arguments: Vec<Value>) -> Evaluated {
        if self.frames == 256 {
            return Err(Exit::Run(End::CallDepthExceeded));
        }
        self.frames += 1;
        let function = self.module.0.iter().find(|function| function.name == name).unwrap();
        let locals =
            &mut function.parameters.iter().map(|(name, _)| name.clone()).zip(arguments).collect();
        self.clauses(&function.requires, 1, locals)?;
        let result = match self.eval(&function.body, locals) {
            Ok(value) | Err(Exit::Function(value)) => value,
            stop => return stop,
        };
        locals.insert("result".into(), result.clone());
        self.clauses(&function.ensures, 2, locals)?;
        self.frames -= 1;
        Ok(result)
    }

    fn clauses(&mut self, clauses: &[Expr], code: u8, locals: &mut Locals) -> Evaluated<()> {
        clauses.iter().try_for_each(|clause| {
            self.charge()?;
            if self.test(clause, locals)? { Ok(()) } else { fail("contract", code) }
        })
    }

    fn test(&mut self, condition: &Expr, locals: &mut Locals) -> Evaluated<bool> {
        Ok(self.eval(condition, locals)? == Value::Bool(true))
    }

    fn each(&mut self, expressions: &[Expr], locals: &mut Locals) -> Evaluated<Vec<Value>> {
        expressions.iter().map(|expression| self.eval(expression, locals)).collect()
    }

    fn eval(&mut self, expression: &Expr, locals: &mut Locals) -> Evaluated {
        self.charge()?;
        if let Some(value) = place(expression, locals) {
            return Ok(value);
        }
        match expression {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Var(name) => panic!("{name} is not bound"),
            Expr::Prefix(_, operand) => prefix(self.eval(operand, locals)?),
            Expr::Binary(operator, sides) => match (*operator, self.eval(&sides[0], locals)?) {
                ("&&", decided @ Value::Bool(false)) | ("||", decided @ Value::Bool(true)) => {
                    Ok(decided)
                }
                ("&&" | "||", _) => self.eval(&sides[1], locals),
                (_, left) => binary(operator, left, self.eval(&sides[1], locals)?),
            },
            Expr::Call(name, _, arguments) => {
                let arguments = self.each(arguments, locals)?;
                self.call(name, arguments)
            }
            Expr::Builtin(name, arguments) if name.contains("_as_") => {
                Ok(Value::Bytes(bytes(&place(&arguments[0], locals).unwrap())))
            }
            Expr::Builtin(name, arguments) => {
                if *name != "byte_range" {
                    self.charge()?;
                }
                builtin(name, &self.each(arguments, locals)?)
            }
            Expr::New(_, case, inits) => {
                self.initialise(Value::Aggregate(case, Default::default()), inits, locals)
            }
            Expr::With(base, inits) => {
                let base = self.eval(base, locals)?;
                self.initialise(base, inits, locals)
            }
            Expr::Field(base, name) => Ok(field(&mut self.eval(base, locals)?, name).clone()),
            Expr::Try(operand) => match self.eval(operand, locals)? {
                Value::Aggregate("Some" | "Ok", fields) => Ok(fields["value"].clone()),
                failure => Err(Exit::Function(failure)),
            },
            Expr::If(parts) => {
                let branch = if self.test(&parts[0], locals)? { 1 } else { 2 };
                self.eval(&parts[branch], locals)
            }
            Expr::Match(scrutinee, arms) => {
                let value = self.eval(scrutinee, locals)?;
                self.choose(&value, arms, locals)
            }
            Expr::Block(statements, value) => {
                statements.iter().try_for_each(|statement| self.execute(statement, locals))?;
                self.eval(value, locals)
            }
        }
    }

    fn initialise(
        &mut self,
        mut aggregate: Value,
        inits: &Fields<Expr>,
        locals: &mut Locals,
    ) -> Evaluated {
        for (name, value) in inits {
            *field(&mut aggregate, name) = self.eval(value, locals)?;
        }
        Ok(aggregate)
    }

    fn choose(&mut self, value: &Value, arms: &[Arm], locals: &mut Locals) -> Evaluated {
        for arm in arms {
            if matches(&arm.pattern, value, locals)
                && arm.guard.as_ref().map_or(Ok(true), |g| self.test(g, locals))?
            {
                return self.eval(&arm.value, locals);
            }
        }
        panic!("no arm matches {value:?}")
    }

    fn execute(&mut self, statement: &Statement, locals: &mut Locals) -> Evaluated<()> {
        match statement {
            Statement::Let { name, value, .. } | Statement::Assign(name, None, value) => {
                let value = self.eval(value, locals)?;
                locals.insert(name.clone(), value);
            }
            Statement::Assign(name, Some(member), value) => {
                let value = self.eval(value, locals)?;
                *field(locals.get_mut(name).unwrap(), member) = value;
            }
            Statement::While(condition, body) => {
                while self.charge().and_then(|()| self.test(condition, locals))? {
                    self.eval(body, locals)?;
                }
            }
        }
        Ok(())
    }
}

fn place(expression: &Expr, locals: &Locals) -> Option<Value> {
    match expression {
        Expr::Var(name) => locals.get(name).cloned(),
        Expr::Field(base, name) => Some(field(&mut place(base, locals)?, name).clone()),
        _ => None,
    }
}

fn field<'v>(aggregate: &'v mut Value, name: &'static str) -> &'v mut Value {
    let Value::Aggregate(_, fields) = aggregate else { panic!("{aggregate:?} has no fields") };
    fields.entry(name).or_insert(Value::Bool(false))
}

fn matches(pattern: &Pattern, value: &Value, locals: &mut Locals) -> bool {
    match (pattern, value) {
        (Pattern::Bind(name), _) => {
            locals.insert(name.clone(), value.clone());
            true
        }
        (Pattern::OneOf(values), _) => values.contains(value),
        (Pattern::Aggregate(_, wanted, patterns), Value::Aggregate(case, fields)) => {
            wanted == case
                && patterns.iter().all(|(name, pattern)| matches(pattern, &fields[name], locals))
        }
        _ => true,
    }
}

pub(super) fn range_of(ty: &str) -> std::ops::RangeInclusive<i128> {
    match ty {
        "i64" => i64::MIN.into()..=i64::MAX.into(),
        "i32" => i32::MIN.into()..=i32::MAX.into(),
        "u8" => 0..=255,
        _ => 0..=u64::MAX.into(),
    }
}

fn fitting(value: Option<i128>, ty: &'static str, code: u8) -> Evaluated {
    value
        .filter(|value| range_of(ty).contains(value))
        .map_or(fail("arithmetic", code), |v| Ok(Value::Int(v, ty)))
}

fn prefix(operand: Value) -> Evaluated {
    match operand {
        Value::Int(value, ty) => fitting(Some(-value), ty, 8),
        Value::Float(value, ty) => Ok(Value::Float(-value, ty)),
        other => Ok(Value::Bool(other == Value::Bool(false))),
    }
}

fn binary(operator: &str, left: Value, right: Value) -> Evaluated {
    let float = |value: f64, ty| {
        Ok(Value::Float(if ty == "f32" { (value as f32).into() } else { value }, ty))
    };
    let ordering = match (operator, &left, &right) {
        ("+", &Value::Int(a, ty), &Value::Int(b, _)) => return fitting(Some(a + b), ty, 1),
        ("-", &Value::Int(a, ty), &Value::Int(b, _)) => return fitting(Some(a - b), ty, 2),
        ("*", &Value::Int(a, ty), &Value::Int(b, _)) => return fitting(a.checked_mul(b), ty, 3),
        ("/", _, Value::Int(0, _)) => return fail("arithmetic", 4),
        ("/", &Value::Int(a, ty), &Value::Int(b, _)) => return fitting(Some(a / b), ty, 5),
        ("%", _, Value::Int(0, _)) => return fail("arithmetic", 6),
        ("%", &Value::Int(a, ty), &Value::Int(b, _)) => {
            return fitting(Some(a / b), ty, 7).and(Ok(Value::Int(a % b, ty)));
        }
        ("+", &Value::Float(a, ty), &Value::Float(b, _)) => return float(a + b, ty),
        ("-", &Value::Float(a, ty), &Value::Float(b, _)) => return float(a - b, ty),
        ("*", &Value::Float(a, ty), &Value::Float(b, _)) => return float(a * b, ty),
        ("/", &Value::Float(a, ty), &Value::Float(b, _)) => return float(a / b, ty),
        (_, Value::Int(a, _), Value::Int(b, _)) => a.partial_cmp(b),
        (_, Value::Float(a, _), Value::Float(b, _)) => a.partial_cmp(b),
        (_, Value::Char(a), Value::Char(b)) => a.partial_cmp(b),
        _ => (left == right).then_some(std::cmp::Ordering::Equal),
    };
    Ok(Value::Bool(ordering.map_or(operator == "!=", |ordering| match operator {
        "==" => ordering.is_eq(),
        "!=" => ordering.is_ne(),
        "<" => ordering.is_lt(),
        "<=" => ordering.is_le(),
        ">" => ordering.is_gt(),
        _ => ordering.is_ge(),
    })))
}

fn bytes(value: &Value) -> Vec<u8> {
    match value {
        Value::Text(text) => text.clone().into_bytes(),
        Value::Bytes(bytes) => bytes.clone(),
        other => panic!("{other:?} holds no bytes"),
    }
}

fn builtin(name: &str, arguments: &[Value]) -> Evaluated {
    use Value::{Aggregate, Bool, Bytes, Char, Int, Text};
    Ok(match (name, arguments) {
        ("string_len" | "str_len_bytes", [text]) => Int(bytes(text).len() as i128, "i64"),
        ("string_len_chars", [Text(text)]) => Int(text.chars().count() as i128, "i64"),
        ("string_is_empty" | "str_is_empty", [text]) => Bool(bytes(text).is_empty()),
        ("string_starts_with" | "str_starts_with", [text, start]) => {
            Bool(bytes(text).starts_with(&bytes(start)))
        }
        ("string_contains" | "str_contains", [text, part]) => {
            Bool((0..=bytes(text).len()).any(|at| bytes(text)[at..].starts_with(&bytes(part))))
        }
        ("string_concat", [Text(left), Text(right)]) => Text(format!("{left}{right}")),
        ("string_from_char", [Char(scalar)]) => Text(scalar.to_string()),
        ("string_from_i64" | "string_from_usize", [Int(value, _)]) => Text(value.to_string()),
        ("byte_len", [Bytes(view)]) => Int(view.len() as i128, "usize"),
        ("byte_get", [Bytes(view), Int(index, _)]) => match view.get(*index as usize) {
            Some(&byte) => Aggregate("Some", [("value", Int(byte.into(), "u8"))].into()),
            None => Aggregate("None", Default::default()),
        },
        ("bytes_copy", [view]) => view.clone(),
        ("bytes_zeroed", [Int(len, _)]) => Bytes(vec![0; *len as usize]),
        ("bytes_set", [Bytes(old), Int(index, _), Int(byte, _)]) => {
            let mut new = old.clone();
            let Some(slot) = new.get_mut(*index as usize) else { return fail("byte-buffer", 1) };
            *slot = *byte as u8;
            Bytes(new)
        }
        ("byte_range", [_, Int(start, _), Int(end, _)]) if start > end => {
            return fail("byte-range", 1);
        }
        ("byte_range", [Bytes(view), Int(start, _), Int(end, _)]) => {
            match view.get(*start as usize..*end as usize) {
                Some(part) => Bytes(part.to_vec()),
                None => return fail("byte-range", 2),
            }
        }
        _ => panic!("there is no {name}({arguments:?})"),
    })
}
