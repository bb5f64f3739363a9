// Shows the view that the address names, and hands it the keys.
//
// A view is `async (parameters, signal) => ({ element, keys })`. The signal tells it that it was
// left. Its keys are a list of `[names, description, action]`.

import { address, here } from "./api.js";
import { areasView } from "./areas.js";
import { about } from "./data.js";
import { facts, fill, h, openDialog, toast } from "./dom.js";
import { heatView } from "./heat.js";
import { liveView } from "./live.js";
import { overview } from "./overview.js";
import { replayView } from "./replay.js";

const VIEWS = [
  { view: "overview", label: "Overview", show: overview },
  { view: "replay", label: "Replay", show: replayView },
  { view: "stimuli", label: "Stimuli", show: heatView },
  { view: "areas", label: "Areas", show: areasView },
  ...(about.is_study ? [{ view: "session", label: "Session", show: liveView }] : []),
];
const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };
const EVERYWHERE = [
  [
    VIEWS.map((_, n) => String(n + 1)),
    "Go to a view",
    (key) => location.hash = address({ view: VIEWS[key - 1].view }),
  ],
  [["/"], "Filter or search", () => document.querySelector(".search")?.focus()],
  [["?"], "Show these keys", showKeys],
];

let keys = [];
let loading;
let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = leaving = new AbortController();
  const parameters = here();
  const current = VIEWS.find(({ view }) => view === parameters.view) ?? VIEWS[0];
  if (!parameters.view) history.replaceState(null, "", `#${current.view}`);
  const links = VIEWS.map(({ view, label }) =>
    h("a", { href: address({ view }), ariaCurrent: view === current.view ? "page" : null }, label)
  );
  fill(document.querySelector("nav"), links);
  const main = Object.assign(document.querySelector("main"), { ariaBusy: "true" });
  // One view loads at a time, so a key that is held down skips those in between.
  await loading;
  if (signal.aborted) return;
  loading = current.show(parameters, signal).catch((error) => (
    { element: h("p.empty.bad", { role: "alert" }, error.message) }
  ));
  const shown = await loading;
  if (signal.aborted) return;
  keys = shown.keys ?? [];
  const focused = document.activeElement.ariaLabel;
  fill(main, shown.element).ariaBusy = "false";
  main.querySelector(".list [aria-current]")?.scrollIntoView({ block: "center" });
  [...main.querySelectorAll("select")].find((menu) => menu.ariaLabel === focused)?.focus();
}

function showKeys() {
  const rows = [...keys, ...EVERYWHERE].map(([names, description]) => [
    names.map((name) => h("kbd", {}, name.replace(/Arrow\w+|^ $/, (key) => KEY_NAMES[key]))),
    description,
  ]);
  openDialog(h("h2", {}, "Keys"), facts(rows), h("p.muted", {}, "Escape closes this."));
}

function press(event) {
  const { key, target } = event;
  if (!key || event.altKey || document.querySelector("dialog")) return;
  if (target.matches("input:not([type=checkbox]), select")) {
    if (key === "Escape") target.blur();
    return;
  }
  if (key === "Enter" && target.matches("a, button, summary")) return;
  if (key === " " && target.matches("input, summary")) return;
  const plain = key.length === 1 ? key.toLowerCase() : key;
  const name = event.ctrlKey || event.metaKey ? `Ctrl+${plain}` : plain;
  const action = [...keys, ...EVERYWHERE].find(([names]) => names.includes(name))?.[2];
  if (!action) return;
  event.preventDefault();
  action(name, event);
}

addEventListener("hashchange", show);
addEventListener("keydown", press);
addEventListener("pointerover", ({ target }) => {
  const isCut = target.matches(".clip") && target.scrollWidth > target.clientWidth;
  if (isCut) target.title = target.textContent;
});
addEventListener("unhandledrejection", ({ reason }) => toast(reason.message, true));
document.querySelector("#help").onclick = showKeys;
show();
