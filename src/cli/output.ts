import { styleText } from "node:util";
import type { Result } from "../core/base/checks.js";
import { printable, printableJson, thousands } from "../core/base/display.js";
import type { Section } from "../core/records/description.js";
import { type Output, writeOutput } from "../disk/output.js";
import { type Line, textOf } from "../render/terminal.js";

export const EXIT = { ok: 0, failed: 1, unchecked: 2 } as const;
export type Exit = (typeof EXIT)[keyof typeof EXIT];

export interface JsonOption {
  json?: boolean;
}

type Stream = NodeJS.WriteStream;

const COLOURS = { ok: "green", failed: "red", unchecked: "yellow" } as const;

const styled = (style: Parameters<typeof styleText>[0], text: string, stream: Stream) =>
  stream.isTTY && stream.hasColors()
    ? styleText(style, printable(text), { validateStream: false })
    : printable(text);

/** One that is not a string is left out, so that a line can be written as `condition && "text"`. */
export type OptionalLine = string | false | null | undefined;

/** Every line that we print passes through here or through `styled`, so no record can drive the terminal. */
const write = (stream: Stream, lines: OptionalLine[]) =>
  void stream.write(lines.map((line) => (typeof line === "string" ? `${printable(line)}\n` : "")).join(""));

export const say = (...lines: OptionalLine[]): void => write(process.stdout, lines);
/** For what is not the result: progress, warnings, errors. */
export const mention = (...lines: OptionalLine[]): void => write(process.stderr, lines);

export const sayJson = (value: object): void =>
  void process.stdout.write(`${printableJson(JSON.stringify(value, null, 2))}\n`);

export const sayJsonLine = (value: object): void =>
  void process.stdout.write(`${printableJson(JSON.stringify(value))}\n`);

/** Writes a file that a flag names, or standard output if that is `-`. */
export async function writeResult(path: string, content: string, output: Output): Promise<void> {
  if (path === "-") process.stdout.write(content);
  else await writeOutput(path, content, output);
}

/** One line that starts with its result, in colour on a terminal. */
export function sayResult(result: Result, text: string): void {
  process.stdout.write(`${styled(COLOURS[result], result.padEnd(9), process.stdout)}  ${printable(text)}\n`);
}

/** The same result, for programs or for people. */
export function report({ json }: JsonOption, value: object, ...lines: OptionalLine[]): void {
  if (json) sayJson(value);
  else say(...lines);
}

export const sayLines = (lines: Line[], stream: Stream = process.stdout): void =>
  void stream.write(textOf(lines, (result, text) => styled(COLOURS[result], text, stream)));

const LABEL_WIDTH = "conduct record › measured by domain".length;

export function mentionSections(sections: Section[]): void {
  for (const { title, rows } of sections) {
    process.stderr.write(`${styled("bold", title, process.stderr)}\n`);
    mention(...rows.map(([label, value]) => `  ${label.padEnd(LABEL_WIDTH)}  ${value}`));
  }
}

export function inColumns(rows: string[][]): string[] {
  const widthOf = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = rows[0]?.map((_, column) => widthOf(column)) ?? [];
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

const BAR_WIDTH = 30;

/** Redrawn on a terminal. Elsewhere, a line every ten seconds, so that a quick job prints none. */
export function progressBar(label: string): { update(done: number, total: number): void; end(): void } {
  const { stderr } = process;
  let lastDrawn = stderr.isTTY ? 0 : Date.now();
  return {
    update(done, total) {
      if (Date.now() - lastDrawn < (stderr.isTTY ? 100 : 10_000)) return;
      lastDrawn = Date.now();
      const bar = "#"
        .repeat(Math.floor((BAR_WIDTH * Math.min(done, total)) / Math.max(total, 1)))
        .padEnd(BAR_WIDTH, "-");
      const line = `${label} [${bar}] ${thousands(done)} of ${thousands(total)}`;
      stderr.write(stderr.isTTY ? `\r${line}` : `${line}\n`);
    },
    end: () => void (stderr.isTTY && stderr.write("\r\x1b[K")),
  };
}

export function withProgress<T>(
  label: string,
  work: (onProgress: (done: number, total: number) => void) => Promise<T>,
): Promise<T> {
  const bar = progressBar(label);
  return work(bar.update).finally(bar.end);
}
