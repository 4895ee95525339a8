// Puts the page together, and keeps the selection and the search.

const MATCHES_SHOWN = 50;
let selection = null;

function mark(item, className, isOn) {
  for (const element of item?.elements ?? []) element.classList.toggle(className, isOn);
}

function light(item, isOn) {
  mark(item, 'selected', isOn);
  for (const edge of item?.edges ?? []) {
    edge.classList.toggle('lit', isOn);
    edge.parentNode.append(edge);  // in front of the links that share its way
  }
}

function revealSelection() {
  const drawn = (selection?.elements ?? []).filter((element) => byId('viewport').contains(element));
  // A node may be drawn in several kernels, and one of them may just have been clicked.
  const element = drawn.find((it) => it.matches(':hover, :focus-within')) ?? drawn[0];
  if (element && !byId('viewport').hidden)
    viewport.reveal(element.querySelector('.notes h3') ?? element);
}

/** `item` is a node, a step or null. */
function select(item) {
  light(selection, false);
  selection = item;
  light(selection, true);
  showDetails(selection);
  revealSelection();
}

function summary() {
  const nodes = allNodes.filter((node) => node.role === 'op').length;
  const parts = [`${counted(nodes, 'node')} in ${counted(kernels.length, 'kernel')}`];
  if (totalSeconds > 0) parts.push(inSeconds(totalSeconds));
  if (totalFloor > 0)
    parts.push(`${asFactor(totalSeconds / totalFloor)} the floor of ${inSeconds(totalFloor)}`);
  return parts.join(' · ');
}

/** Each word must occur in a node's label. Enter goes from match to match. */
function enableSearch(input, list) {
  let [matches, visited] = [[], -1];
  input.oninput = input.onfocus = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const isMatch = (node) => words.every((word) => node.label.toLowerCase().includes(word));
    for (const node of matches) mark(node, 'match', false);
    [matches, visited] = [words.length > 0 ? allNodes.filter(isMatch) : [], -1];
    for (const node of matches) mark(node, 'match', true);
    const entry = (node) =>
        el('button', {
          onclick: () => {
            select(node);
            input.blur();
          }
        },
           el('b', {}, node.op), ' ', node.name);
    list.replaceChildren(
        el('small', {}, counted(matches.length, 'node')),
        ...matches.slice(0, MATCHES_SHOWN).map(entry));
    list.hidden = words.length === 0;
  };
  input.onkeydown = (event) => {
    if (event.key !== 'Enter' || matches.length === 0) return;
    visited = (visited + 1) % matches.length;
    list.replaceChildren(el('small', {}, `${visited + 1} of ${counted(matches.length, 'node')}`));
    select(matches[visited]);
  };
  input.onblur = () => {
    list.hidden = true;
  };
  list.onmousedown = (event) => event.preventDefault();  // or the list would close before the click
}

const viewport = new Viewport(drawProgram(data.program));
byId('title').textContent = data.title || 'tilefold';
document.title = data.title ? `${data.title} · tilefold explain` : document.title;
byId('summary').textContent = summary();
byId('table').append(drawTable());
byId('timeline').replaceChildren(el('div', {}, drawTimeline()));
byId('timeline').hidden = totalSeconds === 0;
byId('panel').onclick = () => byId('details').toggleAttribute('hidden');
enableSearch(byId('search'), byId('matches'));
tabs(byId('view-tabs'), ['Drawing', 'Table'], (view) => {
  byId('viewport').hidden = byId('zoom').hidden = view !== 'Drawing';
  byId('table').hidden = view !== 'Table';
  revealSelection();
})('Drawing');
select(null);
