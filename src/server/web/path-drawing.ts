import { html } from "hono/html";
import type { StatusDocument } from "../../core/api/documents.js";
import { counted, thousands } from "../../core/base/display.js";
import { siblingSides } from "../../core/log/tree.js";
import type { Html } from "../../render/html/text.js";

const [WIDTH, MIDDLE, BOX_WIDTH, BOX_HEIGHT, GAP, LEVEL_HEIGHT] = [340, 170, 250, 42, 20, 13];

interface Stop {
  title: string;
  detail: string;
  isReached: boolean;
  /** The hashes joined in on the way here: true for one that stands to the left. */
  siblings?: boolean[];
}

function stopsOf({ canonical_sha256, log, calendars = [], bitcoin }: StatusDocument): Stop[] {
  const chain = bitcoin?.network === "mainnet" ? "Bitcoin" : "Simulated";
  return [
    { title: "This record", detail: `${canonical_sha256.slice(0, 24)}…`, isReached: true },
    {
      title: log ? `Log entry ${thousands(log.index)}` : "Log entry",
      detail: "the record and its filing note",
      isReached: Boolean(log),
    },
    {
      title: "Signed checkpoint",
      detail: log ? `the root of ${counted(log.size, "entry", "entries")}` : "not yet",
      isReached: Boolean(log),
      siblings: log ? siblingSides(log.index, log.size) : [],
    },
    {
      title: "OpenTimestamps",
      detail: calendars.length > 0 ? counted(calendars.length, "calendar") : "not yet",
      isReached: calendars.length > 0,
    },
    {
      title: bitcoin ? `${chain} block ${bitcoin.height}` : "Block",
      detail: bitcoin ? `…${bitcoin.hash.slice(-24)}` : "not yet",
      isReached: Boolean(bitcoin),
    },
  ];
}

const siblingAt = (y: number, isLeft: boolean) => {
  const x = MIDDLE + (isLeft ? -44 : 44);
  return html`<line x1="${x}" y1="${y - 8}" x2="${MIDDLE}" y2="${y}"/><circle cx="${x}" cy="${y - 8}" r="4"/>`;
};

/** The record's own path: each side branch is one real hash of its inclusion proof. */
export function pathDrawing(status: StatusDocument): Html {
  const stops = stopsOf(status);
  let bottom = 1;
  const shapes = stops.map(({ title, detail, isReached, siblings = [] }, i) => {
    const from = bottom;
    const top = i === 0 ? from : from + GAP + siblings.length * LEVEL_HEIGHT;
    bottom = top + BOX_HEIGHT;
    return html`
      ${siblings.map((isLeft, level) => siblingAt(from + GAP + level * LEVEL_HEIGHT, isLeft))}
      <line class="${isReached ? "spine" : "awaited"}" x1="${MIDDLE}" y1="${from}" x2="${MIDDLE}" y2="${top}"/>
      <rect class="${isReached ? "" : "awaited"}" x="${MIDDLE - BOX_WIDTH / 2}" y="${top}" width="${BOX_WIDTH}" height="${BOX_HEIGHT}" rx="4"/>
      <text x="${MIDDLE}" y="${top + 18}">${title}</text><text class="aside" x="${MIDDLE}" y="${top + 34}">${detail}</text>`;
  });
  const description = stops.map(({ title, detail }) => `${title}: ${detail}`).join("; ");
  return html`<figure>
    <svg viewBox="0 0 ${WIDTH} ${bottom + 1}" role="img" aria-label="${description}">${shapes}</svg>
    <figcaption class="faint">Each step hashes the one above it. A side branch is a hash of other entries in the log.</figcaption>
  </figure>`;
}
