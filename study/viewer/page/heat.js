// Everyone's gaze on one stimulus, split by any column.

import { address, floatsOf, go, post, remember } from "./api.js";
import { filterBar, saveFigure } from "./controls.js";
import {
  collate,
  distinct,
  filtered,
  filterText,
  isExcluded,
  keyOf,
  noTrials,
  tables,
} from "./data.js";
import {
  asText,
  button,
  canvas,
  checkbox,
  count,
  h,
  linkList,
  menu,
  nothingToShow,
} from "./dom.js";
import { loadPictures, missingFrom, Painter } from "./scene.js";

const MOST_GROUPS = 24;
const MOST_NUMBERS = 9;
// matplotlib's plasma, as in the report.
const RAMP = [[13, 8, 135], [126, 3, 168], [204, 71, 120], [248, 149, 64], [240, 249, 33]];

export async function heatView(
  { filter, stimulus, by = "", cut, step: wantedStep, areas },
  signal,
) {
  const data = await tables();
  if (!data.trials.length) return noTrials();
  const kept = filtered(data.trials, filter).filter((trial) => !isExcluded(trial));
  const byStimulus = Map.groupBy(kept, stimulusOf);
  const names = [...byStimulus.keys()].sort(collate);
  const index = stimulus == null ? 0 : names.indexOf(stimulus);
  const addressOf = (stimulus) =>
    address({ view: "stimuli", stimulus, by, cut, step: wantedStep, areas });
  const link = (name) =>
    h(
      "a",
      { href: addressOf(name) },
      h("span.wrap", {}, name || "No stimulus named"),
      h("span.muted", { title: "Trials" }, byStimulus.get(name).length),
    );
  const side = h("aside", {}, filterBar(data, filter), linkList(names, index, link));
  if (index < 0) {
    const isKnown = data.trials.some((trial) => stimulusOf(trial) === stimulus);
    const why = filter ? "is excluded or does not meet the filter" : "is excluded";
    const text = isKnown
      ? `Every trial of ${stimulus} ${why}.`
      : `There is no stimulus '${stimulus}'.`;
    return nothingToShow(side, text);
  }
  if (!names.length) return nothingToShow(side, "No included trial meets the filter.");
  if (by && !data.columns.includes(by)) return nothingToShow(side, `There is no column '${by}'.`);
  const name = names[index];
  const all = split(byStimulus.get(name), by, cut);
  const groups = all.slice(0, MOST_GROUPS);
  const asked = { stimulus: name || null, step: wantedStep, groups };
  const { scene, size, maps, steps } = await post("heat", asked);
  await loadPictures(scene.placements);
  if (signal.aborted) return {};
  remember({ stimulus: name });

  const shares = maps.map((map) => floatsOf(map.share));
  const top = Math.max(...shares.map((share) => share.reduce((a, b) => Math.max(a, b))));
  const panels = groups.map(({ label }, n) => {
    const layer = coloured(shares[n], size, top);
    const draw = (context, width, height) => {
      const painter = new Painter(context, width, height, scene.view);
      painter.screen(scene.placements);
      context.fillStyle = "#ffffff40";
      context.fillRect(...painter.box(scene.view));
      context.drawImage(layer, ...painter.box(scene.view));
      if (areas !== "no") painter.areas(scene.areas);
    };
    const amount = `${count(maps[n].trials, "trial")}, ${count(maps[n].fixations, "fixation")}`;
    const caption = h("figcaption.clip", {}, h("b", {}, label), label && ": ", amount);
    return h("figure", {}, caption, h("div.stage", {}, canvas(`Heat map ${label}`, draw, signal)));
  });
  const grid = h("div.panels", {}, panels);
  grid.style.setProperty("--columns", Math.ceil(Math.sqrt(panels.length)));
  const figure = { ...asked, kind: "heatmap", areas: areas !== "no", filter: filterText(filter) };
  const save = () => saveFigure(name || "heat map", { asked: figure });
  const columns = [["", "Not split"], ...data.columns.map((column) => [column, `By ${column}`])];
  const head = h(
    "div.row",
    {},
    h("h2.grow.wrap", {}, name || "Trials without a stimulus"),
    checkbox("areas", areas !== "no", (isOn) => go({ areas: isOn ? null : "no" })),
    steps.length > 1 &&
      menu("Step", steps.map((step) => [step, step]), scene.step, (step) => go({ step })),
    menu("Split by", columns, by, (by) => go({ by, cut: null })),
    cutControls(distinct(data.trials, by), cut),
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
      [["ArrowDown", "ArrowUp", "j", "k"], "Next or previous stimulus", step, "at once"],
      [["b"], "Split by a column", () => head.querySelector("[aria-label='Split by']").focus()],
      [["s"], "Save a figure", save],
    ],
  };
}

const stimulusOf = (trial) => trial.stimulus ?? trial.target_image ?? "";

/** For a column of numbers, such as ratings: whether and where to split it into low and high. */
function cutControls(values, cut) {
  if (values.length < 3 || typeof values[0] !== "number") return null;
  const belowMiddle = values[(values.length >> 1) - 1];
  const onchange = ({ target }) => go({ cut: target.value });
  return [
    checkbox("low and high", cut != null, (isOn) => go({ cut: isOn ? belowMiddle : null })),
    cut != null &&
    h("input.cut", {
      ariaLabel: "Low is up to",
      type: "number",
      step: "any",
      value: cut,
      onchange,
    }),
  ];
}

/** A group for each value, or those up to `cut` and above. Many numbers are cut at their median. */
function split(trials, column, cut) {
  const group = (label, test) => ({ label, trials: trials.filter(test).map(keyOf) });
  if (!column) return [group("", () => true)];
  const values = distinct(trials, column);
  let groups = values.map((v) => group(`${column} ${asText(v)}`, (trial) => trial[column] === v));
  if ((cut != null || values.length > MOST_NUMBERS) && typeof values[0] === "number") {
    const known = Float64Array.from(trials.flatMap((trial) => trial[column] ?? [])).sort();
    const low = Number(cut ?? known[(known.length - 1) >> 1]);
    groups = [
      group(`${column} ≤ ${asText(low)}`, ({ [column]: v }) => v != null && v <= low),
      group(`${column} > ${asText(low)}`, ({ [column]: v }) => v != null && v > low),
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
