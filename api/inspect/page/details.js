// What the side bar says of a step or an op, and its list of steps.

const MOST_ROWS = 300;

function fields(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value);
  return element("dl", {}, ...given.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

function links(heading, items, describe, onPick) {
  if (items.length === 0) return [];
  const link = (item) => element("button", { onclick: () => onPick(item) }, ...describe(item));
  const rest = items.length > MOST_ROWS ? `and ${items.length - MOST_ROWS} more` : "";
  return [element("h3", {}, heading), ...items.slice(0, MOST_ROWS).map(link), rest];
}

const warning = (text) => element("p", { className: "warning" }, text);

function refusals(program, ops) {
  const own = new Set(ops.map((op) => op.id));
  return program.unfused_adds
    .filter(({ product, add }) => own.has(product) || own.has(add))
    .map(({ add, reason }) => warning(`The add in step ${program.ops[add].steps[0]} is not fused: ${reason}.`));
}

function stepDetails(program, step, pickOp) {
  const ops = step.ops.map((id) => program.ops[id]);
  const { onednn, median_ms: ms } = step;
  const rate = (value, unit) =>
    amount(value, unit) + (ms && !step.work_is_lower_bound ? `, ${amount((1e3 * value) / ms, `${unit}/s`)}` : "");
  return [
    element("h2", {}, `Step ${step.id}: ${step.title}`),
    fields({
      Time: ms && `${duration(step.total_ms)}, ${percent(step.total_ms / program.total_ms)} of the program`,
      Calls: ms && step.calls !== 1 && `${digits(step.calls)}, with a median of ${duration(ms)}`,
      Limit: step.share_of_limit && `${percent(step.share_of_limit)} of what the machine's ${step.limited_by} allows`,
      Arithmetic: step.flops && (step.work_is_lower_bound ? "at least " : "") + rate(step.flops, "FLOP"),
      Traffic: step.bytes && rate(step.bytes, "B"),
      Result: step.shape,
      In: step.parent !== null && `the ${step.region} of step ${step.parent}`,
      Runs: step.routine,
      "Post-ops": onednn?.post_ops.join(", "),
      Epilogue: onednn?.epilogue.join(", "),
      Prologue: onednn?.prologue.join(", "),
      Weights: onednn?.packed_bytes && `${amount(onednn.packed_bytes, "B")}, packed ${onednn.packed}`,
    }),
    ...step.notes.map((note) => warning(`${note}.`)),
    ...refusals(program, ops),
    ...links(
      count(ops.length, "op"),
      ops,
      (op) => [`${op.op} `, element("small", {}, withoutFolder(lineOf(op)) || op.name)],
      pickOp,
    ),
  ];
}

function opDetails(program, op, pickStep) {
  const steps = op.steps.map((id) => program.steps[id]);
  return [
    element("h2", {}, op.op),
    fields({
      Name: op.name,
      Result: op.shape,
      Source: op.source,
      Place: op.place,
      Steps:
        steps.length === 0 && op.op !== "parameter" && "none: it was folded, merged with its equal or found needless",
    }),
    ...refusals(program, [op]),
    ...links("Runs in", steps, (step) => [`Step ${step.id}: ${step.title}`], pickStep),
  ];
}

// The costliest steps first, each on a bar of its cost.
function ranking(steps, isTimed, pickStep) {
  const row = (tag, cells, properties) => element("tr", properties, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = steps.slice(0, MOST_ROWS).map((step) => {
    const figures = isTimed
      ? [duration(step.total_ms), percent(step.share_of_limit)]
      : [amount(step.flops, ""), amount(step.bytes, "B")];
    const onkeydown = (event) => event.key === "Enter" && pickStep(step);
    const made = row("td", [`${step.id}: ${step.title}`, ...figures], {
      tabIndex: 0,
      title: step.source,
      onclick: () => pickStep(step),
      onkeydown,
    });
    made.style.background = `linear-gradient(90deg, #fde0b4 ${100 * step.heat ** 2}%, transparent 0) 0 / 100% 84% no-repeat`;
    return made;
  });
  if (steps.length > MOST_ROWS) rows.push(row("th", [`and ${steps.length - MOST_ROWS} more`]));
  return [row("th", isTimed ? ["", "time", "of limit"] : ["", "flops", "bytes"]), ...rows];
}
