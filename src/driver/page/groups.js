// What is drawn of a program: a group of nodes for each input, listed step and output, and a flow
// for each buffer that passes between two groups. A node that is computed in several kernels is a
// member of each.

function makeGroups(program) {
  const ports = (roles) => program.nodes.filter((node) => roles.includes(node.role));
  const group = (step, nodes, reads, writes) => ({step, members: new Set(nodes), reads, writes});
  return [
    ports(['input', 'operand']).map((node) => group(null, [node], [], [node.buffer])),
    program.steps.filter(isListed).map((step) => group(step, step.nodes, step.reads, step.writes)),
    ports(['output', 'result']).map((node) => group(null, [node], [node.buffer], [])),
  ].flat();
}

/** Why each node that feeds a listed step stays out of it. */
function boundariesOf(step, producers) {
  const marker = ' stays apart: ';
  return step.reasons.flatMap((reason) => {
    const at = reason.lastIndexOf(marker);
    const [label, why] = [reason.slice(0, at), reason.slice(at + marker.length)];
    // Several nodes may read alike, so it is looked for in the steps that feed this one.
    const found = producers.flatMap((producer) => {
      const node = producer.nodes.findLast((candidate) => candidate.label === label);
      return node ? {producer, node, why} : [];
    });
    return found.length > 0 ? found : {why: reason};
  });
}

/** Gives each group its `feeds`: the buffers that it reads, each with the group that writes it. */
function findFeeds(program, groups) {
  const writes = program.buffers.map(() => []);
  const checked =
      new Map();  // a check of indices is not drawn, so what it reads stands for its result
  for (const step of program.steps) {
    if (step.kind === 'routine' && !isListed(step)) checked.set(step.writes[0], step.reads);
  }
  const unchecked = (id) => checked.get(id)?.flatMap(unchecked) ?? id;
  for (const group of groups) {
    group.feeds = unique(group.reads.flatMap(unchecked)).flatMap((id) => writes[id]);
    for (const id of group.writes) {
      if (program.buffers[id]) writes[id].push({group, ...program.buffers[id]});
    }
    const producers = unique(group.feeds.flatMap((feed) => feed.group.step ?? []));
    if (group.step) group.step.boundaries = boundariesOf(group.step, producers);
  }
}

/** A view, such as a reshape, is no work at all. It is drawn with whatever reads through it. */
function adoptViews(program, groups) {
  const isView = (node) => node.role === 'op' && !node.isFixed && !node.steps.some(isListed);
  const reaches = (group, view) => view.reads.some(
      (read) => group.members.has(read) || group.feeds.some((feed) => feed.node === read) ||
          (isView(read) && reaches(group, read)));
  const homes = new Map(program.nodes.map((node) => [node, []]));
  for (const group of groups) {
    for (const node of group.members) homes.get(node).push(group);
  }
  for (const view of program.nodes.filter(isView).reverse()) {
    const readers = unique(view.readers.flatMap((reader) => homes.get(reader)));
    homes.set(view, readers.filter((group) => reaches(group, view)));
    for (const group of homes.get(view)) group.members.add(view);
  }
}

function flowsInto(group) {
  return group.feeds.flatMap(({group: from, node, type}) => {
    // Where fusion has cut a node in two, the buffer goes from its one part to the other.
    const readers =
        group.members.has(node) ? [node] : group.nodes.filter((it) => it.reads.includes(node));
    const source = from.members.has(node) ? node : from.nodes.at(-1);
    return (readers.length > 0 ? readers : [group.nodes[0]])
        .map((target) => ({from, source, to: group, target, type}));
  });
}

/** The groups come in an order in which all flows go forward, as do the `nodes` of each. */
function groupsAndFlows(program) {
  const groups = makeGroups(program);
  findFeeds(program, groups);
  adoptViews(program, groups);
  for (const group of groups) group.nodes = [...group.members].sort((a, b) => a.index - b.index);
  const flows = groups.flatMap(flowsInto);
  const sources = new Set(flows.map((flow) => flow.from));
  // Each body takes the operands of both.
  const isIdle = (group) => group.nodes[0].role === 'operand' && !sources.has(group);
  return {groups: groups.filter((group) => !isIdle(group)), flows};
}
