// Finds a node by its name or its state.
import { draw, h } from "./dom.js";
import { number, sign, stateWords } from "./words.js";

const maxShown = 10;

export function search(board, open) {
  const input = document.getElementById("find"), list = document.getElementById("found");
  let found = [], at = 0;

  function look() {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean), byName = new Map();
    for (const { name: pool = "", zones } of [...(board().pools ?? []), { zones: board().others ?? [] }]) {
      for (const cell of zones.flatMap((zone) => zone.cells)) {
        const text = `${cell.name} ${cell.state} ${stateWords(cell)}`.toLowerCase();
        if (!byName.has(cell.name) && words.every((word) => text.includes(word))) byName.set(cell.name, { ...cell, pool });
      }
    }
    const exact = byName.get(words[0]);
    [found, at] = [[...new Set([exact, ...byName.values()])].filter(Boolean), 0];
    show(words.length > 0);
  }

  function show(expanded) {
    list.hidden = !expanded;
    input.setAttribute("aria-expanded", expanded);
    input.setAttribute("aria-activedescendant", expanded && found.length > 0 ? `found-${at}` : "");
    draw(list, expanded && [
      found.slice(0, maxShown).map((cell, i) => h("li", { id: `found-${i}`, role: "option", "aria-selected": String(i === at), onclick: () => choose(cell) },
        sign(cell.state), h("b", null, cell.name), h("span.soft", null, [stateWords(cell), cell.pool].filter(Boolean).join(" · ")))),
      found.length > maxShown && h("li.soft", { role: "presentation" }, `and ${number(found.length - maxShown)} more`),
      found.length === 0 && h("li.soft", { role: "presentation" }, "No node has that name or state."),
    ]);
  }

  function choose(cell) {
    show(false);
    open(cell.name);
  }

  // No name has a slash, so it is only ever the shortcut.
  input.addEventListener("beforeinput", (event) => event.data === "/" && event.preventDefault());
  input.addEventListener("input", look);
  input.addEventListener("click", look);
  input.addEventListener("blur", () => show(false));
  // A click on the list must not take the focus, which would close it.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (list.hidden && (step || event.key === "Enter")) look();
    else if (step) {
      at = Math.max(0, Math.min(at + step, found.length - 1, maxShown - 1));
      show(true);
    } else if (event.key === "Enter" && found[at]) choose(found[at]);
    else if (event.key === "Escape" && !list.hidden) show(false);
    else return;
    event.preventDefault();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
}
