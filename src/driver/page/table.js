// The kernels as a table that sorts by any column, and their times as a strip.

function opsInWords(step) {
  const alike = [...Map.groupBy(step.nodes, (node) => node.op)];
  return alike.map(([op, nodes]) => (nodes.length > 1 ? `${op} ×${nodes.length}` : op)).join(', ');
}

const overFloor = (step) => (step.floor > 0 ? step.seconds / step.floor : 0);

const COLUMNS = [
  {name: 'kernel', ascends: true, value: (step) => step.number, show: (step) => link(step)},
  {
    name: 'moves',
    value: (step) => step.bytes ?? step.formula,
    show: (step) => (
        step.bytes === null ? el('code', {title: step.formula}, step.formula) : inBytes(step.bytes))
  },
  ...(data.profile ?
          [
            {
              name: 'time',
              value: (step) => step.seconds,
              show: (step) =>
                  (step.runs > 0 ? [inSeconds(step.seconds), timeBar(step)] : 'did not run')
            },
            {
              name: 'floor',
              value: (step) => step.floor,
              show: (step) => step.floor > 0 && inSeconds(step.floor)
            },
            {
              name: '× floor',
              value: overFloor,
              show: (step) => step.floor > 0 && asFactor(overFloor(step))
            },
            {
              name: 'above floor',
              value: (step) => step.seconds - step.floor,
              show: (step) => step.seconds > step.floor && inSeconds(step.seconds - step.floor)
            },
          ] :
          [{name: 'variants', value: (step) => step.variants, show: (step) => `${step.variants}`}]),
  {
    name: 'computes',
    ascends: true,
    isText: true,
    value: opsInWords,
    show: (step) => [el('div', {}, opsInWords(step)), el('small', {}, step.nodes.at(-1).name)]
  },
];

function drawTable() {
  const cell = (tag, column) => (column.isText ? `${tag}.text` : tag);
  const rows = new Map(kernels.map(
      (step) =>
          [step,
           el('tr', {onclick: () => select(step)},
              COLUMNS.map((column) => el(cell('td', column), {}, column.show(step))))]));
  for (const [step, row] of rows) step.elements.push(row);
  const body = el('tbody', {}, [...rows.values()]);

  const sortBy = (column, head) => {
    const ascends = head.ariaSort ? head.ariaSort === 'descending' : column.ascends;
    for (const other of heads) other.ariaSort = null;
    head.ariaSort = ascends ? 'ascending' : 'descending';
    const values = new Map(kernels.map((step) => [step, column.value(step)]));
    const compare = (a, b) =>
        (typeof a === 'number' && typeof b === 'number' ? a - b : `${a}`.localeCompare(b));
    const sorted =
        kernels.toSorted((a, b) => (ascends ? 1 : -1) * compare(values.get(a), values.get(b)));
    for (const step of sorted) body.append(rows.get(step));
  };
  const heads = COLUMNS.map(
      (column, k) =>
          el(cell('th', column), {},
             el('button', {onclick: () => sortBy(column, heads[k])}, column.name)));
  heads[0].ariaSort = 'ascending';
  return el('table', {}, el('thead', {}, el('tr', {}, heads)), body);
}

/** A piece for each kernel, as wide as its share of the call, and filled as far as its floor. */
function drawTimeline() {
  return kernels.filter((step) => step.seconds > 0).map((step) => {
    const floor = styled(el('i.floor'), {width: `${(100 * step.floor) / step.seconds}%`});
    const title = `${step.title}: ${opsInWords(step)}\n${timeInWords(step)}`;
    const piece = el(`div.${step.kind}`, {title, onclick: () => select(step)}, floor);
    step.elements.push(piece);
    return styled(piece, {flexGrow: (1000 * step.seconds) / totalSeconds});
  });
}
