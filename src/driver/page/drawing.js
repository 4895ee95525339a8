// Draws a program: a card for each node, a box around each step, and the links between them.
// Sizes are worked out and not measured in the document, which a notebook may not be showing yet.

const CARD = {
  height: 26,
  typeHeight: 15,
  padding: 22,
  nameLength: 26,
  mostWidth: 340
};
const BOX = {
  padding: 14,
  noteWidth: 168,
  lineHeight: 15,
  headHeight: 34,
  reasonsShown: 3
};
const BODY = {
  padding: 16,
  titleHeight: 28,
  gap: 8,
  leastWidth: 110
};

const fonts = getComputedStyle(document.documentElement);
const [SANS, MONO] = ['--sans', '--mono'].map((name) => fonts.getPropertyValue(name));

function ruler(font) {
  const context = Object.assign(document.createElement('canvas').getContext('2d'), {font});
  return (text) => Math.ceil(context.measureText(text).width);
}

const widthOf = {
  op: ruler(`600 12px ${SANS}`),
  words: ruler(`11px ${SANS}`),
  type: ruler(`10px ${MONO}`)
};

/** The end of a long name says most, unless it is a path that ends in the op again. */
function shortName({name, op}) {
  if (name.length <= CARD.nameLength) return name;
  const last = name.lastIndexOf('/');
  const path = last > 0 && name.startsWith(op, last + 1) ? name.slice(0, last) : name;
  return path.length <= CARD.nameLength ?
      path :
      `…${path.slice(1 - CARD.nameLength).replace(/^[^/]+(?=\/)/, '')}`;
}

const shortType = (type) => type.replace(/^(b?f|i|u)(?:loat|nt|int)(?=\d)/, '$1');

function pathThrough(points) {
  let path = `M${points[0]}`;
  for (let k = 1; k < points.length; ++k) {
    const [[lastX, lastY], [x, y]] = [points[k - 1], points[k]];
    if (x !== lastX)
      path += `C${lastX},${(lastY + y) / 2} ${x},${(lastY + y) / 2} ${x},${y}`;
    else if (points[k + 1]?.[0] !== x)
      path += `V${y}`;
  }
  return path;
}

/** A link lights up with the nodes and steps at its `ends`, and at those of its `flows`. */
function drawLinks(links) {
  const picture = svg('svg', {class: 'links'});
  for (const {points, to, flows, ends = [], isUnrouted} of links) {
    const [x, y] = points.at(-1);
    const arrow = to.node ? `m-3.5,-5L${x},${y - 0.5}l3.5,-4.5` : '';
    const path = picture.appendChild(svg('path', {d: pathThrough(points) + arrow}));
    path.classList.toggle('unrouted', isUnrouted);
    const ofFlows =
        flows.flatMap((flow) => [flow.source, flow.target, flow.from.step, flow.to.step]);
    for (const end of unique([...ends, ...ofFlows])) end?.edges.push(path);
    if (flows.length === 0) continue;
    const [flow] = flows;
    path.classList.add('flow');
    path.appendChild(svg('title', {})).textContent = describeFlow(flow);
    if (flow.to.step) path.onclick = () => select(flow.to.step);
  }
  return picture;
}

function describeFlow({from, to, type}) {
  const crossed = (to.step?.boundaries ?? []).filter(({producer}) => producer === from.step);
  return [`${type}, through memory`, ...crossed.map(({why}) => `Apart: ${why}`)].join('\n');
}

/** The bodies of a branch or a loop, one below the other. */
function drawBodies(step) {
  const programs = step.bodies.map(drawProgram);
  const width =
      Math.max(BODY.leastWidth, most(programs, (drawn) => drawn.width) + 2 * BODY.padding);
  let y = CARD.height + BODY.gap;
  const elements = programs.map((drawn, k) => {
    const frame = {x: 0, y, width, height: drawn.height + BODY.titleHeight + BODY.padding};
    y += frame.height + BODY.gap;
    placed(drawn.element, {...drawn, x: (width - drawn.width) / 2, y: BODY.titleHeight});
    return placed(el('div.body', {}, el('b', {}, step.bodies[k].name), drawn.element), frame);
  });
  return {elements, width, height: y - CARD.height};
}

/** Below the card is the type of what leaves it, where its links start. */
function drawNode(node, step, flows) {
  const name = shortName(node);
  const isUnfinished = flows.some((flow) => flow.target === node);
  const types = isUnfinished ? unique(flows.map((flow) => flow.type)) : node.types;
  const type = types.map(shortType).join('  ');
  const card =
      el(`button.card.${node.role}`, {title: node.label, onclick: () => select(node)},
          el('b', {}, node.op), el('span', {}, name));
  node.elements.push(card);
  const cardWidth = widthOf.op(node.op) + widthOf.words(name) + CARD.padding + 6;
  const bodies = step?.bodies.length > 0 && step.nodes.includes(node) ? drawBodies(step) : null;
  const width = Math.min(CARD.mostWidth, Math.max(cardWidth, widthOf.type(type) + 4));
  return {
    node,
    element:
        el('div.node', {}, card, bodies?.elements, el('div.type', {title: types.join('\n')}, type)),
    width: 2 * Math.ceil(Math.max(width, bodies?.width ?? 0) / 2),
    reach: Math.min(cardWidth, width) / 2 - CARD.height / 2,
    height: CARD.height + (type ? CARD.typeHeight : 0) + (bodies?.height ?? 0),
  };
}

function timeBar(step) {
  const share = (seconds) =>
      ({width: `${Math.min(100, (100 * seconds) / (longestSeconds || 1))}%`});
  return el(
      'div.bar', {}, styled(el('i.time'), share(step.seconds)),
      styled(el('i.floor'), share(step.floor)));
}

function timeInWords(step) {
  if (step.runs === 0) return 'did not run';
  return inSeconds(step.seconds) +
      (step.floor > 0 ? `, ${asFactor(step.seconds / step.floor)} floor` : '');
}

/** What stands beside a step's nodes: its cost, and why it is apart from those that feed it. */
function drawNotes(step) {
  const lines = [];
  if (data.profile) lines.push(el('div.cost', {}, timeInWords(step)), timeBar(step));
  if (step.bytes) lines.push(el('div', {}, `moves ${inBytes(step.bytes)}`));
  let height = BOX.headHeight + lines.length * BOX.lineHeight;
  const reasons = [...Map.groupBy(step.boundaries, ({why}) => why)];
  for (const [why, alike] of reasons.slice(0, BOX.reasonsShown)) {
    const numbers = unique(alike.flatMap(({producer}) => producer?.number ?? []));
    const from = numbers.length > 0 ?
        `Apart from ${numbers.slice(0, 4).join(', ')}${numbers.length > 4 ? '…' : ''}: ` :
        '';
    lines.push(el('div.why', {}, el('b', {}, from), why));
    // Wrapping wastes a part of each line.
    height += 6 + BOX.lineHeight * Math.ceil(widthOf.words(from + why) / (0.72 * BOX.noteWidth));
  }
  const element =
      el('button.notes', {onclick: () => select(step)}, el('h3', {}, step.title), lines);
  return {element: styled(element, {width: `${BOX.noteWidth}px`}), height};
}

/** Makes a group's cards and its `links`. Flows pass through ports at its top and its bottom. */
function fillGroup(group, incoming, outgoing) {
  const {step} = group;
  const leaving = Map.groupBy(outgoing, (flow) => flow.source);
  const cards =
      new Map(group.nodes.map((node) => [node, drawNode(node, step, leaving.get(node) ?? [])]));
  const ports = [];
  const links = [];
  for (const node of group.nodes) {
    for (const read of node.reads.filter((it) => cards.has(it))) {
      links.push({from: cards.get(read), to: cards.get(node), flows: [], ends: [read, node]});
    }
  }
  for (const flows of Map.groupBy(incoming, (flow) => flow.exit).values()) {
    const entry = {pin: 'top', width: 0, height: 0};
    ports.push(entry);
    for (const flow of flows) {
      flow.entry = entry;
      links.push({from: entry, to: cards.get(flow.target), flows: [flow]});
    }
  }
  for (const [source, flows] of leaving) {
    const exit = {pin: 'bottom', width: 0, height: 0};
    ports.push(exit);
    for (const flow of flows) flow.exit = exit;
    links.push({from: cards.get(source), to: exit, flows});
  }
  Object.assign(group, {cards: [...cards.values()], ports, links, notes: step && drawNotes(step)});
}

/** Gives the group its size, and its contents their place in it. */
function arrangeGroup(group) {
  const {step, cards, ports, links, notes} = group;
  const [entries, exits] = ['top', 'bottom'].map((pin) => ports.filter((port) => port.pin === pin));
  const inner = layOut([...entries, ...cards, ...exits], links, {gap: 16, rowGap: step ? 20 : 10});
  const padding = step ? BOX.padding : 0;
  group.contents = {
    ...inner,
    x: step ? BOX.noteWidth + padding : 0,
    y: entries.length > 0 ? 0 : padding
  };
  group.width = 2 * Math.ceil((group.contents.x + inner.width + padding) / 2);
  group.height = Math.max(
      group.contents.y + inner.height + (exits.length > 0 ? 0 : padding), notes?.height ?? 0);
  for (const link of links) {
    if (link.to.pin) link.points.push([link.to.centre, group.height - group.contents.y]);
  }
  for (const port of ports) port.outerX = group.contents.x + port.centre - group.width / 2;
}

function drawGroup(group) {
  const {step, cards, links, notes} = group;
  const contents =
      el('div.contents', {}, drawLinks(links), cards.map((card) => placed(card.element, card)));
  const element =
      el(step ? `div.box.${step.kind}` : 'div.ports', {}, notes?.element,
         placed(contents, group.contents));
  step?.elements.push(element);
  return placed(element, group);
}

/** Gives an `element` with its `width` and `height`, and the `startX` of its topmost box. */
function drawProgram(program) {
  const {groups, flows} = groupsAndFlows(program);
  const incoming = Map.groupBy(flows, (flow) => flow.to);
  const outgoing = Map.groupBy(flows, (flow) => flow.from);
  for (const group of groups)
    fillGroup(group, incoming.get(group) ?? [], outgoing.get(group) ?? []);
  const links = [...Map.groupBy(flows, (flow) => flow.entry).values()].map(
      (alike) => ({from: alike[0].from, to: alike[0].to, flows: alike}));
  const arrange = () => {
    groups.forEach(arrangeGroup);
    for (const link of links)
      [link.fromX, link.toX] = [link.flows[0].exit.outerX, link.flows[0].entry.outerX];
    return layOut(groups, links, {gap: 24, rowGap: 34});
  };
  // A first try shows from which side each flow comes, and so in which order the ports should be.
  arrange();
  for (const {flows: [{entry}], points} of links) entry.order = points.at(-3)[0];
  const size = arrange();
  const [topmost] = groups.filter((group) => group.step).sort((a, b) => a.y - b.y);
  return {
    ...size,
    startX: topmost?.centre ?? 0,
    element: el('div.program', {}, drawLinks(links), groups.map(drawGroup))
  };
}
