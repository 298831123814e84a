// Helpers that create elements and format numbers. Strings always become text nodes, never markup.

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

/** Creates an element, as in `h('a.big.red', { href }, 'text')`. The attributes are optional. */
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag || 'div');
  element.className = classes.join(' ').trim();
  return populateElement(element, rest[0]?.constructor === Object ? rest.shift() : null, rest);
}

function svg(tag, attributes, ...children) {
  return populateElement(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

function replaceContent(element, ...children) {
  element.replaceChildren();
  return populateElement(element, null, children);
}

function formatDuration(ms) {
  return ms >= 1000 ? `${(ms / 1000).toFixed(2)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

function formatPercent(share) {
  return `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
}

function formatCount(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Renders the first `step` of `items` into `container`, with a button that renders `step` more. */
function renderPaginated(container, items, step, render) {
  let shown = 0;
  const more = h('button.more', { onclick: showMore });
  function showMore() {
    more.remove();
    populateElement(container, null, items.slice(shown, (shown += step)).map(render));
    more.textContent = `Show more (${(items.length - shown).toLocaleString('en')} left)`;
    if (shown < items.length) container.append(more);
  }
  container.replaceChildren();
  showMore();
  return container;
}

/** Scrolls the nearest `.scroller` ancestor, and only if `element` is outside its viewport. */
function scrollIntoViewIfNeeded(element) {
  const scroller = element?.closest('.scroller');
  if (!scroller) return;
  const [inner, outer] = [element.getBoundingClientRect(), scroller.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) scroller.scrollTop += inner.top - outer.top - outer.height / 3;
  if (inner.right < outer.left || inner.left > outer.right - 100) scroller.scrollLeft += inner.left - outer.left - 60;
}
