// The participants and trials, and which of them the address asks for.

import { get, post, refresh, rowsOf } from "./api.js";
import { asText, button, fill, h, toast } from "./dom.js";

export const about = await get("about");
export const collate = new Intl.Collator("en", { numeric: true }).compare;
export const keyOf = ({ participant, task, trial }) => ({ participant, task, trial });
export const isExcluded = (trial) => Boolean(trial.operator_exclusion || trial._person.excluded);

const lower = (value) => asText(value).toLowerCase();
const TRUTHS = { yes: true, true: true, 1: true, no: false, false: false, 0: false };

/** A number as it is shown or typed, such as 0,5 or 10% or 0.3° or 200 ms. NaN if it is none. */
function numberOf(text) {
  const [, digits, unit] = text.match(/^(.+?)\s*(%|°|deg|ms|px|mm)?$/i) ?? [];
  return Number(digits?.replace(",", ".")) / (unit === "%" ? 100 : 1);
}

/** Below 0, 0 or above 0. NaN if the two cannot be compared. */
function compared(value, wanted) {
  if (value == null) return NaN;
  if (typeof value === "boolean") return value - TRUTHS[wanted.toLowerCase()];
  if (typeof value !== "number") return collate(lower(value), wanted.toLowerCase());
  return Math.abs(value - numberOf(wanted)) < 1e-9 ? 0 : value - numberOf(wanted);
}

/** A number may be typed as the page rounds it. Texts such as 007 and 7 differ. */
const equals = (value, wanted) =>
  lower(value) === wanted.toLowerCase() ||
  (typeof value !== "string" && compared(value, wanted) === 0);

/** Why no trial could meet a condition, if its value does not suit its column. */
export function faultOf(trials, [column, test, wanted]) {
  const value = trials.find((trial) => trial[column] != null)?.[column];
  if (value == null) return `The trials have no column ${column}.`;
  if (!(test in TESTS)) return `There is no test '${test}'.`;
  if (column === "data_loss" && numberOf(wanted) > 1) return `Write ${wanted}% for a percentage.`;
  if (test === "has" || wanted === "" || !Number.isNaN(compared(value, wanted))) return null;
  const kind = typeof value === "boolean" ? "yes or no" : "a number";
  return `${column} takes ${kind}, not '${wanted}'.`;
}

export const TESTS = {
  "is": equals,
  "is not": (value, wanted) => !equals(value, wanted),
  "≥": (value, wanted) => compared(value, wanted) >= 0,
  "≤": (value, wanted) => compared(value, wanted) <= 0,
  "has": (value, wanted) => lower(value).includes(wanted.toLowerCase()),
};

let loaded;
let revisions = {};
let lacksQuality = false;

/** Whether the files have changed since the last look. If the trials have, they are read anew. */
export async function checkFiles() {
  const now = await get("revisions");
  const before = revisions;
  revisions = now;
  const areTrialsNew = now.trials !== before.trials || (lacksQuality && !now.is_measuring);
  if (areTrialsNew) [loaded, lacksQuality] = [null, false];
  return areTrialsNew || now.areas !== before.areas;
}

/** Each trial also has its participant's columns, and their row as `_person`. */
export function tables() {
  loaded ??= load();
  loaded.catch(() => loaded = null);
  return loaded;
}

async function load() {
  const answer = await get("tables");
  lacksQuality = answer.is_measuring;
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
  return {
    people,
    trials,
    isMeasuring: answer.is_measuring,
    columns: [...own, ...further.filter((name) => name !== "trials")],
  };
}

export function announce({ title, simulated }) {
  fill(document.querySelector("h1"), document.title = title || about.title || "gazelab");
  document.querySelector("#simulated").hidden = !simulated;
}

/** The conditions in an address, each `[column, test, value]`. */
export const conditionsOf = (filter) => JSON.parse(filter ?? "[]");

export const filterText = (filter) =>
  conditionsOf(filter).map((condition) => condition.join(" ")).join(" and ");

export function filtered(trials, filter) {
  const conditions = conditionsOf(filter);
  return trials.filter((trial) =>
    conditions.every(([column, test, wanted]) => TESTS[test]?.(trial[column], wanted))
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
