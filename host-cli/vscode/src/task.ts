// Drives one test task to its end, and believes only responses that are bound to it.

import { setTimeout as sleep } from "node:timers/promises";
import { type Fields, Untrusted, assemble, count, digest, expect, fields, list, parse, revision, text } from "./wire";

const POLL_MS = 25;
const CHUNK_BYTES = 512 << 10;
const MAX_REPORT_BYTES = 2 << 20;
const REPORT_SCHEMA = "semaprax.project-candidate-test-report.v1";

const NO_AUTHORITY = {
  source_authority: false,
  authority: { source_write: false, process: false, network: false, target_runtime: false, publication: false },
  blind_spots: [
    "native_and_wasm_runtime",
    "deployment_configuration",
    "generated_artifacts",
    "external_api_behavior",
    "runtime_environment",
    "external_consumers",
  ],
};

export const TASK_METHODS = ["start", "status", "cancel", "result"].map((step) => `candidate/test-task-${step}`);

/** The project as the session holds it. */
export interface Image {
  revision: string;
  project: string;
}

export interface Candidate {
  revision: string;
  /** The project revisions before and after its changes. */
  base: string;
  project: string;
}

export type Outcome =
  | { state: "completed"; passed: boolean; stepsUsed: number; report: string }
  | { state: "cancelled"; stepsUsed: number };

/** Calls a method with the session's image revision, and gives the payload. */
export type Call = (method: string, params: Fields) => Promise<Fields>;

/** The ids of the tests in a report that did not return 0. */
export function failedTests(report: string): string[] {
  const root = parse(text(fields(parse(report, "the report").execution, "execution"), "envelope"), "the envelope");
  const tests = [root, ...(root.cases === undefined ? [] : list(root, "cases"))];
  return tests.filter((test) => fields(test.outcome, "outcome").value !== "0").map((test) => text(test, "stable_id"));
}

export class Task {
  private cancelWanted = false;
  private readonly revision: string;

  constructor(
    private readonly call: Call,
    private readonly image: Image,
    private readonly candidate: Candidate,
  ) {
    this.revision = digest("semaprax.image-candidate-test-task.v1", `${image.revision}\0${candidate.revision}`);
  }

  /** Makes the next poll a cancel call. That call waits for the end, so there is at most one. */
  cancel(): void {
    this.cancelWanted = true;
  }

  async run(progress: (state: string) => void): Promise<Outcome> {
    let status = await this.step("start", { candidate_revision: this.candidate.revision });
    expect(status, { state: "queued" });
    while (status.state === "queued" || status.state === "running") {
      expect(status, { terminal: false });
      progress(status.state);
      if (status.state === "running" && !this.cancelWanted) await sleep(POLL_MS);
      const step = this.cancelWanted ? "cancel" : "status";
      status = await this.step(step, { task_revision: this.revision });
      if (step === "cancel") expect(status, { cancel_observed: true, terminal: true });
    }
    expect(status, { terminal: true });
    switch (status.state) {
      case "completed":
        return this.fetchReport(status);
      case "cancelled":
        return { state: "cancelled", stepsUsed: count(status, "steps_used") };
      case "failed": {
        const causes = list(status, "diagnostics").map((found) => `${text(found, "code")}: ${text(found, "message")}`);
        throw new Error(`The tests gave no report. ${causes.join("; ")}`);
      }
      default:
        throw new Untrusted("the task's state is unknown");
    }
  }

  private async fetchReport(status: Fields): Promise<Outcome> {
    const expected = revision(status, "report_digest");
    const report = await assemble(MAX_REPORT_BYTES, async (offset) => {
      const params = { task_revision: this.revision, offset, max_bytes: CHUNK_BYTES };
      const chunk = await this.step("result", params, "result-chunk");
      expect(chunk, { report_schema: REPORT_SCHEMA, report_digest: expected, complete: chunk.next_offset === null });
      return chunk;
    });
    if (digest("semaprax.candidate-test.report.v1", report) !== expected) {
      throw new Untrusted("the report does not have its digest");
    }
    const passed = status.passed === true;
    // The report's project revision is the candidate's. It is the session's only if nothing changed.
    expect(parse(report, "the report"), {
      schema: REPORT_SCHEMA,
      candidate_digest: this.candidate.revision,
      base_project_revision: this.candidate.base,
      project_revision: this.candidate.project,
      passed,
    });
    return { state: "completed", passed, stepsUsed: count(status, "steps_used"), report };
  }

  private async step(step: string, params: Fields, schema = step): Promise<Fields> {
    const payload = await this.call(`candidate/test-task-${step}`, params);
    expect(payload, {
      schema: `semaprax.image-candidate-test-task-${schema}.v1`,
      image_revision: this.image.revision,
      project_revision: this.image.project,
      candidate_revision: this.candidate.revision,
      task_revision: this.revision,
      ...NO_AUTHORITY,
    });
    return payload;
  }
}
