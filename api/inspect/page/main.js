// Joins the two graphs, the plot, the side bar and the search.

const report = JSON.parse($("#report").textContent);
const isTimed = "limits" in report;
const before = new Pane($("#before"), (node) => pickOp(node?.op));
const after = new Pane($("#after"), (node) => pickStep(node?.step));
let program;
let found = [];

// Without times, a byte is taken to cost what four flops do.
const costOf = (step) => (isTimed ? step.total_ms : step.weighted_flops + 4 * step.bytes);
const byCost = (steps) => steps.toSorted((a, b) => costOf(b) - costOf(a));

function select(ops, steps, details) {
  before.selected = new Set(ops.map((op) => op.node));
  after.selected = new Set(steps.map((step) => step.node));
  for (const pane of [before, after]) {
    pane.reveal([...pane.selected]);
    pane.redraw();
  }
  for (const step of program.steps) step.dot?.classList.toggle("selected", after.selected.has(step.node));
  $("#details").replaceChildren(...details);
  $("#details").scrollTop = 0;
  $("aside").scrollTop = 0;
}

function pickStep(step) {
  if (!step) return select([], [], []);
  const ids = step.main_op === null ? [] : [step.main_op, ...step.ops];
  select(
    ids.map((id) => program.ops[id]),
    [step],
    stepDetails(program, step, pickOp),
  );
}

function pickOp(op) {
  if (!op) return select([], [], []);
  select(
    [op],
    op.steps.map((id) => program.steps[id]),
    opDetails(program, op, pickStep),
  );
}

function stepNodes() {
  const most = largest(program.steps.filter((step) => !hasSteps(step)).map(costOf));
  $("#legend").firstChild.textContent = isTimed ? "0" : "less work";
  $("#legend").lastChild.textContent = isTimed ? duration(most) : "more";
  return program.steps.map((step, id) => {
    const heat = hasSteps(step) || most === 0 ? 0 : Math.sqrt(costOf(step) / most);
    const node = {
      step,
      title: `${id}: ${step.title}`,
      note: isTimed ? `${step.calls > 0 ? duration(step.total_ms) : "never ran"} · ${step.shape}` : step.shape,
      heat: hasSteps(step) ? null : heat,
      inputs: step.inputs.map((input) => program.steps[input].node),
      isNested: step.parent !== null,
    };
    return Object.assign(step, { id, heat, node }).node;
  });
}

// An op takes the heat of its step. Those that were folded into constants get no node.
function opNodes() {
  for (const [id, op] of program.ops.entries()) {
    const inputs = op.inputs.map((input) => program.ops[input].node).filter(Boolean);
    const isParameter = op.op === "parameter";
    const where = withoutFolder(op.source) || op.name.split("/").slice(-2).join("/");
    op.id = id;
    if (!isParameter && inputs.length === 0 && op.steps.length === 0) continue;
    op.node = {
      op,
      title: isParameter ? op.name || op.op : op.op,
      note: isParameter || !where ? op.shape : `${op.shape} · ${where}`,
      heat: op.steps.length > 0 ? largest(op.steps.map((step) => program.steps[step].heat)) : null,
      inputs,
      isNested: op.parent !== null,
    };
  }
  return program.ops.map((op) => op.node).filter(Boolean);
}

function summarize() {
  const adds = program.fused_adds + program.unfused_adds.length;
  const figures = {
    [report.calls ? "Time a call" : "Time in all"]: isTimed && duration(program.total_ms),
    Calls: isTimed && program.calls !== 1 && digits(program.calls),
    Work: (program.work_is_lower_bound ? "≥ " : "") + amount(program.flops, "FLOP"),
    Arena: amount(program.arena_bytes, "B"),
    Packed: amount(program.packed_bytes, "B"),
    "Adds fused": adds > 0 && `${program.fused_adds} of ${adds}`,
    Threads: String(program.threads),
  };
  const given = Object.entries(figures).filter(([, value]) => value);
  $("#summary").replaceChildren(
    ...given.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))),
  );
}

function search() {
  const query = $("#search").value.trim().toLowerCase();
  const has = (...texts) => texts.some((text) => text.toLowerCase().includes(query));
  const ops = new Set(program.ops.filter((op) => op.node && has(op.op, op.name, op.shape, op.source, op.place)));
  const steps = program.steps.filter(
    (step) => has(`step ${step.id}: ${step.title}`, step.routine) || step.ops.some((id) => ops.has(program.ops[id])),
  );
  before.matches = query ? new Set([...ops].map((op) => op.node)) : null;
  after.matches = query ? new Set(steps.map((step) => step.node)) : null;
  found = !query
    ? []
    : ops.size > 0
      ? [...ops].map((op) => () => pickOp(op))
      : steps.map((step) => () => pickStep(step));
  $("#matches").textContent = query && `${count(ops.size, "op")}, ${count(steps.length, "step")}`;
  $("#ranking table").replaceChildren(...ranking(byCost(steps), isTimed, pickStep));
  if (query) (found[0] ?? pickStep)();
  for (const pane of [before, after]) pane.redraw();
}

function showProgram(chosen) {
  program = chosen;
  document.title = `${program.name} · Braze`;
  after.show(stepNodes(), count(program.steps.length, "step"));
  before.show(opNodes(), count(program.ops.filter((op) => op.node && op.op !== "parameter").length, "op"));
  summarize();
  if (isTimed) drawRoofline($("#roofline svg"), program.steps, report.limits, pickStep);
  pickStep(byCost(program.steps.filter((step) => !hasSteps(step)))[0]);
  search();
}

function start() {
  const programs = isTimed ? report.programs.toSorted((a, b) => b.total_ms - a.total_ms) : report.programs;
  const describe = (one) => (isTimed && programs.length > 1 ? `${one.name} (${duration(one.total_ms)})` : one.name);
  for (const one of programs) $("#program").append(element("option", {}, describe(one)));
  $("#program").onchange = (event) => showProgram(programs[event.target.selectedIndex]);
  $("#legend i").style.background = `linear-gradient(90deg, ${[0, 0.25, 0.5, 0.75, 1].map(heatColour).join(", ")})`;
  $("#roofline").hidden = !isTimed;
  $("#search").oninput = search;
  $("#search").onkeydown = (event) => {
    if (event.key !== "Enter" || found.length === 0) return;
    if (event.shiftKey) found.unshift(found.pop());
    else found.push(found.shift());
    found[0]();
  };
  document.onkeydown = (event) => {
    if (event.key !== "/" || event.target === $("#search")) return;
    event.preventDefault();
    $("#search").focus();
  };
  showProgram(programs[0]);
}

if (report.programs.length > 0) start();
else $("main").replaceChildren("No program ran.");
