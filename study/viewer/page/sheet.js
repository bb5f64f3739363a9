// One image's areas: their history, and their way to the server. Each change is saved at once.

import { get, post } from "./api.js";
import { toast } from "./dom.js";

let saving = Promise.resolve();
let unsaved = 0;

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

/** Settles once all that was changed so far has reached the server. */
export const whenSaved = () => saving;

export class Sheet {
  #past = [];
  #future = [];
  #isQueued = false;
  /** Why the areas are not saved, if they are not. */
  error = null;
  isSaving = false;

  constructor(image, { areas, version }, changed) {
    Object.assign(this, { image, areas, version, changed });
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  set(areas) {
    this.#past.push(this.areas);
    this.#future = [];
    this.#store(areas);
  }

  undo() {
    if (!this.canUndo) return;
    this.#future.push(this.areas);
    this.#store(this.#past.pop());
  }

  redo() {
    if (!this.canRedo) return;
    this.#past.push(this.areas);
    this.#store(this.#future.pop());
  }

  /** Try again, in place of whatever the file holds now. */
  async overwrite() {
    this.version = (await get("areas", { image: this.image })).version;
    this.retry();
  }

  retry() {
    this.#store(this.areas);
  }

  #store(areas) {
    Object.assign(this, { areas, isSaving: true });
    this.changed();
    if (this.#isQueued) return;
    this.#isQueued = true;
    unsaved++;
    saving = saving.then(async () => {
      this.#isQueued = false;
      try {
        const { image, version, areas } = this;
        this.version = (await post("areas", { image, version, areas }, "PUT")).version;
        this.error = null;
      } catch (error) {
        this.error = error;
        toast(`The areas of ${this.image} are not saved. ${error.message}`, true);
      }
      unsaved--;
      this.isSaving = this.#isQueued;
      this.changed();
    });
  }
}
