// Drawing what was on the screen, and gaze on it. Positions are pixels of that screen.

import { about } from "./data.js";
import { COLOURS, FONT } from "./dom.js";

const MOST_NAMED_AREAS = 12;
const MOST_KEPT_IMAGES = 40;
const kept = new Map();

export const imageAddress = (name) => `image?${new URLSearchParams({ name })}`;

/** Give each placement its `picture`, which stays missing if the file cannot be shown. */
export async function loadPictures(placements, addressOf = imageAddress) {
  for (const old of [...kept.keys()].slice(0, -MOST_KEPT_IMAGES)) kept.delete(old);
  await Promise.all(
    placements.filter((each) => each.has_file).map(async (each) => {
      const src = addressOf(each.image);
      if (!kept.has(src)) {
        const image = Object.assign(new Image(), { src });
        kept.set(src, image.decode().then(() => image, () => null));
      }
      each.picture = await kept.get(src);
    }),
  );
}

/** What the reader should know of a scene that cannot be shown whole. */
export function missingFrom({ placements, screen_is_known }) {
  const lost = placements.filter((each) => !each.picture).map((each) => each.image);
  return [
    !placements.length && "No image of the stimulus is known.",
    lost.length > 0 && `The file of ${lost.join(", ")} is missing.`,
    !screen_is_known && !placements.length && "The screen's size is unknown.",
  ];
}

/** Draws on a canvas, into whose middle it fits the `view`. */
export class Painter {
  constructor(context, width, height, view) {
    const [left, top, viewWidth, viewHeight] = this.view = view;
    this.context = context;
    this.zoom = Math.min(width / viewWidth, height / viewHeight);
    this.left = (width - viewWidth * this.zoom) / 2 - left * this.zoom;
    this.top = (height - viewHeight * this.zoom) / 2 - top * this.zoom;
  }

  at(x, y) {
    return [this.left + x * this.zoom, this.top + y * this.zoom];
  }

  box([x, y, width, height]) {
    return [...this.at(x, y), width * this.zoom, height * this.zoom];
  }

  screen(placements, opacity = 1) {
    const { context } = this;
    context.fillStyle = about.background ?? "#dfe3e7";
    context.fillRect(...this.box(this.view));
    Object.assign(context, { globalAlpha: opacity, imageSmoothingQuality: "high" });
    for (const { picture, rect } of placements) {
      context.fillStyle = "#c5cbd2";
      if (picture) context.drawImage(picture, ...this.box(rect));
      else context.fillRect(...this.box(rect));
    }
    context.globalAlpha = 1;
  }

  areas(areas) {
    const named = [];
    for (const { name, shape, x_px, y_px, width_px, height_px, points_px } of areas) {
      const [x, y, width, height] = this.box([x_px, y_px, width_px, height_px]);
      const path = new Path2D();
      if (shape === "rectangle") path.rect(x, y, width, height);
      if (shape === "ellipse") {
        path.ellipse(x + width / 2, y + height / 2, width / 2, height / 2, 0, 0, 2 * Math.PI);
      }
      for (const point of points_px) path.lineTo(...this.at(...point));
      path.closePath();
      this.stroke(path, "white", 1.2, "#1f293399");
      const room = this.context.measureText(name).width;
      const isFree = named.every(([left, top, right]) =>
        Math.abs(top - y) > 22 || x > right || x + room < left
      );
      if (areas.length <= MOST_NAMED_AREAS && isFree && room < Math.max(width, 60)) {
        this.label(name, x + 2, y - 8, "left");
        named.push([x, y, x + room]);
      }
    }
  }

  /** A line through points, with a gap at each that is missing. */
  line(points, colour, width) {
    const path = new Path2D();
    let isBroken = true;
    for (const [x, y] of points) {
      const isKnown = Number.isFinite(x) && Number.isFinite(y);
      if (isKnown) path[isBroken ? "moveTo" : "lineTo"](...this.at(x, y));
      isBroken = !isKnown;
    }
    this.stroke(path, colour, width, "#ffffffb0");
  }

  /** The radius is in pixels of the page. */
  disc([x, y], radius, colour, text) {
    if (!Number.isFinite(x) || !Number.isFinite(y)) return;
    const path = new Path2D();
    path.arc(...this.at(x, y), radius, 0, 2 * Math.PI);
    this.context.fillStyle = colour;
    this.context.fill(path);
    this.stroke(path, "white", 1.2);
    if (text) this.label(text, ...this.at(x, y));
  }

  cross(point, text) {
    const [x, y] = this.at(...point);
    const path = new Path2D(`M${x - 7} ${y - 7}l14 14m0 -14l-14 14`);
    this.stroke(path, COLOURS.green, 3, "white");
    this.label(text, x + 12, y, "left");
  }

  /** Says something in the screen's top left corner. */
  caption(text) {
    const [x, y] = this.box(this.view);
    Object.assign(this.context, { fillStyle: COLOURS.ink, textAlign: "left" });
    this.context.fillText(text, x + 8, y + 16);
  }

  /** White text with a dark edge, which can be read on any picture. */
  label(text, x, y, textAlign = "center") {
    const look = { fillStyle: "white", strokeStyle: "#1f2933cc", lineWidth: 2.5, font: FONT };
    Object.assign(this.context, look, { textAlign, textBaseline: "middle" });
    this.context.strokeText(text, x, y);
    this.context.fillText(text, x, y);
  }

  stroke(path, colour, width, edge) {
    if (edge) this.stroke(path, edge, width + 1.8);
    Object.assign(this.context, { strokeStyle: colour, lineWidth: width }).stroke(path);
  }
}
