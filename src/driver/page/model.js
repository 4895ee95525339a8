// The facts that page.cpp states, with objects in place of its numbers. A node is one of the
// user's, or an input or output. A step is a kernel, a routine, a branch or a loop; those that the
// report lists have a `number`.

const data = JSON.parse(byId('data').textContent);
const allNodes = [];
const kernels = [];

const NOUNS = {
  if: 'branch',
  for: 'loop',
  with: 'scope'
};

const isListed = (step) => 'number' in step;
const isStep = (item) => 'kind' in item;

/** Labels read like `node "scores" (MatMul)`, perhaps within another, or `kmeans.py:12 (sum)`. */
const LABELS = [/^node "(.*?)" \(([^()]*)\)(?: within node .*)?$/s, /^(.*) \(([^()]*)\)$/s];

function addNode(node) {
  const [, name, op] = LABELS.map((pattern) => pattern.exec(node.label)).find(Boolean) ?? [];
  const isOp = node.role === 'op';
  node.op = isOp ? (op ?? node.label) : node.role;
  node.name = isOp ? (name ?? '') : node.label;
  allNodes.push(Object.assign(node, {readers: [], steps: [], elements: [], edges: []}));
}

function linkStep(step, program, control) {
  const nodesAt = (ids) => ids.map((id) => program.nodes[id]).sort((a, b) => a.index - b.index);
  Object.assign(step, {program, control, nodes: nodesAt(step.nodes), elements: [], edges: []});
  step.title = isListed(step) ? `${NOUNS[step.kind] ?? step.kind} ${step.number}` :
      step.kind === 'routine' ? 'check of indices' :
                                'work on constants or sizes';
  if (isListed(step)) kernels.push(step);
  for (const node of step.nodes) node.steps.push(step);
  for (const pass of step.passes) {
    Object.assign(pass, {step, nodes: nodesAt(pass.nodes), code: data.functions[pass.function]});
    (pass.code.users ??= new Set()).add(step);
  }
  for (const body of step.bodies) linkProgram(body, step);
}

/** It stands for a node outside its body, and takes that one's name. */
function linkOperand(operand, control) {
  const source = control.program.nodes[operand.program.operands[operand.index]];
  Object.assign(operand, {op: `operand ${operand.index}`, name: source.name, reads: [source]});
}

function linkProgram(program, control) {
  program.nodes.forEach((node, index) => addNode(Object.assign(node, {program, index})));
  for (const node of program.nodes) {
    node.reads = node.reads.map((id) => program.nodes[id]);
    for (const read of node.reads) read.readers.push(node);
    if (node.role === 'operand') linkOperand(node, control);
  }
  program.values = program.values.map((id) => program.nodes[id]);
  for (const buffer of program.buffers) {
    if (buffer) buffer.node = program.nodes[buffer.node];
  }
  for (const step of program.steps) linkStep(step, program, control);
  for (const node of program.nodes) node.steps.sort((a, b) => isListed(b) - isListed(a));
}

linkProgram(data.program, null);
for (const label of data.folded) addNode({role: 'op', label, reads: [], types: []});

const totalSeconds = sum(kernels, (step) => step.seconds ?? 0);
const totalFloor = sum(kernels, (step) => step.floor ?? 0);
const longestSeconds = most(kernels, (step) => step.seconds ?? 0);
