// Words, signs and small parts that the whole page shares.
import { h } from "./dom.js";

// Each state has a sign as well as a colour.
export const signs = { Current: "✓", Upgrading: "▲", New: "+", Failed: "✕", Held: "‖", Outdated: "·", Unknown: "?", Unselected: "–" };

export const sign = (state) => h("i.sign", { "data-state": state, "aria-hidden": "true" }, signs[state]);

export const stateWords = (cell) => [cell.phase || (cell.state === "Unselected" ? "No rollout" : cell.state), cell.notReady && "not Ready"].filter(Boolean).join(", ");

const numbers = new Intl.NumberFormat("en");
export const number = (n) => numbers.format(n);
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function lasting(milliseconds) {
  const s = Math.max(0, Math.round(milliseconds / 1000));
  const pair = (n, size, large, small) => `${Math.floor(n / size)} ${large}` + (n % size ? ` ${n % size} ${small}` : "");
  if (s < 120) return `${s} s`;
  if (s < 600) return pair(s, 60, "min", "s");
  if (s < 90 * 60) return `${Math.round(s / 60)} min`;
  if (s < 48 * 3600) return pair(Math.round(s / 60), 60, "h", "min");
  return pair(Math.round(s / 3600), 24, "d", "h");
}

export const since = (time) => lasting(Date.now() - new Date(time));

// clock is a time in the reader's zone, with its day if that is not today.
export function clock(time, seconds = true) {
  const t = new Date(time);
  const day = t.toDateString() === new Date().toDateString() ? "" : t.toLocaleDateString("en-GB", { day: "numeric", month: "short" }) + " ";
  return day + t.toTimeString().slice(0, seconds ? 8 : 5);
}

export const timeZone = new Intl.DateTimeFormat("en", { timeZoneName: "short" }).formatToParts().find((part) => part.type === "timeZoneName").value;

export const nodeAddress = (name) => "#node=" + encodeURIComponent(name);
export const nodeLink = (name) => h("a", { key: name, href: nodeAddress(name) }, name);

// nodeLinks is a sample of so many nodes.
export function nodeLinks(names, count) {
  return names?.length > 0 && h("p.names", null, names.map(nodeLink), count > names.length && h("span.soft", null, `and ${number(count - names.length)} more`));
}

export const remedy = (text) => text && h("p.remedy", null, text);

// facts are versions and the like, as a NodeUpgrade has them.
export function facts(all) {
  return Object.entries(all ?? {}).map(([name, value]) => `${name} ${typeof value === "object" ? JSON.stringify(value) : value}`).join(", ");
}
