//! Prints a model far from canonically, and with no help from precedence.

use std::fmt::{Display, Formatter, Result};

use super::{Arm, Expr, Fields, Function, Module, Pattern, Statement, TYPES, Type, Value};

fn list<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn fields<T: Display>(fields: &Fields<T>) -> String {
    format!("{{{}}}", list(fields.iter().map(|(name, value)| format!("{name}:{value},")), ""))
}

fn type_arguments(types: &[Type]) -> String {
    if types.is_empty() { String::new() } else { format!("<{}>", list(types, ",")) }
}

fn case(name: &str) -> String {
    if name.is_empty() { String::new() } else { format!("::{name}") }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "module tests\n{}\n{TYPES}", list(&self.0, "\n"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let Function { name, result, body, .. } = self;
        let generics = if name == "pick" { "<T>" } else { "" };
        let mode = |ty: &Type| if *ty == Type::Plain("Slice<u8>") { "borrow" } else { "" };
        let parameters =
            self.parameters.iter().map(|(name, ty)| format!("{name}:{} {ty}", mode(ty)));
        write!(
            f,
            "@id(\"{name}\") // id\nfn {name}{generics}({})->{result}",
            list(parameters, ",")
        )?;
        self.ensures.iter().try_for_each(|clause| write!(f, " ensures({clause})"))?;
        self.requires.iter().try_for_each(|clause| write!(f, " requires({clause})"))?;
        write!(f, "{body} // {name}")
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Type::Plain(name) => f.write_str(name),
            Type::Named(name, arguments) => write!(f, "{name}{}", type_arguments(arguments)),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Value::Int(value, "i64") => write!(f, "{value:02}"),
            Value::Int(value, suffix) => write!(f, "{value}{suffix}"),
            Value::Float(value, suffix) => write!(f, "{value:.20e}{suffix}"),
            Value::Char(value) => write!(f, "'{}'", value.escape_unicode()),
            Value::Bool(value) => write!(f, "{value}"),
            Value::Text(text) => write!(f, "\"{}\"", text.escape_unicode()),
            Value::Bytes(bytes) => {
                write!(f, "[{}]", list(bytes.iter().map(|b| format!("{b}u8")), ","))
            }
            Value::Aggregate(..) => unreachable!("an aggregate has no literal"),
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Expr::Literal(value) => write!(f, "{value}"),
            Expr::Var(name) => f.write_str(name),
            Expr::Prefix(operator, operand) => write!(f, "({operator}({operand}))"),
            Expr::Binary(operator, sides) => write!(f, "(({}){operator}({}))", sides[0], sides[1]),
            Expr::Call(name, types, arguments) => {
                write!(f, "{name}{}({})", type_arguments(types), list(arguments, ","))
            }
            Expr::Builtin(name, arguments) => write!(f, "{name}({})", list(arguments, ",")),
            Expr::New(ty, name, inits) => write!(f, "{ty}{}{}", case(name), fields(inits)),
            Expr::With(base, inits) => write!(f, "({base})with{}", fields(inits)),
            Expr::Field(base, name) => write!(f, "({base}).{name}"),
            Expr::Try(operand) => write!(f, "({operand})?"),
            Expr::If(parts) => write!(f, "if({}){}else{}", parts[0], parts[1], parts[2]),
            Expr::Match(scrutinee, arms) => write!(f, "match({scrutinee}){{{}}}", list(arms, "")),
            Expr::Block(statements, value) => write!(f, "{{{}{value}}}", list(statements, "")),
        }
    }
}

impl Display for Arm {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let guard = self.guard.as_ref().map(|guard| format!(" if {guard}")).unwrap_or_default();
        write!(f, "{}{guard}=>{},", self.pattern, self.value)
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Pattern::Any => f.write_str("_"),
            Pattern::Bind(name) => f.write_str(name),
            Pattern::OneOf(values) => f.write_str(&list(values, "|")),
            Pattern::Aggregate(ty, name, patterns) => {
                write!(f, "{ty}{}{}", case(name), fields(patterns))
            }
        }
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Statement::Let { name, mutable, value } => {
                writeln!(f, "let {} {name}={value}; // {name}", if *mutable { "mut" } else { "" })
            }
            Statement::Assign(name, None, value) => write!(f, "{name}={value};"),
            Statement::Assign(name, Some(field), value) => write!(f, "{name}.{field}={value};"),
            Statement::While(condition, body) => writeln!(f, "while({condition}){body} // loop"),
        }
    }
}
