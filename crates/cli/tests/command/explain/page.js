// What the tests in page.rs do in the report, as a reader would.

globalThis.all = (selector) => [...document.querySelectorAll(selector)];
globalThis.texts = (selector) => all(selector).map((it) => it.textContent);

globalThis.until = async (find) => {
  for (const end = Date.now() + 30_000; Date.now() < end; await new Promise((resolve) => setTimeout(resolve, 10))) {
    const found = find();
    if (found) return found;
  }
  throw new Error(`never: ${find}`);
};

/** Waits until the view that the address names is shown. */
globalThis.settled = () => until(() => document.querySelector('main').dataset.address === location.hash);

globalThis.click = async (selector, text = '') => {
  (await until(() => all(selector).find((it) => it.textContent.includes(text)))).click();
  await settled();
};

globalThis.isInSight = (element) => {
  const { top, bottom } = element.getBoundingClientRect();
  return top >= 0 && bottom <= innerHeight;
};

/** The name of the pass that is shown, and where its blocks are. */
globalThis.shownPass = async (position) => {
  await until(() => location.hash.endsWith(`/${position}`));
  await settled();
  const blocks = Object.fromEntries(all('.block').map((it) => [it.dataset.block, `${it.style.left} ${it.style.top}`]));
  return { name: texts('.toolbar b')[0], rows: all('.node, .instruction').length, blocks };
};

/** Chooses the first row with this text, and gives the source line that the page shows for it. */
globalThis.sourceOf = async (selector, text) => {
  all('.source-pane .current').forEach((it) => it.classList.remove('current'));
  await click(selector, text);
  return (await until(() => document.querySelector('.source-pane .line.current code'))).textContent.trim();
};
