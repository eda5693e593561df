// The server process, spoken to over MCP. It knows nothing of candidates or of the editor.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { isAbsolute } from "node:path";
import { type Fields, Untrusted, expect, fields, list, parse, text } from "./wire";

const PROTOCOL_VERSION = "2025-11-25";
/** Leaves room for the envelope within the server's 64 KiB. */
const MAX_ARGUMENT_BYTES = 65_536 - 256;
const MAX_RESPONSE_CHARS = 8 << 20;
const MAX_STDERR_CHARS = 4096;
const MAX_TOOL_PAGES = 32;
const EXIT_GRACE_MS = 2000;

/** The three settings. Only the policy file can grant anything. */
export interface Paths {
  compilerPath: string;
  manifestPath: string;
  hostPolicyPath: string;
}

export interface Connection {
  /** The methods that the host policy grants. */
  readonly methods: ReadonlySet<string>;
  /** Gives the `result` of a method. `params` is JSON text, which keeps 64-bit integers exact. */
  call(method: string, params: string): Promise<Fields>;
  close(): Promise<void>;
}

/** An error that the server returned. Its `data`, if it has any, places the diagnostics. */
export class Refused extends Error {
  constructor(error: Fields) {
    const places = error.data === undefined ? [] : list(fields(error.data, "data"), "diagnostics");
    const path = places.find((diagnostic) => typeof diagnostic.path === "string")?.path;
    super(text(error, "message") + (path === undefined ? "" : ` (in ${path})`));
  }
}

function resultOf(response: Fields): Fields {
  if (response.error !== undefined) throw new Refused(fields(response.error, "error"));
  return fields(response.result, "result");
}

/** Starts the server, without a shell, and learns what it offers. */
export async function connect(paths: Paths): Promise<Connection> {
  for (const [setting, path] of Object.entries(paths)) {
    if (!isAbsolute(path)) throw new Error(`Set semaprax.${setting} to an absolute path in your user settings.`);
  }
  const server = new Server(spawn(paths.compilerPath, ["serve-workspace-mcp", paths.manifestPath, paths.hostPolicyPath]));
  try {
    await server.greet();
    return server;
  } catch (error) {
    await server.close();
    throw error;
  }
}

interface Waiting {
  id: number;
  resolve(response: Fields): void;
  reject(error: unknown): void;
}

class Server implements Connection {
  readonly methods = new Set<string>();
  /** Responses come in the order of their requests. */
  private readonly waiting: Waiting[] = [];
  private readonly exited: Promise<void>;
  private nextId = 1;
  private partLine = "";
  private ended?: unknown;

  constructor(private readonly child: ChildProcessWithoutNullStreams) {
    let stderr = "";
    child.stderr.setEncoding("utf8").on("data", (more: string) => (stderr = (stderr + more).slice(0, MAX_STDERR_CHARS)));
    child.stdout.setEncoding("utf8").on("data", (more: string) => this.receive(more));
    // A write fails only if the process has gone, and `close` then says why.
    child.stdin.on("error", () => undefined);
    child.on("error", (error) => this.end(new Error(`Cannot run semaprax.compilerPath: ${error.message}`)));
    this.exited = new Promise((resolve) =>
      child.on("close", () => {
        this.end(new Error(`The session has ended; start a new one. ${stderr}`.trim()));
        resolve();
      }),
    );
  }

  async greet(): Promise<void> {
    const hello = { protocolVersion: PROTOCOL_VERSION, capabilities: {}, clientInfo: { name: "testsift-vscode", version: "1" } };
    expect(await this.request("initialize", JSON.stringify(hello)), { protocolVersion: PROTOCOL_VERSION });
    this.child.stdin.write('{"jsonrpc":"2.0","method":"notifications/initialized"}\n');
    let cursor: unknown;
    for (let pages = 0; pages < MAX_TOOL_PAGES; pages++) {
      const page = await this.request("tools/list", JSON.stringify({ cursor }));
      for (const tool of list(page, "tools")) this.methods.add(text(tool, "title"));
      cursor = page.nextCursor;
      if (cursor === undefined) return;
    }
    throw new Untrusted("the list of tools does not end");
  }

  async call(method: string, params: string): Promise<Fields> {
    if (Buffer.byteLength(params) > MAX_ARGUMENT_BYTES) throw new Error("A request holds at most 64 KiB.");
    const name = JSON.stringify(method.replaceAll("/", "__"));
    const [content] = list(await this.request("tools/call", `{"name":${name},"arguments":${params}}`), "content");
    return resultOf(parse(text(fields(content, "content"), "text"), "the tool's text"));
  }

  /** The end of its input makes the server cancel and join its task. */
  async close(): Promise<void> {
    this.end(new Error("The session was stopped."));
    const timer = setTimeout(() => this.child.kill("SIGKILL"), EXIT_GRACE_MS);
    await this.exited;
    clearTimeout(timer);
  }

  private async request(method: string, params: string): Promise<Fields> {
    if (this.ended) throw this.ended;
    const id = this.nextId++;
    const response = new Promise<Fields>((resolve, reject) => this.waiting.push({ id, resolve, reject }));
    this.child.stdin.write(`{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params}}\n`);
    return resultOf(await response);
  }

  private receive(more: string): void {
    const lines = (this.partLine + more).split("\n");
    this.partLine = lines.pop() ?? "";
    try {
      if (this.partLine.length > MAX_RESPONSE_CHARS) throw new Untrusted("it is over 8 MiB");
      for (const line of lines) {
        const response = parse(line, "a line");
        // A frame that the server could not read is answered without its id.
        const unread = response.id === null && response.error !== undefined;
        if (!unread) expect(response, { id: this.waiting[0]?.id ?? NaN });
        this.waiting.shift()?.resolve(response);
      }
    } catch (error) {
      this.partLine = "";
      this.end(error);
    }
  }

  private end(reason: unknown): void {
    this.ended ??= reason;
    this.child.stdin.end();
    for (const request of this.waiting.splice(0)) request.reject(this.ended);
  }
}
