// The participants and trials, and which of them the address asks for.

import { get, post, refresh, rowsOf } from "./api.js";
import { asText, button, fill, h, toast } from "./dom.js";

export const about = await get("about");
export const collate = new Intl.Collator("en", { numeric: true }).compare;
export const keyOf = ({ participant, task, trial }) => ({ participant, task, trial });
export const isExcluded = (trial) => Boolean(trial.operator_exclusion || trial._person.excluded);

const lower = (value) => asText(value).toLowerCase();
const ordered = (test) => (value, wanted) =>
  value != null &&
  test(typeof value === "number" ? value - numberOf(wanted) : collate(value, wanted));
const numberOf = (text) => Number(text.replace(",", "."));
const equals = (value, wanted) =>
  lower(value) === wanted.toLowerCase() || (wanted !== "" && value === numberOf(wanted));

export const TESTS = {
  "is": equals,
  "is not": (value, wanted) => !equals(value, wanted),
  "≥": ordered((difference) => difference >= 0),
  "≤": ordered((difference) => difference <= 0),
  "has": (value, wanted) => lower(value).includes(wanted.toLowerCase()),
};

let loaded;

/** Each trial also has its participant's columns, and their row as `_person`. */
export function tables({ anew = false } = {}) {
  if (anew || !loaded) loaded = load();
  loaded.catch(() => loaded = null);
  return loaded;
}

async function load() {
  const answer = await get("tables");
  const people = rowsOf(answer.participants);
  const byName = new Map(people.map((person) => [person.participant, person]));
  const own = Object.keys(answer.trials);
  const further = Object.keys(answer.participants).filter((name) => !own.includes(name));
  const trials = rowsOf(answer.trials).map((trial) => {
    const person = byName.get(trial.participant) ?? {};
    for (const name of further) trial[name] = person[name];
    return Object.assign(trial, { _person: person });
  });
  announce(answer);
  return { people, trials, own, columns: [...own, ...further.filter((name) => name !== "trials")] };
}

export function announce({ title, simulated }) {
  fill(document.querySelector("h1"), document.title = title || about.title || "gazelab");
  document.querySelector("#simulated").hidden = !simulated;
}

/** The conditions in an address, each `[column, test, value]`. */
export const conditionsOf = (filter) => JSON.parse(filter ?? "[]");

export function filtered(trials, filter) {
  const conditions = conditionsOf(filter);
  return trials.filter((trial) =>
    conditions.every(([column, test, wanted]) => TESTS[test](trial[column], wanted))
  );
}

/** By a column, or downwards by "-column". Missing values come last. */
export function sorted(rows, order) {
  if (!order) return rows;
  const [column, sign] = order.startsWith("-") ? [order.slice(1), -1] : [order, 1];
  return rows.toSorted(({ [column]: a }, { [column]: b }) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return sign * (typeof a === "string" ? collate(a, b) : a - b);
  });
}

export function distinct(rows, column) {
  const values = [...new Set(rows.map((row) => row[column]))].filter((value) => value != null);
  return values.sort((a, b) => typeof a === "string" ? collate(a, b) : a - b);
}

export function exportButton() {
  const run = async ({ currentTarget }) => {
    currentTarget.disabled = true;
    toast("Exporting…");
    const problems = await post("export").finally(() => currentTarget.disabled = false);
    await tables({ anew: true });
    toast(problems.join(" ") || "Exported.", problems.length > 0);
    refresh();
  };
  return button("Export", run, null, { title: "Bring new sessions into the dataset" });
}

export function noTrials() {
  const text = about.is_study
    ? "No trial has been exported yet. You can already draw areas, and watch a session."
    : "This dataset has no trials.";
  return { element: h("div.empty", {}, h("p", {}, text), about.is_study && exportButton()) };
}
