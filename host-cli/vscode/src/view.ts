// The Affected Tests view. It asks again after each save, but only while it can be seen.

import * as vscode from "vscode";
import { type Row, affectedTests } from "./affected";

const VIEW = "testsift.affectedTests";
const SETTLE_MS = 300;

export function registerAffectedTests(): vscode.Disposable {
  const provider = new Provider();
  const view = vscode.window.createTreeView(VIEW, { treeDataProvider: provider });
  let timer: NodeJS.Timeout | undefined;
  const updateSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(() => view.visible && provider.update(), SETTLE_MS);
  };
  return vscode.Disposable.from(
    view,
    provider,
    { dispose: () => clearTimeout(timer) },
    view.onDidChangeVisibility(updateSoon),
    vscode.window.onDidChangeWindowState((window) => window.focused && updateSoon()),
    vscode.workspace.onDidSaveTextDocument(updateSoon),
    vscode.workspace.onDidDeleteFiles(updateSoon),
    vscode.workspace.onDidRenameFiles(updateSoon),
    vscode.workspace.onDidChangeConfiguration(updateSoon),
    vscode.commands.registerCommand("testsift.showAffectedTests", async () => {
      provider.update();
      await vscode.commands.executeCommand(`${VIEW}.focus`);
    }),
  );
}

class Provider implements vscode.TreeDataProvider<Row> {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly stopped = new AbortController();
  private roots: Row[] = [];

  update(): void {
    this.changed.fire();
  }

  async getChildren(row?: Row): Promise<Row[]> {
    if (row) return row.children ?? [];
    this.roots = await Promise.all((vscode.workspace.workspaceFolders ?? []).map((folder) => this.ask(folder)));
    return this.roots;
  }

  getTreeItem(row: Row): vscode.TreeItem {
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    const item = new vscode.TreeItem(row.label, !row.children?.length ? None : this.roots.includes(row) ? Expanded : Collapsed);
    item.description = row.description;
    item.iconPath = row.icon === undefined ? undefined : new vscode.ThemeIcon(row.icon);
    return item;
  }

  dispose(): void {
    this.stopped.abort();
    this.changed.dispose();
  }

  private async ask(folder: vscode.WorkspaceFolder): Promise<Row> {
    const settings = vscode.workspace.getConfiguration(undefined, folder);
    const query = {
      program: settings.get<string>("semaprax.compilerPath") || "testsift",
      folder: folder.uri.fsPath,
      base: settings.get<string>("testsift.base"),
      buildRoot: settings.get<string>("testsift.buildRoot"),
    };
    const failed = (error: Error): Row => ({ label: error.message, icon: "error" });
    return { ...(await affectedTests(query, this.stopped.signal).catch(failed)), description: folder.name };
  }
}
