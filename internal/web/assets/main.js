// Asks the server for news, and draws the page.
import { draw, h } from "./dom.js";
import { findings } from "./findings.js";
import { map } from "./map.js";
import { story } from "./node.js";
import { overview, pool } from "./pool.js";
import { search } from "./search.js";
import { clock, nodeAddress, since, timeZone } from "./words.js";

const askEvery = 1000, askAtFirst = 200, patience = 5000;
// After a sleep, or in a tab that the browser has slowed down, an answer this old is not called live.
const maxAge = 15000;

const [source, alarm, main, panel] = ["source", "alarm", "board", "node"].map((id) => document.getElementById(id));

let board = { loading: true }, tag, answered = Date.now(), gone = false;
// The node whose panel is open, what is known of it, and where the focus was before.
let chosen = null, told, opener;

async function ask(address, headers) {
  const response = await fetch(address, { headers, signal: AbortSignal.timeout(patience) });
  if (response.status === 304) return {};
  if (!response.ok) throw new Error(response.statusText);
  return { body: await response.json(), tag: response.headers.get("ETag") };
}

async function askForNode() {
  const name = chosen;
  if (name === null || board.loading) return;
  const { body } = await ask("data/node?name=" + encodeURIComponent(name));
  if (name === chosen) told = body;
}

async function follow() {
  let waiting = false;
  try {
    const news = await ask("data/overview", tag ? { "If-None-Match": tag } : {});
    // What is on the page stays until there is something to put in its place.
    waiting = news.body?.loading && !news.body.stale;
    if (news.body?.loading && !board.loading) board = { ...board, stale: news.body.stale || "it is being read again", seen: board.seen ?? answered };
    else if (news.body) board = news.body;
    tag = news.tag ?? tag;
    await askForNode();
    [answered, gone] = [Date.now(), false];
  } catch {
    gone = true;
  }
  setTimeout(follow, waiting ? askAtFirst : askEvery);
  show();
}

// trouble says why the page may be wrong, if it may.
function trouble() {
  if (gone) return { title: "No answer from refit ui", seen: board.seen ?? answered, cause: "It has stopped, or the way to it is lost. This page goes on when it is back." };
  if (board.stale) return { title: board.loading ? "The cluster cannot be read" : "Out of date", seen: board.seen, cause: `Refit keeps trying: ${board.stale}` };
  if (Date.now() - answered > maxAge) return { title: "Out of date", seen: answered, cause: "This page was asleep, and is catching up." };
  return null;
}

function show() {
  const wrong = trouble(), pools = board.pools ?? [];
  const worst = ["bad", "warning"].map((tone) => pools.find((p) => p.answers.tone === tone)).find(Boolean) ?? pools.find((p) => p.phase !== "Complete") ?? pools[0];
  document.title = [wrong?.title ?? (worst && `${worst.name}: ${worst.answers.headline}, ${worst.nodes?.current ?? 0}/${worst.nodes?.total ?? 0}`), "Refit"].filter(Boolean).join(" · ");
  document.body.classList.toggle("stale", wrong !== null);
  draw(source,
    h("span.pulse", { "data-tone": wrong ? "bad" : board.loading ? "calm" : "good" }, wrong ? `Not live${wrong.seen ? " for " + since(wrong.seen) : ""}` : board.loading ? "Loading" : "Live"),
    h("span", null, board.cluster),
    !board.loading && h("span", { title: board.engine?.identity }, board.engine ? `Engine: refit ${board.engine.command}` : "No engine is running"),
    h("span", null, `Times in ${timeZone}`));
  draw(alarm, wrong && h("p", null, h("strong", null, wrong.title + ". "), !board.loading && wrong.seen && `What you see is from ${clock(wrong.seen)}. `, wrong.cause));
  draw(main, board.loading ? !wrong && h("p.card", null, "Reading the cluster…") : [
    pools.length === 0 && h("p.card", null, "There are no rollouts. To start one, run: ", h("code", null, "refit apply -f FILE")),
    pools.length > 1 && overview(pools),
    pools.map((p) => pool(p, chosen)),
    pools.length > 0 && findings(board.checks),
    board.others.length > 0 && h("section.card", { id: "others" }, h("h2", null, "Nodes in no rollout"), map("/others", "Nodes in no rollout", board.others, chosen)),
  ]);
  panel.hidden = chosen === null;
  draw(panel, chosen !== null && story(chosen, told, close));
}

function close() {
  history.pushState(null, "", location.pathname);
  navigate();
}

// The address names the open node, so that it can be reloaded, and Back works.
function navigate() {
  const was = chosen;
  chosen = new URLSearchParams(location.hash.slice(1)).get("node");
  if (chosen === was) return;
  if (chosen !== null && !panel.contains(document.activeElement)) opener = document.activeElement;
  told = undefined;
  show();
  (chosen !== null ? panel : opener?.isConnected ? opener : main).focus({ preventScroll: true });
  // The next round reports a server that is gone.
  askForNode().then(show, () => {});
}

addEventListener("hashchange", navigate);
addEventListener("redraw", show);
document.addEventListener("visibilitychange", show);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && chosen !== null && !event.defaultPrevented) close();
});
search(() => board, (name) => (name === chosen ? panel.focus() : (location.hash = nodeAddress(name))));
navigate();
follow();
