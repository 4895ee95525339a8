// Lays out a graph in rows, from top to bottom. It serves for the nodes within a group, and then
// for the groups.
//
// An item has a `width` and a `height`, and gets an `x` and a `y`. It may have a `pin` to the "top"
// or the "bottom" row, and an `order` there. A link goes `from` an item `to` a later one, and gets
// the `points` that it passes through. It leaves and arrives at `fromX` and `toX` from their
// centres, or as much nearer as the item's `reach` allows.

const SWEEPS = 4;
const ARRIVAL = 5;    // a link's last stretch is vertical, to leave room for an arrow
const LANE_GAP = 12;  // beside a link that passes through a row
// How much it matters that a piece of a link is straight, by how many of its two ends are lanes.
const WEIGHTS = [16, 1, 4];
const SPINE_WEIGHT = 1e4;
const MOST_LANES = 10000;

function assignRows(items, links) {
  for (const item of items) {
    Object.assign(item, {parents: [], children: [], ins: [], outs: [], trunks: {}, centre: 0});
  }
  for (const {from, to} of links) {
    from.children.push(to);
    to.parents.push(from);
  }
  const first = items.some((item) => item.pin === 'top') ? 1 : 0;
  for (const item of items) {
    item.row = item.pin === 'top' ? 0 : Math.max(first, most(item.parents, (it) => it.row + 1));
  }
  const last = most(items, (item) => item.row);
  for (const item of items.toReversed()) {
    if (item.pin === 'bottom') item.row = last;
    // Moving down makes more links shorter than it makes longer.
    if (!item.pin && item.children.length > item.parents.length) {
      item.row = last - most(item.children, (child) => last - child.row + 1);
    }
  }
  const rows = Array.from({length: last + 1}, () => []);
  for (const item of items) rows[item.row].push(item);
  return rows;
}

/** One longest path stays vertical, or a deep model would drift sideways layer by layer. */
function markSpine(rows) {
  for (let item = rows.at(-1)[0]; item; item = item.spineParent) {
    item.spineParent = item.parents.find((parent) => parent.row === item.row - 1);
  }
}

/**
 * The most rows that a link may pass through, for all to need no more lanes than are quickly
 * placed.
 */
function longestRoute(links) {
  const bySource = [...Map.groupBy(links, (link) => link.from).values()];
  const lengths = bySource.map((alike) => most(alike, (link) => link.to.row - link.from.row - 1));
  let limit = most(lengths, (length) => length);
  while (sum(lengths, (length) => Math.min(length, limit)) > MOST_LANES) limit >>= 1;
  return limit;
}

/** A link gets a lane in each row that it passes through. Links from one place share theirs. */
function addLanes(rows, links) {
  const join = (upper, upperX, lower, lowerX) => {
    const weight = lower.spineParent === upper ?
        SPINE_WEIGHT :
        WEIGHTS[[upper, lower].filter((item) => item.isLane).length];
    upper.outs.push({other: lower, shift: lowerX - upperX, weight});
    lower.ins.push({other: upper, shift: upperX - lowerX, weight});
  };
  const limit = longestRoute(links);
  for (const link of links) {
    const {from, to, fromX = 0, toX = 0} = link;
    const trunk = (from.trunks[fromX] ??= []);
    const count = to.row - from.row - 1;
    Object.assign(link, {isUnrouted: count > limit, lanes: []});
    if (link.isUnrouted) continue;
    const end = (length) => (length > 0 ? [trunk[length - 1], 0] : [from, fromX]);
    while (trunk.length < count) {
      const lane =
          {isLane: true, width: 0, height: 0, row: from.row + 1 + trunk.length, ins: [], outs: []};
      join(...end(trunk.length), lane, 0);
      rows[lane.row].push(lane);
      trunk.push(lane);
    }
    join(...end(count), to, toX);
    link.lanes = trunk.slice(0, count);
  }
}

const spacing = (a, b, gap) => (a.width + b.width) / 2 + (a.isLane || b.isLane ? LANE_GAP : gap);

/** Sorts a row by where its neighbours pull each item, and places all as near there as they fit. */
function settle(row, neighbours, gap) {
  for (const item of row) {
    const pulls = neighbours(item);
    const weight = sum(pulls, (pull) => pull.weight);
    item.weight = weight || 1e-3;
    item.wish = weight > 0 ?
        sum(pulls, (pull) => pull.weight * (pull.other.centre + pull.shift)) / weight :
        item.centre;
  }
  // Items with nearly the same wish stay on the sides that they are on.
  const key = (item) => item.wish + 0.1 * (item.centre ?? 0);
  row.sort((a, b) => a.order - b.order || key(a) - key(b));
  // Items that would overlap move as one run, to the weighted mean of their wishes.
  const runs = [];
  row.forEach((item, k) => {
    item.offset = k === 0 ? 0 : row[k - 1].offset + spacing(row[k - 1], item, gap);
    let run = {first: k, weight: item.weight, start: item.wish - item.offset};
    while (runs.length > 0 && runs.at(-1).start > run.start) {
      const other = runs.pop();
      const weight = other.weight + run.weight;
      run = {
        first: other.first,
        weight,
        start: (other.start * other.weight + run.start * run.weight) / weight
      };
    }
    runs.push(run);
  });
  runs.forEach(({first, start}, k) => {
    for (const item of row.slice(first, runs[k + 1]?.first)) item.centre = start + item.offset;
  });
}

/** Lines of items, one from each row, along the links that matter most. */
function findChains(rows) {
  const chainEndingAt = new Map();
  for (const row of rows) {
    const pieces = row.flatMap((item) => item.ins.map((pull) => ({item, ...pull})));
    const slant = ({item, other, shift}) => Math.abs(other.centre + shift - item.centre);
    const extended = new Set();
    for (const {item, other, shift} of pieces.sort(
             (a, b) => b.weight - a.weight || slant(a) - slant(b))) {
      const chain = chainEndingAt.get(other);
      if (!chain || extended.has(item)) continue;
      chainEndingAt.delete(other);
      chain.push({item, shift: chain.at(-1).shift + shift});
      chainEndingAt.set(item, chain);
      extended.add(item);
    }
    for (const item of row) {
      if (!extended.has(item)) chainEndingAt.set(item, [{item, shift: 0}]);
    }
  }
  return [...chainEndingAt.values()];
}

/** Makes each chain vertical, for as far as its neighbours leave room. */
function straighten(rows, gap) {
  for (const row of rows)
    row.forEach((item, k) => Object.assign(item, {left: row[k - 1], right: row[k + 1]}));
  const align = ({members, least, greatest}) => {
    const mean = sum(members, ({item, shift}) => item.centre - shift) / members.length;
    const [{item: first, shift}] = members;
    // Lanes keep as near as they can to where their link comes from.
    const wish = first.isLane ? first.ins[0].other.centre + first.ins[0].shift - shift : mean;
    const x = Math.round(Math.min(greatest, Math.max(least, wish)));
    for (const {item, shift} of members) item.centre = x + shift;
  };
  const chains = findChains(rows);
  // A chain may make room for one that came before it.
  for (const chain of [...chains, ...chains]) {
    let run = {members: [], least: -Infinity, greatest: Infinity};
    for (const member of chain) {
      const {item, shift} = member;
      const least =
          item.left ? item.left.centre + spacing(item.left, item, gap) - shift : -Infinity;
      const greatest =
          item.right ? item.right.centre - spacing(item, item.right, gap) - shift : Infinity;
      if (least > run.greatest + 1 || greatest < run.least - 1) {
        align(run);
        run = {members: [], least, greatest};
      }
      run.members.push(member);
      [run.least, run.greatest] = [Math.max(run.least, least), Math.min(run.greatest, greatest)];
    }
    align(run);
  }
}

/** Gives the size of the whole. */
function layOut(items, links, {gap, rowGap}) {
  if (items.length === 0) return {width: 0, height: 0};
  const rows = assignRows(items, links);
  markSpine(rows);
  addLanes(rows, links);
  for (let sweep = 0; sweep < SWEEPS; ++sweep) {
    for (const row of rows) settle(row, (item) => item.ins, gap);
    for (const row of rows.toReversed()) settle(row, (item) => item.outs, gap);
  }
  for (const row of rows) settle(row, (item) => (item.ins.length > 0 ? item.ins : item.outs), gap);
  straighten(rows, gap);

  const all = rows.flat();
  const left = all.reduce((least, item) => Math.min(least, item.centre - item.width / 2), Infinity);
  let top = 0;
  for (const row of rows) {
    const bottom = top + most(row, (item) => item.height);
    for (const item of row) {
      item.centre -= left;
      item.x = item.centre - item.width / 2;
      item.y = item.ins.length > 0 ? top : bottom - item.height;
      Object.assign(item, {top, bottom});
    }
    top = bottom + rowGap;
  }
  for (const link of links) {
    const {from, to, fromX = 0, toX = 0} = link;
    link.points = [
      [from.centre + fromX, from.y + from.height],
      [from.centre + fromX, from.bottom],
      ...link.lanes.flatMap((lane) => [[lane.centre, lane.top], [lane.centre, lane.bottom]]),
    ];
    const [aim, reach = 0] = [to.centre + toX, to.reach];
    const x = Math.min(aim + reach, Math.max(aim - reach, link.points.at(-1)[0]));
    link.points.push([x, to.top - ARRIVAL], [x, to.y]);
  }
  return {width: most(all, (item) => item.x + item.width), height: top - rowGap};
}
