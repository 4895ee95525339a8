// Making elements, and putting numbers into words. Strings only ever become text nodes.

const byId = (id) => document.getElementById(id);

/** `el("div.a.b", {title: "..."}, children...)`. Children may be nested in arrays, or false. */
function el(selector, properties, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = Object.assign(document.createElement(tag), properties);
  if (classes.length > 0) element.className = classes.join(' ');
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

function svg(tag, attributes) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

function placed(element, {x, y, width, height}) {
  return styled(
      element, {left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px`});
}

/** Fills `bar` with tabs, and gives the function that picks one. */
function tabs(bar, names, show) {
  const pick = (name) => {
    for (const tab of bar.children) tab.ariaSelected = tab.textContent === name;
    show(name);
  };
  bar.append(...names.map((name) => el('button', {role: 'tab', onclick: () => pick(name)}, name)));
  return pick;
}

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const most = (items, value) => items.reduce((best, item) => Math.max(best, value(item)), 0);
const unique = (items) => [...new Set(items)];
const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

function scaled(amount, units) {
  let unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.length; ++unit) amount /= 1000;
  return `${Number(amount.toPrecision(3))} ${units[unit]}`.trim();
}

const inBytes = (bytes) => scaled(bytes, ['bytes', 'kB', 'MB', 'GB', 'TB']);
const inSeconds = (seconds) => scaled(1e9 * seconds, ['ns', 'µs', 'ms', 's']);
const inNumbers = (count) => scaled(count, ['', 'thousand', 'million', 'billion', 'trillion']);
const asFactor = (ratio) =>
    `${ratio < 9.95 ? ratio.toFixed(1) : Math.round(ratio).toLocaleString('en')}×`;
