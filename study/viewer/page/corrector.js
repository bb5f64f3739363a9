// Correcting one trial's gaze by hand: a shift of it all, and the line of the fixation in view.

import { changing, post } from "./api.js";
import { keyOf } from "./data.js";
import { button, fill, h, menu, openDialog, toast } from "./dom.js";

/** The requests that take this tab's corrections back, the newest last. */
const undoings = [];

export class Corrector {
  constructor(trial, answer, player) {
    Object.assign(this, { key: keyOf(trial), shift_px: answer.shift_px, player });
    this.lineControl = h("span.contents");
    const shift = this.shift_px.some(Boolean) ? `Shifted ${this.shift_px.join(", ")} px` : "Shift";
    this.element = [this.lineControl, button(shift, () => this.#askShift(), "M")];
    player.moved = () => this.#showLine();
    this.#showLine();
  }

  get keys() {
    const lines = [["u", "d"], "Put the fixation a line up or down", (key) => this.#step(key)];
    return [
      [["m"], "Shift the trial's gaze", () => this.#askShift()],
      ...(this.player.recording.lines.length ? [lines] : []),
      [["Ctrl+z"], "Undo the trial's last correction", () => this.#undo()],
    ];
  }

  #showLine() {
    const { fixation: latest, scene, ms, rest } = this.player;
    // A trial opens and stops at its end, and that chooses no fixation.
    const fixation = ms !== rest && ms < latest?.end_ms ? latest : null;
    if (fixation === this.fixation) return;
    this.fixation = fixation;
    if (!fixation?.reading || !scene.n_lines) return fill(this.lineControl);
    const { corrected_line, reading: { line } } = fixation;
    const options = [
      ["", corrected_line == null ? `Line ${line ?? "none"}, assigned` : "As assigned"],
      ...Array.from({ length: scene.n_lines }, (_, n) => [n + 1, `Line ${n + 1}, by hand`]),
      [0, "No line, by hand"],
    ];
    const choose = (value) => this.#setLine(value === "" ? null : +value);
    fill(this.lineControl, menu("Line", options, corrected_line ?? "", choose));
  }

  #step(key) {
    const line = (this.fixation?.reading?.line ?? 0) + (key === "d" ? 1 : -1);
    if (!this.fixation?.reading) toast("Choose a fixation on the text first, with , or .");
    else if (line >= 1 && line <= this.player.scene.n_lines) return this.#setLine(line);
  }

  #setLine(line) {
    const { start_ms, end_ms, corrected_line } = this.fixation;
    const fixation_ms = (start_ms + end_ms) / 2;
    return this.#correct("line", { fixation_ms, line }, { fixation_ms, line: corrected_line });
  }

  #askShift() {
    const fields = this.shift_px.map((value) =>
      h("input", { type: "number", step: "any", required: true, value })
    );
    const onsubmit = (event) => {
      event.preventDefault();
      dialog.close();
      const shift_px = fields.map((field) => +field.value);
      this.#correct("shift", { shift_px }, { shift_px: this.shift_px });
    };
    const labels = ["Right, px", "Down, px"].map((text, n) => h("label.row", {}, text, fields[n]));
    const dialog = openDialog(
      h("h2", {}, "Shift this trial's gaze"),
      h("form.row", { onsubmit }, labels, h("button.primary", {}, "Shift")),
      h("p.muted", {}, "From where it was recorded, so 0 and 0 take it back. No raw data change."),
    );
    fields[0].select();
  }

  async #correct(name, now, before) {
    await this.#send(name, now);
    undoings.push({ trial: JSON.stringify(this.key), name, before });
  }

  async #undo() {
    const last = undoings.findLast(({ trial }) => trial === JSON.stringify(this.key));
    if (!last) return toast("This tab has not corrected this trial.");
    await this.#send(last.name, last.before);
    undoings.splice(undoings.indexOf(last), 1);
  }

  async #send(name, values) {
    this.player.rememberNow();
    toast(await changing(post(name, { ...this.key, ...values })));
  }
}
