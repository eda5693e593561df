//! A candidate that owns its bytes, as a server would hold it, and builders for intentions.

use std::rc::Rc;

use serde_json::{Value, json};
use testsift_core::candidate::{Base, CandidateTestPolicy, Catalog, ProjectCandidate};
use testsift_core::digest::Digest;
use testsift_core::profile::Profile;
use testsift_core::spx::{Failure, Manifest, Report, Source};
use testsift_core::storage::Arena;

use crate::support::{Project, attempt, text};

/// `m1.spx`
pub(super) const PRICE: &str = r#"module price;

// What is left after a discount.
@id("net")
fn net(cents: i64, percent: i64) -> i64
    requires percent <= 100
    ensures result <= cents
{
    let cut = share(cents, percent);
    cents - cut
}

@id("share")
fn share(cents: i64, percent: i64) -> i64
{
    cents * percent / 100
}

@id("spare")
fn spare(n: i64) -> i64
{
    n + 1
}
"#;

/// `m2.spx`
pub(super) const TESTS: &str = r#"module tests;
use function @id("net") from price as discounted;

@id("main")
fn main() -> i64
{
    if discounted(200, 25) == 150 { 0 } else { 1 }
}
"#;

pub(super) fn shop() -> Held {
    Held::of(&[PRICE, TESTS])
}

#[derive(Debug, Clone)]
pub(super) struct Held {
    pub(super) project: Rc<Project>,
    pub(super) profile: Profile,
    pub(super) state: Vec<u8>,
}

pub(super) fn with_base<T>(
    project: &Project,
    profile: Profile,
    work: impl for<'a> FnOnce(Base<'a>, &mut Arena<'a>, Report<'_>) -> Result<T, Failure>,
) -> Result<T, String> {
    let sources: Vec<_> = project.files.iter().map(|(path, text)| Source { path, text }).collect();
    let sources = sources.as_slice();
    attempt(profile, |mut arena, report| {
        let arena = &mut arena.scratch();
        let manifest = Manifest::parse(project.manifest.as_bytes(), arena, report)?;
        work(Base::new(manifest, &sources), arena, report)
    })
}

impl Held {
    #[track_caller]
    pub(super) fn of(modules: &[&str]) -> Self {
        Self::open(Project::of(modules), Profile::Mcu).unwrap()
    }

    /// A project of one module beside `app`, which also has a `main` that returns `main`.
    #[track_caller]
    pub(super) fn single(declarations: &str, main: &str) -> Self {
        Self::open(Project::with_main(declarations, main), Profile::Mcu).unwrap()
    }

    pub(super) fn open(project: Project, profile: Profile) -> Result<Self, String> {
        let state = with_base(&project, profile, |base, arena, report| {
            Ok(ProjectCandidate::open(base, arena, report)?.state().to_vec())
        })?;
        Ok(Held { project: Rc::new(project), profile, state })
    }

    pub(super) fn on(&self, profile: Profile) -> Self {
        Held { profile, ..self.clone() }
    }

    pub(super) fn with<T>(
        &self,
        work: impl for<'a> FnOnce(
            ProjectCandidate<'a>,
            &mut Arena<'a>,
            Report<'_>,
        ) -> Result<T, Failure>,
    ) -> Result<T, String> {
        with_base(&self.project, self.profile, |base, arena, report| {
            let arena = &mut arena.scratch();
            work(ProjectCandidate::restore(base, &self.state).unwrap(), arena, report)
        })
    }

    pub(super) fn holding(&self, state: Vec<u8>) -> Self {
        Held { state, ..self.clone() }
    }

    pub(super) fn try_text(&self, intent: &str) -> Result<Self, String> {
        let state = self.with(|candidate, arena, report| {
            let next =
                candidate.apply_intent(candidate.digest(), intent.as_bytes(), arena, report)?;
            Ok(next.state().to_vec())
        });
        state.map(|state| self.holding(state))
    }

    pub(super) fn try_apply(&self, intent: &Value) -> Result<Self, String> {
        self.try_text(&intent.to_string())
    }

    #[track_caller]
    pub(super) fn apply(&self, intent: Value) -> Self {
        self.try_apply(&intent).unwrap()
    }

    /// Asserts that `intent` fails with `code` and a message that holds `words`.
    #[track_caller]
    pub(super) fn refuses(&self, intent: Value, code: &str, words: &str) {
        let errors =
            self.try_apply(&intent).map(|next| next.diff()).expect_err(&intent.to_string());
        let fits = errors.starts_with(&format!("error[SPX-{code}]")) && errors.contains(words);
        assert!(fits, "{intent}\nwanted {code} with {words:?}: {errors}");
    }

    pub(super) fn digest(&self) -> Digest {
        self.with(|candidate, _, _| Ok(candidate.digest())).unwrap()
    }

    pub(super) fn diff(&self) -> String {
        self.with(|candidate, _, _| Ok(text(|sink| candidate.write_diff(sink)))).unwrap()
    }

    pub(super) fn report(&self) -> String {
        self.with(|candidate, _, _| Ok(text(|sink| candidate.write_report(sink)))).unwrap()
    }

    /// The texts of the changed files, one after another.
    pub(super) fn changed(&self) -> String {
        self.with(|candidate, _, _| Ok(candidate.changed_sources().map(|s| s.text).collect()))
            .unwrap()
    }

    /// Asserts that a changed file holds `wanted`.
    #[track_caller]
    pub(super) fn shows(self, wanted: &str) -> Self {
        assert!(self.changed().contains(wanted), "no {wanted:?} in\n{}", self.changed());
        self
    }

    pub(super) fn try_plan(&self) -> Result<Value, String> {
        self.with(|candidate, _, report| {
            let plan = candidate.test_plan(candidate.digest(), report)?;
            Ok(canonical(&text(|sink| plan.write_json(sink))))
        })
    }

    pub(super) fn plan(&self) -> Value {
        self.try_plan().unwrap()
    }

    pub(super) fn try_execute(&self, [steps, envelope, whole]: [u64; 3]) -> Result<String, String> {
        self.with(|candidate, arena, report| {
            let policy = CandidateTestPolicy::new(steps, envelope, whole, report)?;
            let tests = candidate.execute_tests(candidate.digest(), &policy, arena, report)?;
            Ok(text(|sink| tests.write_json(sink)))
        })
    }

    #[track_caller]
    pub(super) fn execute(&self) -> Value {
        canonical(&self.try_execute(POLICY).unwrap())
    }

    #[track_caller]
    pub(super) fn passes(self) -> Self {
        let report = self.execute();
        assert_eq!(
            report["passed"],
            true,
            "{}\n{}",
            report["execution"]["envelope"],
            self.changed()
        );
        self
    }

    pub(super) fn catalog(&self, target: &str, catalog: Catalog) -> Result<Value, String> {
        self.with(|candidate, arena, report| {
            Ok(canonical(
                str::from_utf8(candidate.expression_catalog(target, catalog, arena, report)?)
                    .unwrap(),
            ))
        })
    }
}

pub(super) const POLICY: [u64; 3] = [100_000, 16_384, 65_536];

/// Parses a document and asserts that it was canonical.
#[track_caller]
pub(super) fn canonical(document: &str) -> Value {
    let mut value: Value = serde_json::from_str(document).unwrap();
    value.sort_all_objects();
    assert_eq!(format!("{value}\n"), document);
    value
}

pub(super) fn int(value: i64) -> Value {
    json!({"kind": "i64", "value": value})
}

pub(super) fn place(name: &str) -> Value {
    json!({"kind": "place", "name": name})
}

pub(super) fn binary(left: Value, op: &str, right: Value) -> Value {
    json!({"kind": "binary", "op": op, "left": left, "right": right})
}

pub(super) fn call(target: &str, arguments: &[Value]) -> Value {
    json!({"kind": "call", "target": target, "arguments": arguments})
}

pub(super) fn builtin(target: &str, arguments: &[Value]) -> Value {
    json!({"kind": "builtin_call", "target": target, "arguments": arguments})
}

pub(super) fn bind(name: &str, value: Value, body: Value) -> Value {
    json!({"kind": "let", "name": name, "value": value, "body": body})
}

pub(super) fn body(target: &str, body: Value) -> Value {
    json!({"kind": "replace_function_body", "target": target, "body": body})
}

pub(super) fn rename(target: &str, name: &str) -> Value {
    json!({"kind": "rename_declaration", "target": target, "name": name})
}

pub(super) fn relocate(target: &str, destination: &str) -> Value {
    json!({"kind": "move_declaration", "target": target, "destination": destination})
}

pub(super) fn expression_id(target: &str, path: &str) -> String {
    format!("declaration:{}:{target}:expression:{}:{path}", target.len(), path.len())
}

pub(super) fn extract(target: &str, path: &str) -> Value {
    json!({
        "kind": "extract_function", "target": target, "expression_id": expression_id(target, path),
        "new_id": "part", "new_name": "part",
    })
}

/// `value` with the member at a JSON pointer's parent set.
pub(super) fn set(mut value: Value, pointer: &str, member: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    value.pointer_mut(parent).unwrap()[key] = member;
    value
}
