// A layered layout in nearly linear time. Nodes have a `width`, and `inputs` that come before them.

const NODE_HEIGHT = 40;
const LAYER_HEIGHT = 64;
const NODE_GAP = 16;

// Each node goes as late as its users allow, which puts weights beside their readers.
function assignLayers(nodes) {
  for (const node of nodes) {
    node.users = [];
    node.layer = largest(node.inputs.map((input) => input.layer + 1));
    for (const input of node.inputs) input.users.push(node);
  }
  const layers = [];
  for (const node of nodes.toReversed()) {
    if (node.users.length > 0) node.layer = node.users.reduce((a, user) => Math.min(a, user.layer), Infinity) - 1;
    layers[node.layer] ??= [];
    layers[node.layer].push(node);
  }
  return layers.map((layer) => layer.reverse());
}

// Near neighbours pull hardest, so that a long edge bends no chain.
function pull(node, neighbours) {
  let [sum, total] = [0, 0];
  for (const other of neighbours) {
    const weight = (other.inputs.length > 0 ? 1 : 0.01) / (other.layer - node.layer) ** 2;
    sum += weight * other.x;
    total += weight;
  }
  return total > 0 ? sum / total : node.x;
}

// Nodes that would overlap move as one block, to the mean of their wishes.
function spread(layer) {
  const blocks = [];
  for (const node of layer.sort((a, b) => a.x - b.x)) {
    const width = node.width + NODE_GAP;
    const weight = node.inputs.length > 0 ? 1 : 0.01;
    let block = { left: node.x - width / 2, width, weight, size: 1 };
    while (blocks.length > 0 && blocks.at(-1).left + blocks.at(-1).width > block.left) {
      const last = blocks.pop();
      const sum = last.weight + block.weight;
      const left = (last.left * last.weight + (block.left - last.width) * block.weight) / sum;
      block = { left, width: last.width + block.width, weight: sum, size: last.size + block.size };
    }
    blocks.push(block);
  }
  let next = 0;
  for (let { left, size } of blocks) {
    for (const node of layer.slice(next, next + size)) {
      node.x = left + (node.width + NODE_GAP) / 2;
      left += node.width + NODE_GAP;
    }
    next += size;
  }
}

// Sets the centre of each node, and gives the bounds of all.
function layOut(nodes) {
  const layers = assignLayers(nodes);
  for (const node of nodes) Object.assign(node, { x: 0, y: node.layer * LAYER_HEIGHT });
  for (let sweep = 0; sweep < 6; sweep++) {
    const down = sweep % 2 === 0;
    for (const layer of down ? layers : layers.toReversed()) {
      for (const node of layer) node.x = pull(node, down ? node.inputs : node.users);
      spread(layer);
    }
  }
  return {
    left: -largest(nodes.map((node) => node.width / 2 - node.x)),
    right: largest(nodes.map((node) => node.width / 2 + node.x)),
    top: -LAYER_HEIGHT,
    bottom: layers.length * LAYER_HEIGHT,
  };
}
