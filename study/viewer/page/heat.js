// Everyone's gaze on one stimulus, split by any column.

import { address, floatsOf, go, post, remember } from "./api.js";
import { filterBar, saveFigure } from "./controls.js";
import { collate, distinct, filtered, isExcluded, keyOf, noTrials, tables } from "./data.js";
import { asText, button, canvas, checkbox, count, h, linkList, menu } from "./dom.js";
import { loadPictures, missingFrom, Painter } from "./scene.js";

const MOST_GROUPS = 24;
const MOST_NUMBERS = 9;
// matplotlib's plasma, as in the report.
const RAMP = [[13, 8, 135], [126, 3, 168], [204, 71, 120], [248, 149, 64], [240, 249, 33]];

export async function heatView({ filter, stimulus, by = "", areas }, signal) {
  const data = await tables();
  if (!data.trials.length) return noTrials();
  const kept = filtered(data.trials, filter).filter((trial) => !isExcluded(trial));
  const byStimulus = Map.groupBy(kept, (trial) => trial.stimulus ?? trial.target_image ?? "");
  const names = [...byStimulus.keys()].sort(collate);
  const index = Math.max(0, names.indexOf(stimulus));
  const addressOf = (stimulus) => address({ view: "stimuli", stimulus, by, areas });
  const link = (name) =>
    h(
      "a",
      { href: addressOf(name) },
      h("span.clip", {}, name || "No stimulus named"),
      h("span.muted", { title: "Trials" }, byStimulus.get(name).length),
    );
  const side = h("aside", {}, filterBar(data, filter), linkList(names, index, link));
  if (!names.length) {
    return { element: h("div.split", {}, side, h("p.empty", {}, "No trial meets the filter.")) };
  }
  const name = names[index];
  const all = split(byStimulus.get(name), by);
  const groups = all.slice(0, MOST_GROUPS);
  const asked = { stimulus: name || null, groups };
  const { scene, size, maps } = await post("heat", asked);
  await loadPictures(scene.placements);
  if (signal.aborted) return {};
  remember({ stimulus: name });

  const shares = maps.map((map) => floatsOf(map.share));
  const top = Math.max(...shares.map((share) => share.reduce((a, b) => Math.max(a, b))));
  const panels = groups.map(({ label, trials }, n) => {
    const layer = coloured(shares[n], size, top);
    const draw = (context, width, height) => {
      const painter = new Painter(context, width, height, scene.view);
      painter.screen(scene.placements);
      context.fillStyle = "#ffffff40";
      context.fillRect(...painter.box(scene.view));
      context.drawImage(layer, ...painter.box(scene.view));
      if (areas !== "no") painter.areas(scene.areas);
    };
    const amount = `${count(trials.length, "trial")}, ${count(maps[n].fixations, "fixation")}`;
    const caption = h("figcaption.clip", {}, h("b", {}, label), " ", amount);
    return h("figure", {}, caption, h("div.stage", {}, canvas(`Heat map ${label}`, draw, signal)));
  });
  const grid = h("div.panels", {}, panels);
  grid.style.setProperty("--columns", Math.ceil(Math.sqrt(panels.length)));
  const save = () =>
    saveFigure(name || "heat map", { asked: { ...asked, kind: "heatmap", areas: areas !== "no" } });
  const columns = [["", "Not split"], ...data.columns.map((column) => [column, `By ${column}`])];
  const head = h(
    "div.row.nowrap",
    {},
    h("h2.grow.clip", {}, name || "Trials without a stimulus"),
    checkbox("areas", areas !== "no", (isOn) => go({ areas: isOn ? null : "no" })),
    menu("Split by", columns, by, (by) => go({ by })),
    button("Save figure", save, "S"),
  );
  const missing = [
    ...missingFrom(scene),
    all.length > MOST_GROUPS && `Only ${MOST_GROUPS} of ${all.length} groups are shown.`,
  ].filter(Boolean);
  const legend = h(
    "span.legend",
    {},
    h("span", {}, h("i.ramp"), "share of each group's fixation time, on one scale"),
    h("span", {}, "Trials and participants that you excluded are left out."),
  );
  const notice = missing.length > 0 && h("p.notice", {}, missing.join(" "));
  let position = index;
  const step = (key) => {
    const next = position + (["j", "ArrowDown"].includes(key) ? 1 : -1);
    if (next in names) location.hash = addressOf(names[position = next]);
  };
  return {
    element: h("div.split", {}, side, h("section", {}, head, notice, grid, legend)),
    keys: [
      [["ArrowDown", "ArrowUp", "j", "k"], "Next or previous stimulus", step],
      [["b"], "Split by a column", () => head.querySelector("select").focus()],
      [["s"], "Save a figure", save],
    ],
  };
}

/** A group for each value. A column with many different numbers is split at its median. */
function split(trials, column) {
  const group = (label, test) => ({ label, trials: trials.filter(test).map(keyOf) });
  if (!column) return [group("", () => true)];
  const values = distinct(trials, column);
  let groups = values.map((v) => group(`${column} ${asText(v)}`, (trial) => trial[column] === v));
  if (values.length > MOST_NUMBERS && typeof values[0] === "number") {
    const known = Float64Array.from(trials.flatMap((trial) => trial[column] ?? [])).sort();
    const median = known[(known.length - 1) >> 1];
    groups = [
      group(`${column} ≤ ${asText(median)}`, ({ [column]: v }) => v != null && v <= median),
      group(`${column} > ${asText(median)}`, ({ [column]: v }) => v != null && v > median),
    ];
  }
  groups.push(group(`no ${column}`, (trial) => trial[column] == null));
  return groups.filter((each) => each.trials.length);
}

/** Fades out towards 0, so that what nobody looked at stays visible. */
function coloured(shares, [width, height], top) {
  const pixels = new ImageData(width, height);
  shares.forEach((share, n) => {
    const heat = (share / top || 0) ** 0.7;
    const place = Math.min(heat, 0.999) * (RAMP.length - 1);
    const [low, high] = RAMP.slice(Math.floor(place));
    const colour = low.map((value, channel) => value + (high[channel] - value) * (place % 1));
    pixels.data.set([...colour, 255 * Math.min(1.6 * heat, 0.72)], 4 * n);
  });
  const layer = h("canvas", { width, height });
  layer.getContext("2d").putImageData(pixels, 0, 0);
  return layer;
}
