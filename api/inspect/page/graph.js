// A graph on a canvas. Only what is in view is drawn, so its size hardly matters.

const TITLE_FONT = "600 12px system-ui, sans-serif";
const NOTE_FONT = "11px system-ui, sans-serif";
const ACCENT = "#2459d6";
// The strip at the right edge shows the heat of the whole graph, and scrolls it.
const STRIP_WIDTH = 18;
// Longer edges, such as those to a backward pass, would bury the rest. They show with a selected end.
const MOST_LAYERS_SKIPPED = 60;
const LEAST_SCALE_FOR_TEXT = 0.4;

class Pane {
  nodes = [];
  selected = new Set();
  // Null while there is no search.
  matches = null;
  // The point of the graph that is in the middle of the canvas.
  view = { x: 0, y: 0, scale: 1 };

  constructor(section, onPick) {
    this.section = section;
    this.canvas = section.querySelector("canvas");
    this.pen = this.canvas.getContext("2d");
    const button = (text, title, onclick) => element("button", { title, onclick }, text);
    section.querySelector("nav").append(
      button("+", "Zoom in", () => this.zoom(1.5)),
      button("−", "Zoom out", () => this.zoom(1 / 1.5)),
      button("Fit", "Show everything", () => this.fit()),
    );
    this.followPointer(onPick);
    this.followWheelAndKeys();
    new ResizeObserver(() => this.redraw()).observe(section);
  }

  get width() {
    return this.section.clientWidth - STRIP_WIDTH;
  }
  get height() {
    return this.section.clientHeight;
  }

  // A node has a `title`, a `note`, a `heat` (or null), `inputs` and `isNested`.
  show(nodes, caption) {
    const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
    const measure = (font, text) => {
      this.pen.font = font;
      return this.pen.measureText(text).width;
    };
    for (const node of nodes) {
      node.title = shorten(node.title, 42);
      node.note = shorten(node.note, 46);
    }
    const titles = nodes.map((node) => measure(TITLE_FONT, node.title));
    for (const [i, node] of nodes.entries()) node.width = 22 + Math.max(titles[i], measure(NOTE_FONT, node.note));
    Object.assign(this, { nodes, bounds: layOut(nodes), selected: new Set(), matches: null });
    this.section.querySelector("small").textContent = caption;
    this.fit();
  }

  fit(bounds = this.bounds) {
    const { left, right, top, bottom } = bounds;
    const scale = Math.min(1, this.width / (right - left + 60), this.height / (bottom - top + 40));
    this.moveTo({ x: (left + right) / 2, y: (top + bottom) / 2, scale });
  }

  // Brings the first of `nodes` into view, large enough to read.
  reveal([node]) {
    if (!node) return;
    const { x, y, scale } = this.view;
    const isReadable = scale >= 0.65;
    const isInView =
      Math.abs(node.x - x) * scale < (this.width - node.width) / 2 &&
      Math.abs(node.y - y) * scale < this.height / 2 - LAYER_HEIGHT;
    if (isReadable && isInView) return;
    const chosen = isReadable ? scale : 0.85;
    const reach = Math.min(this.height / 2 / chosen, (this.bounds.bottom - this.bounds.top) / 2);
    this.moveTo({
      x: node.x,
      y: clamp(node.y, this.bounds.top + reach - 20, this.bounds.bottom - reach),
      scale: chosen,
    });
  }

  moveTo(view) {
    Object.assign(this.view, view);
    this.redraw();
  }

  pan(dx, dy) {
    this.moveTo({ x: this.view.x + dx / this.view.scale, y: this.view.y + dy / this.view.scale });
  }

  zoom(factor, fixed = this.view) {
    const scale = clamp(this.view.scale * factor, 1e-4, 3);
    const ratio = this.view.scale / scale;
    this.moveTo({ x: fixed.x + (this.view.x - fixed.x) * ratio, y: fixed.y + (this.view.y - fixed.y) * ratio, scale });
  }

  pointAt({ offsetX, offsetY }) {
    const { x, y, scale } = this.view;
    return { x: x + (offsetX - this.width / 2) / scale, y: y + (offsetY - this.height / 2) / scale };
  }

  nodeAt(event) {
    const { x, y } = this.pointAt(event);
    const slack = 2 / this.view.scale;
    return this.nodes.find(
      (node) => Math.abs(node.x - x) < node.width / 2 + slack && Math.abs(node.y - y) < NODE_HEIGHT / 2 + slack,
    );
  }

  followPointer(onPick) {
    let drag = null;
    const scrollTo = ({ offsetY }) => this.moveTo({ y: clamp(offsetY / this.height, 0, 1) * this.bounds.bottom });
    this.canvas.onpointerdown = (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      drag = { last: event, distance: 0, inStrip: event.offsetX > this.width };
      if (drag.inStrip) scrollTo(event);
    };
    this.canvas.onpointermove = (event) => {
      if (!drag) {
        this.canvas.style.cursor = event.offsetX > this.width || this.nodeAt(event) ? "pointer" : "";
        return;
      }
      const [dx, dy] = [drag.last.clientX - event.clientX, drag.last.clientY - event.clientY];
      Object.assign(drag, { last: event, distance: drag.distance + Math.hypot(dx, dy) });
      if (drag.inStrip) scrollTo(event);
      else this.pan(dx, dy);
    };
    this.canvas.onpointerup = (event) => {
      if (drag && !drag.inStrip && drag.distance < 5) onPick(this.nodeAt(event));
      drag = null;
    };
    this.canvas.onpointercancel = () => {
      drag = null;
    };
  }

  followWheelAndKeys() {
    const onWheel = (event) => {
      event.preventDefault();
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      if (event.ctrlKey || event.metaKey)
        this.zoom(Math.exp(-clamp(event.deltaY * unit, -40, 40) / 100), this.pointAt(event));
      else this.pan(event.deltaX * unit, event.deltaY * unit);
    };
    this.canvas.addEventListener("wheel", onWheel, { passive: false });
    const keys = {
      ArrowLeft: () => this.pan(-80, 0),
      ArrowRight: () => this.pan(80, 0),
      ArrowUp: () => this.pan(0, -80),
      ArrowDown: () => this.pan(0, 80),
      "+": () => this.zoom(1.5),
      "-": () => this.zoom(1 / 1.5),
    };
    this.canvas.onkeydown = (event) => keys[event.key]?.();
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    if (this.bounds) this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { pen, view, width, height } = this;
    this.canvas.width = (width + STRIP_WIDTH) * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.save();
    pen.translate(width / 2, height / 2);
    pen.scale(view.scale, view.scale);
    pen.translate(-view.x, -view.y);
    const reach = height / 2 / view.scale + NODE_HEIGHT;
    const [top, bottom] = [view.y - reach, view.y + reach];
    for (const node of this.nodes) {
      if (node.y < top) continue;
      for (const input of node.inputs) if (input.y < bottom) this.drawEdge(input, node);
    }
    for (const node of this.nodes) {
      const isInView = Math.abs(node.x - view.x) < (width / view.scale + node.width) / 2;
      if (isInView && node.y > top && node.y < bottom) this.drawNode(node);
    }
    pen.restore();
    this.drawStrip(top, bottom);
  }

  // An edge that skips layers bows out, to get around the nodes between its ends.
  drawEdge(from, to) {
    const { pen } = this;
    const isSelected = this.selected.has(from) || this.selected.has(to);
    const [start, end] = [from.y + NODE_HEIGHT / 2, to.y - NODE_HEIGHT / 2];
    const skipped = to.layer - from.layer - 1;
    if (skipped > MOST_LAYERS_SKIPPED && !isSelected) return;
    const bow = skipped > 0 ? Math.sign(from.x - to.x || 1) * Math.min(130 + 10 * skipped, 320) : 0;
    const lead = Math.min((end - start) / 2, 40);
    pen.beginPath();
    pen.moveTo(from.x, start);
    pen.bezierCurveTo(from.x + bow, start + lead, to.x + bow, end - lead, to.x, end);
    pen.strokeStyle = isSelected ? ACCENT : skipped > 0 ? "#c3c9d5" : "#98a0b1";
    pen.lineWidth = Math.max(isSelected ? 1.5 : 1, 0.3 / this.view.scale);
    pen.stroke();
  }

  drawNode(node) {
    const { pen, view } = this;
    const isSelected = this.selected.has(node);
    const [left, top] = [node.x - node.width / 2, node.y - NODE_HEIGHT / 2];
    pen.globalAlpha = !this.matches || this.matches.has(node) || isSelected ? 1 : 0.3;
    pen.fillStyle = node.heat === null ? "#e9ecf1" : heatColour(node.heat);
    if (view.scale < 0.1) {
      const [across, down] = [Math.max(node.width, 8 / view.scale), Math.max(NODE_HEIGHT, 1.5 / view.scale)];
      if (isSelected) pen.fillStyle = ACCENT;
      pen.fillRect(node.x - across / 2, node.y - down / 2, across, down);
    } else {
      pen.beginPath();
      pen.roundRect(left, top, node.width, NODE_HEIGHT, node.inputs.length > 0 || node.heat !== null ? 6 : 20);
      pen.fill();
      pen.strokeStyle = isSelected ? ACCENT : "#0003";
      pen.lineWidth = isSelected ? 3 : 1;
      pen.stroke();
      pen.fillStyle = "#7a5cc9";
      if (node.isNested) pen.fillRect(left + 3, top + 6, 3, NODE_HEIGHT - 12);
    }
    if (view.scale >= LEAST_SCALE_FOR_TEXT) {
      pen.fillStyle = node.heat > 0.7 ? "#fff" : node.heat === null ? "#566076" : "#1f2430";
      pen.textAlign = "center";
      pen.font = TITLE_FONT;
      pen.fillText(node.title, node.x, node.y - 3);
      pen.font = NOTE_FONT;
      pen.fillText(node.note, node.x, node.y + 12);
    }
    pen.globalAlpha = 1;
  }

  drawStrip(top, bottom) {
    const { pen, width, height } = this;
    const scale = height / Math.max(this.bounds.bottom, 1);
    const mark = (node, colour, offset) => {
      pen.fillStyle = colour;
      pen.fillRect(width + offset, node.y * scale, STRIP_WIDTH - offset, Math.max(2, LAYER_HEIGHT * scale));
    };
    pen.fillStyle = "#fff";
    pen.fillRect(width, 0, STRIP_WIDTH, height);
    for (const node of this.nodes.toSorted((a, b) => a.heat - b.heat)) mark(node, heatColour(node.heat ?? 0), 0);
    for (const node of this.matches ?? this.selected) mark(node, ACCENT, STRIP_WIDTH / 2);
    pen.strokeStyle = "#1f2430";
    pen.strokeRect(width + 0.5, top * scale, STRIP_WIDTH - 1, (bottom - top) * scale);
  }
}
