// Installs the packaged extension in code-server and uses it through headless Chromium, on loopback.
// $CODE_SERVER and $CHROMIUM name the programs if they are not on PATH. Leaves out/editor.png.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type Page, chromium } from "playwright-core";
import { Project, endless, rename, scratch } from "./support";

const PATIENCE_MS = 120_000;
const out = join(__dirname, "..");
const codeServer = process.env.CODE_SERVER ?? "code-server";
const data = join(scratch, "editor");
const own = ["--config", join(data, "config.yaml"), "--user-data-dir", data, "--extensions-dir", join(data, "extensions")];
/** An empty gallery keeps code-server from asking a marketplace. */
const env = { ...process.env, EXTENSIONS_GALLERY: "{}", XDG_DATA_HOME: data };

function install(project: Project): void {
  const settings = {
    ...Object.fromEntries(Object.entries(project.paths).map(([name, path]) => [`semaprax.${name}`, path])),
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": true,
    "extensions.autoCheckUpdates": false,
    "files.autoSave": "off",
    "git.enabled": false,
    "json.schemaDownload.enable": false,
    "telemetry.telemetryLevel": "off",
  };
  for (const scope of ["Machine", "User"]) {
    mkdirSync(join(data, scope), { recursive: true });
    writeFileSync(join(data, scope, "settings.json"), JSON.stringify(settings));
  }
  writeFileSync(join(data, "config.yaml"), "auth: none\nbind-addr: 127.0.0.1:0\n");
  execFileSync(codeServer, [...own, "--install-extension", join(out, "testsift.vsix")], { env, stdio: "inherit" });
}

async function use(page: Page, project: Project): Promise<void> {
  const input = page.locator(".quick-input-widget input");
  const sees = async (where: string, what: RegExp) => {
    const found = page.locator(where).filter({ hasText: what }).first();
    await found.waitFor();
    console.log(`saw: ${(await found.innerText()).replace(/\s+/g, " ").slice(0, 100)}`);
    return found;
  };
  const told = (what: RegExp) => sees(".notification-list-item", what);
  const choose = async (typed: string, row: string) => {
    await page.keyboard.press("F1");
    await input.fill(typed);
    await page.locator(".quick-input-list .monaco-list-row").filter({ hasText: row }).first().click();
  };
  const command = (title: string) => choose(`>${title}`, title);
  const apply = async (intent: string) => {
    await command("SEMAPRAX: Apply Intention");
    await page.getByText("One intention, as JSON").waitFor();
    await input.fill(intent);
    await page.keyboard.press("Enter");
  };
  const runAgain = async () => {
    await command("Notifications: Clear All Notifications");
    await command("SEMAPRAX: Refresh Session");
    await told(/is refreshed/);
    await command("SEMAPRAX: Run Candidate Interpreter Tests");
    return told(/Candidate tests: running/);
  };

  await sees(".pane-header", /Affected Tests/i);
  await command("SEMAPRAX: Start Session");
  await told(/has started/);
  await command("SEMAPRAX: Open Candidate");
  await told(/no changes is open/);
  await apply(rename);
  await sees(".view-line", /\+fn\slimit/);
  await command("SEMAPRAX: Run Candidate Interpreter Tests");
  await told(/tests passed/);
  await sees(".view-line", /base_project_revision/);
  assert.equal(project.run("git", "status", "--porcelain"), "");

  // So many that the task outlasts the slowest click.
  project.withSpinningCases(3000).commit();
  await command("Notifications: Clear All Notifications");
  await command("SEMAPRAX: Start Session");
  await told(/has started/);
  await command("SEMAPRAX: Open Candidate");
  await told(/no changes is open/);
  await apply(endless);
  await sees(".tab.active", /candidate\.diff/);
  await (await runAgain()).getByRole("button", { name: "Cancel" }).click();
  await told(/cancelled after \d+ steps/);
  await runAgain();
  await command("SEMAPRAX: Cancel Candidate Interpreter Tests");
  await told(/cancelled after \d+ steps/);

  await command("testsift: Show Affected Tests");
  await sees(".monaco-list-row", /0 of \d+ tests affected/);
  await choose("src/policy.spx:39", "policy.spx");
  await sees(".tab.active", /policy\.spx/);
  await runAgain();
  await command("View: Focus Active Editor Group");
  await page.keyboard.type("0 + ");
  await told(/the result was dropped/);
  await command("SEMAPRAX: Open Candidate");
  await told(/Save policy\.spx first/);
  await page.keyboard.press("Control+S");
  await sees(".monaco-list-row", /^1 of \d+ tests affected/);
  await sees(".monaco-list-row", /backoff/);
}

async function main(): Promise<void> {
  const project = new Project().commit();
  install(project);
  const quiet = ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust", "--disable-proxy"];
  const server = spawn(codeServer, [...own, ...quiet], { env, detached: true, stdio: ["ignore", "pipe", "inherit"] });
  try {
    const address = await new Promise<string>((resolve, reject) => {
      void once(server, "exit").then(() => reject(new Error("code-server ended")), reject);
      createInterface(server.stdout).on("line", (line) => /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.forEach(resolve));
    });
    const browser = await chromium.launch({
      executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
      args: ["--disable-gpu", "--disable-quic", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
      timeout: PATIENCE_MS,
    });
    const page = await browser.newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    try {
      await page.goto(`${address}/?folder=${encodeURIComponent(project.root)}`);
      await use(page, project);
    } finally {
      await page.screenshot({ path: join(out, "editor.png") });
      await browser.close();
    }
  } finally {
    if (server.pid && server.exitCode === null) process.kill(-server.pid);
  }
  console.log("The packaged extension ran, cancelled and dropped test tasks in a real extension host.");
}

void main();
