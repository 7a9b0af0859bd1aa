// Text from the model reaches the page as text nodes and canvas text alone, never as markup.

const $ = (selector) => document.querySelector(selector);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const digits = (value) => String(Number(value.toPrecision(3)));
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`);

function amount(value, unit) {
  const power = clamp(Math.floor(Math.log10(value || 1) / 3), 0, 5);
  return `${digits(value / 1000 ** power)} ${["", "k", "M", "G", "T", "P"][power]}${unit}`;
}

function duration(ms) {
  if (ms < 1e-3) return `${digits(ms * 1e6)} ns`;
  if (ms < 1) return `${digits(ms * 1e3)} µs`;
  return ms < 1e3 ? `${digits(ms)} ms` : `${digits(ms / 1e3)} s`;
}

// `heat` is from 0 to 1.
function heatColour(heat) {
  const stops = [
    [255, 252, 240],
    [254, 226, 155],
    [251, 166, 88],
    [232, 96, 54],
    [178, 34, 42],
  ];
  const at = Math.min(heat, 0.999) * (stops.length - 1);
  const [low, high] = stops.slice(Math.floor(at));
  return `rgb(${low.map((part, i) => Math.round(part + (high[i] - part) * (at % 1))).join(" ")})`;
}

const hasSteps = (step) => step.kind === "loop" || step.kind === "branch";
const lineOf = (op) => op.source || op.place;
const withoutFolder = (line) => (/:\d+$/.test(line) ? line.slice(line.lastIndexOf("/") + 1) : line);
