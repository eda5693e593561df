// Checks on what a server sends. Nothing that arrives is used before it has passed one.

import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";

export type Fields = Record<string, unknown>;

/** A response that is malformed, or belongs to something other than what was asked. */
export class Untrusted extends Error {
  constructor(what: string) {
    super(`The server's response was refused: ${what}.`);
  }
}

export function fields(value: unknown, what: string): Fields {
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new Untrusted(`${what} is not an object`);
  }
  return value as Fields;
}

export function parse(json: string, what: string): Fields {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    throw new Untrusted(`${what} is not JSON`);
  }
  return fields(value, what);
}

export function list(object: Fields, key: string): Fields[] {
  const value = object[key];
  if (!Array.isArray(value)) throw new Untrusted(`${key} is not an array`);
  return value.map((item) => fields(item, `an item of ${key}`));
}

export function text(object: Fields, key: string): string {
  const value = object[key];
  if (typeof value !== "string") throw new Untrusted(`${key} is not a string`);
  return value;
}

export function count(object: Fields, key: string): number {
  const value = object[key];
  if (typeof value !== "number" || !Number.isSafeInteger(value) || value < 0) {
    throw new Untrusted(`${key} is not a count`);
  }
  return value;
}

export function revision(object: Fields, key: string): string {
  const value = text(object, key);
  if (!/^sha256:[0-9a-f]{64}$/.test(value)) throw new Untrusted(`${key} is not a digest`);
  return value;
}

/** Requires each member of `expected` to be the same in `object`. */
export function expect(object: Fields, expected: Fields): void {
  for (const [key, value] of Object.entries(expected)) {
    if (!isDeepStrictEqual(object[key], value)) throw new Untrusted(`${key} is not as expected`);
  }
}

/** SHA-256 of the domain, a NUL, the content's length as a little-endian u64, and the content. */
export function digest(domain: string, content: string): string {
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(Buffer.byteLength(content)));
  return `sha256:${createHash("sha256").update(`${domain}\0`).update(length).update(content).digest("hex")}`;
}

/** Joins the chunks of a report, each of which must start where the last one ended. */
export async function assemble(maxBytes: number, fetch: (offset: number) => Promise<Fields>): Promise<string> {
  let report = "";
  let total: number | undefined;
  for (let offset = 0; offset !== total; ) {
    const chunk = await fetch(offset);
    total ??= count(chunk, "total_bytes");
    const end = offset + Buffer.byteLength(text(chunk, "chunk"));
    if (end === offset || end > total || total > maxBytes) throw new Untrusted("a chunk has an impossible size");
    expect(chunk, { offset, total_bytes: total, next_offset: end < total ? end : null, source_authority: false });
    report += text(chunk, "chunk");
    offset = end;
  }
  return report;
}
