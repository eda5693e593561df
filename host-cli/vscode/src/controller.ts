// One session as the editor uses it: one candidate, one operation at a time, and no late results.
// It does not import the editor's API, so that it runs under plain Node.

import type { Connection } from "./connection";
import { type Candidate, type Image, type Outcome, TASK_METHODS, Task } from "./task";
import { type Fields, Untrusted, assemble, digest, expect, fields, list, parse, revision, text } from "./wire";

const MAX_CANDIDATE_REPORT_BYTES = 64 << 20;
const CHUNK_BYTES = 64 << 10;

/** A result that arrived after the sources, the settings or the session had changed. */
export class Late extends Error {
  constructor() {
    super("The sources or the session changed meanwhile, so the result was dropped.");
  }
}

function imageOf(result: Fields): Image {
  return { revision: revision(result, "image_revision"), project: revision(result, "project_revision") };
}

export class Controller {
  private candidate?: Candidate;
  private task?: Task;
  private taskSpent = false;
  private busy = false;
  private filesChanged = false;
  /** Rises whenever what is under way no longer describes what the user sees. */
  private epoch = 0;

  private constructor(
    private readonly connection: Connection,
    private image: Image,
  ) {}

  static async open(connection: Connection): Promise<Controller> {
    try {
      return new Controller(connection, imageOf(await connection.call("workspace/open", "{}")));
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  /** Drops whatever is under way. After a change on disk, the next operation refreshes first. */
  invalidate(where: "editor" | "disk"): void {
    this.epoch++;
    this.filesChanged ||= where === "disk";
    this.task?.cancel();
  }

  async stop(): Promise<void> {
    this.invalidate("editor");
    await this.connection.close();
  }

  async refresh(): Promise<void> {
    this.filesChanged = true;
    await this.operate([], () => Promise.resolve());
  }

  async openCandidate(): Promise<Candidate> {
    return this.operate(["candidate/open"], async (check) => this.adopt(await this.call("candidate/open", {}), check));
  }

  /** Applies an intention to the candidate, and gives the diff of all its changes so far. */
  async applyIntent(json: string): Promise<string> {
    try {
      JSON.parse(json);
    } catch (error) {
      throw new Error(`The intention is not JSON: ${(error as Error).message}`);
    }
    return this.operate(["candidate/apply-intent"], async (check) => {
      const params = { candidate_revision: this.requireCandidate().revision };
      // Valid JSON has line ends only between its tokens.
      const handle = await this.call("candidate/apply-intent", params, json.replace(/[\r\n]/g, " "));
      return this.readDiff(await this.adopt(handle, check));
    });
  }

  async runTests(progress: (state: string) => void): Promise<Outcome> {
    return this.operate(TASK_METHODS, async () => {
      const candidate = this.requireCandidate();
      if (this.taskSpent) throw new Error("A session runs tests once for each refresh. Run SEMAPRAX: Refresh Session.");
      this.taskSpent = true;
      this.task = new Task((method, params) => this.call(method, params), this.image, candidate);
      try {
        return await this.task.run(progress);
      } finally {
        this.task = undefined;
      }
    });
  }

  cancelTests(): void {
    if (!this.task) throw new Error("No candidate tests are running.");
    this.task.cancel();
  }

  /** Runs `work` alone. Its result, or its error, counts only if nothing was invalidated meanwhile. */
  private async operate<T>(methods: string[], work: (check: () => void) => Promise<T>): Promise<T> {
    const withheld = methods.find((method) => !this.connection.methods.has(method));
    if (withheld) throw new Error(`The host policy does not grant ${withheld}.`);
    if (this.busy) throw new Error("The session is busy.");
    this.busy = true;
    const epoch = this.epoch;
    const check = () => {
      if (this.epoch !== epoch) throw new Late();
    };
    try {
      if (this.filesChanged) {
        await this.adoptFiles();
        check();
      }
      return await work(check).finally(check);
    } finally {
      this.busy = false;
    }
  }

  private async adoptFiles(): Promise<void> {
    const epoch = this.epoch;
    const preview = await this.call("workspace/refresh-preview", {});
    const project = revision(preview, "observed_project_revision");
    const params = { image_revision: this.image.revision, expected_new_project_revision: project };
    const result = await this.connection.call("workspace/refresh", JSON.stringify(params));
    expect(result, { image_revision: preview.observed_image_revision, project_revision: project });
    this.image = imageOf(result);
    this.filesChanged = this.epoch !== epoch;
    this.taskSpent = false;
    if (this.candidate?.base !== project) await this.replaceCandidate(undefined);
  }

  private async adopt(handle: Fields, check: () => void): Promise<Candidate> {
    const base = this.image.project;
    expect(handle, { schema: "semaprax.image-candidate-handle.v1", base_revision: base, source_authority: false });
    const candidate = { revision: revision(handle, "candidate_revision"), base, project: revision(handle, "project_revision") };
    try {
      check();
    } catch (late) {
      if (candidate.revision !== this.candidate?.revision) await this.discard(candidate);
      throw late;
    }
    await this.replaceCandidate(candidate);
    return candidate;
  }

  /** The server holds 16 candidates, so the one that is left behind is given back. */
  private async replaceCandidate(candidate: Candidate | undefined): Promise<void> {
    const old = this.candidate;
    this.candidate = candidate;
    if (old && old.revision !== candidate?.revision) await this.discard(old);
  }

  private async discard(candidate: Candidate): Promise<void> {
    await this.call("candidate/discard", { candidate_revision: candidate.revision });
  }

  private requireCandidate(): Candidate {
    if (!this.candidate) throw new Error("There is no candidate of the current sources. Run SEMAPRAX: Open Candidate.");
    return this.candidate;
  }

  private async readDiff(candidate: Candidate): Promise<string> {
    const report = await assemble(MAX_CANDIDATE_REPORT_BYTES, (offset) =>
      this.call("candidate/query", { candidate_revision: candidate.revision, offset, chunk_bytes: CHUNK_BYTES }),
    );
    if (digest("semaprax.project-candidate.v1", report) !== candidate.revision) {
      throw new Untrusted("the report is not that of the candidate");
    }
    return list(parse(report, "the report"), "source_changes")
      .map((change) => text(change, "source_diff"))
      .join("");
  }

  private async call(method: string, params: Fields, intent?: string): Promise<Fields> {
    const json = JSON.stringify({ image_revision: this.image.revision, ...params });
    const result = await this.connection.call(method, intent ? `${json.slice(0, -1)},"intent":${intent}}` : json);
    const { revision: image_revision, project: project_revision } = this.image;
    expect(result, { schema: "semaprax.image-agent-result.v5", image_revision, project_revision });
    return fields(result.payload, "payload");
  }
}
