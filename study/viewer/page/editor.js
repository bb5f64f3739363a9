// One image's areas: the tools, the board, and the list with the chosen area's fields.

import { refresh } from "./api.js";
import { Board } from "./board.js";
import { button, checkbox, degrees, fill, h, toast } from "./dom.js";
import { imageAddress } from "./scene.js";
import { freeName, isTiny, moved, withBox } from "./shapes.js";
import { Sheet } from "./sheet.js";

const TOOLS = { v: "select", r: "rectangle", e: "ellipse", p: "polygon" };
const HINTS = {
  select: "Drag an area or its corners. Arrows move it, and with Shift they stretch it.",
  rectangle: "Drag on the image, or press Enter for one in the middle.",
  ellipse: "Drag on the image, or press Enter for one in the middle.",
  polygon: "Click each corner. The first corner or Enter closes it, and Escape gives up.",
};
const BOX = { x_px: "x", y_px: "y", width_px: "width", height_px: "height" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Editor {
  #shown;

  /** `about` is the server's answer for this image, and `study` the one for all images. */
  constructor(image, about, study, counted, signal) {
    Object.assign(this, { about, study, counted });
    this.sheet = new Sheet(image, about, () => this.#show());
    this.board = new Board(about.has_file && imageAddress(image), about.size_px, this, signal);
    this.tools = h("span.row.nowrap");
    this.hint = h("span.muted.grow.clip");
    this.status = h("span.muted", { role: "status" });
    this.problem = h("div");
    this.list = h("div.list");
    this.fields = h("div.fields");
    this.#show();
  }

  get area() {
    return this.sheet.areas[this.board.selected];
  }

  get keys() {
    const { sheet, board } = this;
    const next = (key) => {
      const total = sheet.areas.length;
      this.select(
        (Math.max(board.selected, key === "." ? -1 : 0) + (key === "." ? 1 : total - 1)) % total,
      );
    };
    return [
      [Object.keys(TOOLS), "Select, rectangle, ellipse or polygon", (key) => this.use(TOOLS[key])],
      [["Enter"], "Add or close the shape; or rename the area", () => this.#enter()],
      [["Escape"], "Give up the shape, and choose no area", () => this.select(-1)],
      [[",", "."], "Previous or next area", next],
      [
        Object.keys(ARROWS),
        "Move the area; stretch it with Shift",
        (...all) => this.#nudge(...all),
      ],
      [["Delete", "Backspace"], "Delete the area", () => this.remove()],
      [
        ["Ctrl+z"],
        "Undo; redo with Shift",
        (_, { shiftKey }) => sheet[shiftKey ? "redo" : "undo"](),
      ],
      [["Ctrl+y"], "Redo", () => sheet.redo()],
    ];
  }

  use(tool) {
    this.board.tool = tool;
    this.board.cancel();
    this.#show();
  }

  select(number) {
    this.board.selected = number;
    this.use("select");
  }

  add(shape) {
    const { areas } = this.sheet;
    Object.assign(this.board, { selected: areas.length, tool: "select" });
    const facts = { name: freeName(areas), category: null, is_private: this.about.is_private };
    this.sheet.set([...areas, { ...shape, ...facts }]);
    this.#enter();
  }

  replace(area) {
    this.sheet.set(this.sheet.areas.with(this.board.selected, area));
  }

  remove() {
    const { area } = this;
    this.board.selected = -1;
    if (area) this.sheet.set(this.sheet.areas.filter((other) => other !== area));
  }

  isTooSmall(area) {
    return this.#sizeDeg(area)?.some((side) => side < this.study.accuracy_deg);
  }

  /** Say how large an area is while it is being drawn. */
  measure(area) {
    fill(this.hint, this.#sizeText(area));
  }

  #sizeDeg({ width_px, height_px }) {
    const { size_deg, size_px } = this.about;
    return size_deg?.map((whole, axis) => whole * [width_px, height_px][axis] / size_px[axis]);
  }

  #sizeText(area) {
    return this.#sizeDeg(area)?.map((side) => `${side.toFixed(1)}°`).join(" × ") ??
      `${area.width_px.toFixed()} × ${area.height_px.toFixed()} px`;
  }

  #enter() {
    if (this.board.tool !== "select") return this.board.finish();
    this.fields.querySelector("input")?.focus();
    this.fields.querySelector("input")?.select();
  }

  #nudge(key, { shiftKey }) {
    const { area } = this;
    if (!area) return;
    const step = Math.ceil(Math.max(...this.about.size_px) / 400);
    const [right, down] = ARROWS[key].map((sign) => sign * step);
    const size = { width_px: area.width_px + right, height_px: area.height_px + down };
    const changed = shiftKey ? withBox(area, size) : moved(area, right, down);
    if (!isTiny(changed)) this.replace(changed);
  }

  #show() {
    const { sheet, board } = this;
    const tools = Object.entries(TOOLS).map(([key, tool]) =>
      button(tool[0].toUpperCase() + tool.slice(1), () => this.use(tool), key.toUpperCase(), {
        ariaPressed: String(tool === board.tool),
      })
    );
    const undo = button("Undo", () => sheet.undo(), null, { disabled: !sheet.canUndo });
    const redo = button("Redo", () => sheet.redo(), null, { disabled: !sheet.canRedo });
    const rows = sheet.areas.map((area, n) => {
      const size = h(this.isTooSmall(area) ? "span.warn" : "span.muted", {}, this.#sizeText(area));
      const ariaCurrent = n === board.selected ? "true" : null;
      return button([h("span.clip", {}, area.name), size], () => this.select(n), null, {
        ariaCurrent,
      });
    });
    fill(this.status, sheet.error ? "Not saved" : sheet.isSaving ? "Saving…" : "Saved");
    fill(this.problem, sheet.error && this.#problem(sheet.error));
    // The answer to a save must not swap a button under the pointer.
    const state = [sheet.areas, board.selected, board.tool];
    if (this.#shown?.every((part, n) => part === state[n])) return;
    this.#shown = state;
    fill(this.tools, tools, undo, redo);
    fill(this.hint, HINTS[board.tool]);
    fill(this.list, rows.length ? rows : h("p.muted", {}, "This image has no areas yet."));
    this.#showFields();
    this.counted(sheet.areas.length);
    board.draw();
  }

  #problem({ message, status }) {
    const overwrite = button(
      status === 409 ? "Keep mine" : "Try again",
      () => status === 409 ? this.sheet.overwrite() : this.sheet.retry(),
    );
    const text = h("span.grow", {}, `Not saved. ${message}`);
    return h(
      "p.notice.bad.row",
      { role: "alert" },
      text,
      button("Load the saved ones", refresh),
      overwrite,
    );
  }

  /** The fields stay while their area is chosen, so that Tab can go from one to the next. */
  #showFields() {
    const { area, fields, study } = this;
    if (!area) return fill(fields);
    if (!fields.children.length) this.#makeFields();
    for (const input of fields.querySelectorAll("input[name]")) {
      input.value = area[input.name] ?? "";
    }
    for (const box of fields.querySelectorAll("[type=checkbox]")) box.checked = area.is_private;
    const accuracy = `${degrees(study.accuracy_deg)} (${study.accuracy_basis})`;
    const warning = `Smaller than the tracker's accuracy of ${accuracy}. Many looks will miss it.`;
    fill(this.warning, this.isTooSmall(area) && h("p.notice.warn", {}, warning));
  }

  #makeFields() {
    const field = (name, label, properties = {}) => {
      const onchange = ({ target }) => this.#edit(name, target.value.trim());
      const onkeydown = ({ key, target }) => {
        if (key === "Enter") target.blur();
      };
      const input = h("input", { name, onchange, onkeydown, autocomplete: "off", ...properties });
      return h(name in BOX ? "label" : "label.wide", {}, label, input);
    };
    const category = field("category", "Category");
    category.lastChild.setAttribute("list", "categories");
    const setPrivate = (is_private) => this.replace({ ...this.area, is_private });
    fill(
      this.fields,
      field("name", "Name", { maxLength: 200 }),
      category,
      h(
        "datalist",
        { id: "categories" },
        this.study.categories.map((value) => h("option", { value })),
      ),
      Object.entries(BOX).map(([name, label]) =>
        field(name, label, { type: "number", step: "any" })
      ),
      this.about.is_private != null && checkbox("private", false, setPrivate),
      button("Delete", () => this.remove()),
      this.warning = h("div.wide"),
    );
  }

  #edit(name, text) {
    const { area } = this;
    const changed = name in BOX
      ? withBox(area, { [name]: +text })
      : { ...area, [name]: text || null };
    const isTaken = this.sheet.areas.some((other) => other !== area && other.name === changed.name);
    if (changed.name && !isTaken && !isTiny(changed)) return this.replace(changed);
    toast(name in BOX ? "An area needs 2 pixels each way." : "Give it a name of its own.", true);
    this.#showFields();
  }
}
