// The editor's side of a session: commands, settings, progress and read-only documents.

import { basename, dirname } from "node:path";
import * as vscode from "vscode";
import { type Paths, connect } from "./connection";
import { Controller, Late } from "./controller";
import { failedTests } from "./task";
import { registerAffectedTests } from "./view";

const SCHEME = "semaprax";

let running: { controller: Controller; watcher: vscode.Disposable } | undefined;
/** Rises with each stop, so that a start which was overtaken can tell. */
let stops = 0;
/** The text of each read-only document that is open. */
const documents = new Map<string, string>();
let documentsShown = 0;

export function activate(context: vscode.ExtensionContext): void {
  const commands: Record<string, (argument?: unknown) => unknown> = {
    start,
    stop,
    refresh,
    openCandidate,
    applyIntent,
    runCandidateTests,
    cancelCandidateTests: () => started().cancelTests(),
  };
  const { workspace } = vscode;
  context.subscriptions.push(
    registerAffectedTests(),
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`semaprax.${name}`, (argument) => showingErrors(() => run(argument))),
    ),
    workspace.registerTextDocumentContentProvider(SCHEME, { provideTextDocumentContent: (uri) => documents.get(uri.path) }),
    workspace.onDidCloseTextDocument(({ uri }) => uri.scheme === SCHEME && documents.delete(uri.path)),
    workspace.onDidChangeTextDocument(({ document }) => isUnsavedSource(document) && running?.controller.invalidate("editor")),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("semaprax") && stop()),
  );
}

export function deactivate(): Promise<void> {
  return stop();
}

async function start(): Promise<void> {
  if (!vscode.workspace.isTrusted) throw new Error("A session needs a trusted workspace.");
  requireSaved();
  const stopping = stop();
  const stopsBefore = stops;
  await stopping;
  const settings = vscode.workspace.getConfiguration("semaprax");
  const paths: Paths = {
    compilerPath: settings.get("compilerPath", ""),
    manifestPath: settings.get("manifestPath", ""),
    hostPolicyPath: settings.get("hostPolicyPath", ""),
  };
  const controller = await Controller.open(await connect(paths));
  if (stops !== stopsBefore) {
    await controller.stop();
    throw new Late();
  }
  running = { controller, watcher: watch(paths, () => controller.invalidate("disk")) };
  tell("The session has started.");
}

async function stop(): Promise<void> {
  const session = running;
  running = undefined;
  stops++;
  session?.watcher.dispose();
  await session?.controller.stop();
}

async function refresh(): Promise<void> {
  await saved().refresh();
  tell("The session is refreshed.");
}

async function openCandidate(): Promise<void> {
  await saved().openCandidate();
  tell("A candidate with no changes is open.");
}

/** The intention is the command's argument, the active JSON document, or what the user types. */
async function applyIntent(argument?: unknown): Promise<void> {
  saved();
  const prompt = { title: "Apply Intention", prompt: "One intention, as JSON", ignoreFocusOut: true };
  const json = typeof argument === "string" ? argument : (activeIntention() ?? (await vscode.window.showInputBox(prompt)));
  if (json === undefined) return;
  await show("candidate.diff", (await saved().applyIntent(json)) || "No source differs from the base.\n");
}

async function runCandidateTests(): Promise<void> {
  const controller = saved();
  const options = { location: vscode.ProgressLocation.Notification, title: "Candidate tests", cancellable: true };
  const outcome = await vscode.window.withProgress(options, (progress, token) => {
    token.onCancellationRequested(() => showingErrors(() => controller.cancelTests()));
    return controller.runTests((message) => progress.report({ message }));
  });
  if (outcome.state === "cancelled") {
    return tell(`The candidate tests were cancelled after ${outcome.stepsUsed} steps. There is no report.`);
  }
  if (outcome.passed) tell("The candidate tests passed in the interpreter.");
  else complain(`The candidate tests did not pass: ${failedTests(outcome.report).join(", ")}`);
  await show("test-report.json", outcome.report);
}

function activeIntention(): string | undefined {
  const document = vscode.window.activeTextEditor?.document;
  if (document?.languageId !== "json" || document.uri.scheme === SCHEME) return undefined;
  return /"kind"\s*:/.test(document.getText()) && /"target"\s*:/.test(document.getText()) ? document.getText() : undefined;
}

function watch(paths: Paths, changed: () => void): vscode.Disposable {
  const manifest = paths.manifestPath;
  const root = basename(manifest) === "semaprax.toml" ? dirname(manifest) : manifest;
  const pattern = new vscode.RelativePattern(vscode.Uri.file(root), "{**/*.spx,semaprax.toml}");
  const watcher = vscode.workspace.createFileSystemWatcher(pattern);
  return vscode.Disposable.from(watcher, watcher.onDidChange(changed), watcher.onDidCreate(changed), watcher.onDidDelete(changed));
}

function isUnsavedSource(document: vscode.TextDocument): boolean {
  return document.isDirty && (document.fileName.endsWith(".spx") || basename(document.fileName) === "semaprax.toml");
}

function requireSaved(): void {
  const unsaved = vscode.workspace.textDocuments.find(isUnsavedSource);
  if (unsaved) throw new Error(`Save ${basename(unsaved.fileName)} first: the session sees only saved files.`);
}

function started(): Controller {
  if (!running) throw new Error("There is no session. Run SEMAPRAX: Start Session.");
  return running.controller;
}

function saved(): Controller {
  requireSaved();
  return started();
}

async function show(name: string, content: string): Promise<void> {
  const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${++documentsShown}/${name}` });
  documents.set(uri.path, content);
  await vscode.window.showTextDocument(uri);
}

function tell(message: string): void {
  void vscode.window.showInformationMessage(message);
}

/** A notification turns `[text](command:...)` into a link, and these messages can quote a source. */
function complain(message: string): void {
  void vscode.window.showErrorMessage(message.replaceAll("](", "] ("));
}

async function showingErrors(run: () => unknown): Promise<void> {
  try {
    await run();
  } catch (error) {
    complain((error as Error).message);
  }
}
