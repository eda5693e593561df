// The controller against the real server. To play a faulty one, a test alters real responses.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Refused, connect } from "../src/connection";
import { Controller, Late } from "../src/controller";
import { failedTests } from "../src/task";
import { type Fields, Untrusted, digest, fields, text } from "../src/wire";
import { POLICY, Project, bodyIntent, endless, rename } from "./support";

type Alter = (step: string, payload: Fields, result: Fields) => void;

const quietly = () => undefined;
const FOREIGN = digest("another", "");

/** A controller with an open candidate, and the task steps that it calls from then on. */
async function session(t: TestContext, project = new Project(), alter: Alter = quietly) {
  const real = await connect(project.paths);
  t.after(() => real.close());
  const steps: string[] = [];
  const controller = await Controller.open({
    methods: real.methods,
    close: () => real.close(),
    async call(method, params) {
      const step = method.replace("candidate/test-task-", "");
      if (step !== method) steps.push(step);
      const result = await real.call(method, params);
      alter(step, fields(result.payload, "payload"), result);
      return result;
    },
  });
  await controller.openCandidate();
  return { controller, steps };
}

test("an edited candidate's report is accepted, once for each refresh, and the disk is untouched", async (t) => {
  const project = new Project().commit();
  const { controller } = await session(t, project);
  assert.match(await controller.applyIntent(rename.replaceAll(",", ",\r\n")), /^\+fn limit\(/m);
  const passing = await controller.runTests(quietly);
  assert(passing.state === "completed" && passing.passed);
  const report = JSON.parse(passing.report);
  assert.notEqual(report.project_revision, report.base_project_revision);

  await controller.applyIntent(bodyIntent("policy.backoff", "i64", "1"));
  await assert.rejects(controller.runTests(quietly), /once for each refresh/);
  await controller.refresh();
  const failing = await controller.runTests(quietly);
  assert(failing.state === "completed" && !failing.passed);
  assert.deepEqual(failedTests(failing.report), ["tests.backoff"]);
  assert.equal(project.run("git", "status", "--porcelain"), "");
});

test("an error that carries data is shown, and the session goes on past 16 candidates", async (t) => {
  const { controller } = await session(t);
  const mistyped = controller.applyIntent(bodyIntent("policy.backoff", "bool", "true"));
  await assert.rejects(mistyped, (error) => error instanceof Refused && /^SPX-T.*\(in src\/policy.spx\)$/.test(error.message));
  await assert.rejects(controller.applyIntent('{"kind":1,"kind":2}'), /same key twice/);
  await assert.rejects(controller.applyIntent('{},"other":1'), /not JSON/);
  await assert.rejects(controller.applyIntent(`"${"x".repeat(200_000)}"`), /at most 64 KiB/);
  for (let last = 780; last < 800; last++) {
    const exact = `9223372036854775${last}`;
    assert.match(await controller.applyIntent(bodyIntent("policy.backoff", "i64", exact)), new RegExp(exact));
  }
});

test("a cancel during start becomes one cancel call", async (t) => {
  const { controller, steps } = await session(t);
  assert.throws(() => controller.cancelTests(), /No candidate tests are running/);
  const outcome = controller.runTests(quietly);
  controller.cancelTests();
  controller.cancelTests();
  assert.deepEqual(await outcome, { state: "cancelled", stepsUsed: 0 });
  assert.deepEqual(steps, ["start", "cancel"]);
});

test("a running task shows progress, keeps the session to itself, and can be cancelled", async (t) => {
  const { controller, steps } = await session(t, new Project().withSpinningCases(100));
  await controller.applyIntent(endless);
  const states: string[] = [];
  const outcome = controller.runTests((state) => states.push(state) === 3 && controller.cancelTests());
  await assert.rejects(controller.openCandidate(), /busy/);
  assert.equal((await outcome).state, "cancelled");
  assert.deepEqual(states, ["queued", "running", "running"]);
  assert.deepEqual(steps, ["start", "status", "status", "cancel"]);
});

test("no result is fetched for a failed task", async (t) => {
  const test_policy = { ...POLICY.test_policy, max_execution_bytes: 1024 };
  const { controller, steps } = await session(t, new Project("spx-charger", { test_policy }));
  await assert.rejects(controller.runTests(quietly), /gave no report. SPX-/);
  assert(!steps.includes("result"));
});

test("the editor has only what the policy grants", async (t) => {
  const { controller, steps } = await session(t, new Project("spx-charger", { test_policy: null }));
  await assert.rejects(controller.runTests(quietly), /does not grant candidate\/test-task-start/);
  assert.deepEqual(steps, []);
});

test("a server that cannot start says why", async () => {
  const { paths } = new Project("spx-charger", { candidate_prepare: false });
  await assert.rejects(connect(paths), /SPX-G280/);
  await assert.rejects(connect({ ...paths, compilerPath: "testsift" }), /semaprax.compilerPath to an absolute path/);
  await assert.rejects(connect({ ...paths, compilerPath: `${paths.manifestPath}.absent` }), /Cannot run/);
});

test("a result is late if anything changes at any step before it is shown", async (t) => {
  for (const at of ["start", "status", "result"]) {
    for (const change of ["editor", "disk", "stop"] as const) {
      const disturb = () => (change === "stop" ? void controller.stop() : controller.invalidate(change));
      const { controller } = await session(t, new Project(), (step) => step === at && disturb());
      await assert.rejects(controller.runTests(quietly), Late, `${change} at ${at}`);
    }
  }
});

test("a late candidate is not adopted", async (t) => {
  let armed = true;
  const { controller } = await session(t, new Project(), (step) => {
    if (step === "candidate/apply-intent" && armed) controller.invalidate("editor");
  });
  await assert.rejects(controller.applyIntent(rename), Late);
  armed = false;
  assert.doesNotMatch(await controller.applyIntent(bodyIntent("policy.backoff", "i64", "1")), /limit/);
});

test("after a save the session refreshes itself and drops the old candidate", async (t) => {
  const project = new Project();
  const { controller } = await session(t, project);
  await controller.runTests(quietly);
  project.edit("src/policy.spx", "2 * backoff", "3 * backoff");
  controller.invalidate("disk");
  await assert.rejects(controller.runTests(quietly), /no candidate of the current sources/);
  await controller.openCandidate();
  const outcome = await controller.runTests(quietly);
  assert(outcome.state === "completed" && !outcome.passed);
});

test("drift that the editor missed ends the session and gives no report", async (t) => {
  const project = new Project();
  const { controller } = await session(t, project, (step) => step === "start" && project.edit("src/cell.spx", "45", "46"));
  await assert.rejects(controller.runTests(quietly), /SPX-J102/);
  await assert.rejects(controller.openCandidate(), /session has ended/);
});

test("foreign bindings, authority, missing blind spots, wrong digests and bad offsets are refused", async (t) => {
  let fault: Alter = quietly;
  const { controller } = await session(t, new Project(), (...response) => fault(...response));
  const refuses = async (at: string, key: string, change: (payload: Fields, result: Fields) => unknown) => {
    fault = (step, payload, result) => step === at && change(payload, result);
    await assert.rejects(controller.runTests(quietly), (error) => error instanceof Untrusted && error.message.includes(key));
    await controller.refresh();
  };
  const sets = (at: string, key: string, value: unknown) => refuses(at, key, (payload) => (payload[key] = value));
  for (const at of ["start", "status", "result"]) {
    for (const key of ["image_revision", "project_revision", "candidate_revision", "task_revision"]) await sets(at, key, FOREIGN);
    await sets(at, "source_authority", true);
    await refuses(at, "image_revision", (_, result) => (result.image_revision = FOREIGN));
    await refuses(at, "authority", (payload) => (fields(payload.authority, "").network = true));
    await refuses(at, "authority", (payload) => (fields(payload.authority, "").other = false));
    await refuses(at, "blind_spots", (payload) => (payload.blind_spots as string[]).pop());
  }
  await sets("status", "report_digest", FOREIGN);
  await sets("status", "passed", false);
  await sets("result", "offset", 1);
  await sets("result", "chunk", "");
  await refuses("result", "next_offset", (chunk) => Object.assign(chunk, { next_offset: 0, complete: false }));
  await refuses("result", "digest", (chunk) => (chunk.chunk = text(chunk, "chunk").replace("true", "null")));
  fault = quietly;
  assert.equal((await controller.runTests(quietly)).state, "completed");
});

test("another candidate's report is refused even with its own true digest", async (t) => {
  const other = await (await session(t)).controller.runTests(quietly);
  assert(other.state === "completed");
  const report_digest = digest("semaprax.candidate-test.report.v1", other.report);
  const swap = { report_digest, chunk: other.report, total_bytes: Buffer.byteLength(other.report) };
  const { controller } = await session(t, new Project(), (_, payload) => payload.report_digest && Object.assign(payload, swap));
  await controller.applyIntent(rename);
  await assert.rejects(controller.runTests(quietly), /candidate_digest is not as expected/);
});
