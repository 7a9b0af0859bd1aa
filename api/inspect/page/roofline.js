// Each step's speed against its flops per byte, under the machine's limits. Both axes are logarithmic.

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Covers `values` with whole powers of ten, and maps them to the range from `from` to `to`.
function logScale(values, from, to) {
  const powers = values.map(Math.log10);
  const low = Math.floor(powers.reduce((a, b) => Math.min(a, b)));
  const high = powers.reduce((a, b) => Math.max(a, b)) + 0.3;
  const place = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  const ticks = Array.from({ length: Math.floor(high) - low + 1 }, (_, i) => 10 ** (low + i));
  return { place, ticks, least: 10 ** low, most: 10 ** high };
}

function drawRoofline(svg, steps, limits, onPick) {
  const [left, right, top, bottom] = [44, 416, 8, 198];
  const peak = limits.flops_per_second;
  const [cache, memory] = [limits.bandwidths[0], limits.bandwidths.at(-1)].map((level) => level.bytes_per_second);
  const points = steps
    .filter((step) => !hasSteps(step) && step.share_of_limit !== null && step.weighted_flops > 0 && step.bytes > 0)
    .map((step) => ({
      step,
      intensity: step.weighted_flops / step.bytes,
      speed: (1e3 * step.weighted_flops) / step.median_ms,
    }))
    .sort((a, b) => a.step.heat - b.step.heat);
  const x = logScale([0.1, (4 * peak) / memory, ...points.map((point) => point.intensity)], left, right);
  const y = logScale([x.least * memory, peak, ...points.map((point) => point.speed)], bottom, top);
  const label = (text, atX, atY, anchor, more) =>
    shape("text", { x: atX, y: atY, "text-anchor": anchor, ...more }, text);

  const parts = [];
  for (const tick of x.ticks) {
    parts.push(
      shape("path", { class: "grid", d: `M${x.place(tick)} ${top}V${bottom}` }),
      label(digits(tick), x.place(tick), bottom + 13, "middle"),
    );
  }
  for (const tick of y.ticks) {
    parts.push(
      shape("path", { class: "grid", d: `M${left} ${y.place(tick)}H${right}` }),
      label(digits(tick / 1e9), left - 4, y.place(tick) + 3, "end"),
    );
  }
  for (const [name, rate] of Object.entries({ cache, memory })) {
    const [startX, startY] = [left, y.place(Math.min(peak, x.least * rate))];
    const [ridgeX, ridgeY] = [Math.max(left, x.place(peak / rate)), y.place(peak)];
    const transform = `rotate(${(Math.atan2(ridgeY - startY, ridgeX - startX) * 180) / Math.PI} ${startX} ${startY})`;
    parts.push(
      shape("path", { class: `roof ${name}`, d: `M${startX} ${startY}L${ridgeX} ${ridgeY}H${right}` }),
      label(`${name} ${amount(rate, "B/s")}`, startX + 8, startY - 4, "start", { transform }),
    );
  }
  parts.push(
    label(amount(peak, "FLOP/s"), right, y.place(peak) - 8, "end"),
    label("weighted flops per byte", (left + right) / 2, bottom + 28, "middle"),
    label("GFLOP/s", -(top + bottom) / 2, 9, "middle", { transform: "rotate(-90)" }),
  );
  for (const { step, intensity, speed } of points) {
    const look = { cx: x.place(intensity), cy: y.place(speed), r: 2.5 + 3 * step.heat, fill: heatColour(step.heat) };
    step.dot = shape("circle", look, shape("title", {}, `${step.id}: ${step.title}`));
    step.dot.onclick = () => onPick(step);
    parts.push(step.dot);
  }
  svg.replaceChildren();
  for (const part of parts) svg.append(part);
}
