// The nodes of a pool by zone. A map is one stop for the Tab key, and the arrows move within it.
import { h } from "./dom.js";
import { nodeAddress, number, plural, signs, stateWords } from "./words.js";

// Up to maxTiles nodes have their names on the map, and up to maxRoomy larger squares.
const maxTiles = 72, maxRoomy = 800;

const size = (zones) => zones.reduce((sum, zone) => sum + zone.cells.length, 0);
export const crowded = (zones) => size(zones) > maxRoomy;

// maps holds for each map the node that its cursor is on, and its cells as they were last described.
const maps = new Map();

const cellID = (id, name) => `cell:${id}:${name}`;
const notable = (cell) => cell.notReady || ["Upgrading", "Failed", "Held"].includes(cell.state);

export function map(id, label, zones, chosen) {
  if (!maps.has(id)) maps.set(id, { cells: new Map() });
  const state = maps.get(id);
  // Most redraws only move the clocks on.
  if (state.made?.zones !== zones || state.made.cursor !== state.cursor || state.chosen !== chosen) {
    state.made = { parts: describeMap(id, label, zones, chosen, state), zones, cursor: state.cursor };
  }
  return state.made.parts;
}

function describeMap(id, label, zones, chosen, state) {
  const all = zones.flatMap((zone) => zone.cells), tiles = all.length <= maxTiles;
  if (all.length === 0) return h("p.soft", null, "It has no nodes.");
  if (chosen !== state.chosen && all.some((cell) => cell.name === chosen)) state.cursor = chosen;
  const cursor = all.find((cell) => cell.name === state.cursor) ?? all[0];
  const before = state.cells;
  [state.chosen, state.cells] = [chosen, new Map()];
  // An unchanged description is the same object, which draw skips.
  const describe = (cell) => {
    const look = [cell.state, stateWords(cell), tiles, cell === cursor, cell.name === chosen].join();
    const old = before.get(cell.name), made = old?.look === look ? old : { look, element: element(id, cell, tiles, cell === cursor, cell.name === chosen) };
    state.cells.set(cell.name, made);
    return made.element;
  };
  return [
    h("div.map", {
      class: tiles ? "tiles" : crowded(zones) ? "crowded" : "roomy", role: "listbox", tabindex: 0, "aria-label": label,
      "aria-activedescendant": cellID(id, cursor.name),
      onkeydown: (event) => press(event, id, zones, cursor),
      onclick: (event) => event.target.closest(".cell") && (location.hash = nodeAddress(event.target.closest(".cell").dataset.name)),
    }, zones.map((zone) => h("div.zone", { key: zone.name, role: "group", "aria-label": zone.name || "No zone" },
      h("p", { "aria-hidden": "true" }, h("b", null, zone.name || "No zone"), h("span.soft", null, tally(zone.cells))),
      h("div.cells", null, zone.cells.map(describe))))),
    h("p.keys", { "aria-hidden": "true" }, h("b", null, `${cursor.name}: ${stateWords(cursor)}`), " Arrows move. N goes to the next node that is upgrading, held or in trouble. Enter opens."),
  ];
}

function tally(cells) {
  const current = cells.filter((cell) => cell.state === "Current").length;
  return cells[0].state === "Unselected" ? plural(cells.length, "node") : `${number(current)} of ${number(cells.length)} current`;
}

function element(id, cell, tile, isCursor, isChosen) {
  const words = `${cell.name}: ${stateWords(cell)}`;
  return h("div.cell", {
    key: cell.name, id: cellID(id, cell.name), role: "option", title: words, "aria-label": words, "aria-selected": String(isChosen),
    class: [isCursor && "cursor", cell.notReady && "down"].filter(Boolean).join(" "), "data-name": cell.name, "data-state": cell.state,
  }, tile ? [h("b", null, h("bdi", null, short(cell.name))), h("span", null, `${signs[cell.state]} ${stateWords(cell)}`)] : cell.state !== "Outdated" && signs[cell.state]);
}

// short leaves out a domain, which all nodes share.
const short = (name) => (/^[\d.]+$/.test(name) ? name : name.split(".")[0]);

function press(event, id, zones, cursor) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" || event.key === " ") {
    event.preventDefault();
    location.hash = nodeAddress(cursor.name);
    return;
  }
  const all = zones.flatMap((zone) => zone.cells), at = all.indexOf(cursor);
  const z = zones.findIndex((zone) => zone.cells.includes(cursor)), cells = zones[z].cells, i = cells.indexOf(cursor);
  const columns = getComputedStyle(document.getElementById(cellID(id, cursor.name)).parentElement).gridTemplateColumns.split(" ").length;
  const column = i % columns, above = zones[z - 1]?.cells, below = zones[z + 1]?.cells;
  const within = (cells, i) => cells?.[Math.min(i, cells.length - 1)];
  const lastRow = (cells) => Math.floor((cells.length - 1) / columns) * columns;
  const move = {
    ArrowLeft: () => all[at - 1],
    ArrowRight: () => all[at + 1],
    ArrowUp: () => cells[i - columns] ?? (above && within(above, lastRow(above) + column)),
    ArrowDown: () => (i < lastRow(cells) ? within(cells, i + columns) : within(below, column)),
    PageUp: () => (i > 0 ? cells : above)?.[0],
    PageDown: () => below?.[0],
    Home: () => all[0],
    End: () => all.at(-1),
    n: () => all.slice(at + 1).find(notable) ?? all.find(notable),
  }[event.key === "N" ? "n" : event.key];
  if (!move) return;
  event.preventDefault();
  const { name } = move() ?? cursor;
  maps.get(id).cursor = name;
  dispatchEvent(new Event("redraw"));
  document.getElementById(cellID(id, name)).scrollIntoView({ block: "nearest" });
}
