// Routes the URL fragment to a view: #overview, #source/FILE/LINE/COLUMN or #compiler/COMPILATION/PASS.

const VIEWS = { overview: overviewView, source: sourceView, compiler: compilerView };
const main = document.querySelector('main');
/** An element loses its scroll position when it is removed from the document. */
const scrollPositions = new WeakMap();
let currentView;

async function route() {
  const address = location.hash;
  const [requested, ...numbers] = address.slice(1).split('/');
  const name = Object.hasOwn(VIEWS, requested) ? requested : 'overview';
  main.ariaBusy = true;
  const view = await VIEWS[name](...numbers.map((it) => Math.max(parseInt(it) || 0, 0)));
  if (location.hash !== address) return;
  if (main.firstChild !== view.element) {
    main.querySelectorAll('.scroller').forEach((it) => scrollPositions.set(it, [it.scrollLeft, it.scrollTop]));
    replaceContent(main, view.element);
    main.querySelectorAll('.scroller').forEach((it) => it.scrollTo(...(scrollPositions.get(it) ?? [0, 0])));
  }
  document.querySelectorAll('nav a').forEach((tab) => tab.setAttribute('aria-current', tab.dataset.view === name));
  currentView = view;
  view.onShown?.();
  main.dataset.address = address;
  main.ariaBusy = false;
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = isDark ? 'light' : 'dark';
}

addEventListener('hashchange', route);
addEventListener('keydown', (event) => {
  const isForPage = !event.target.matches('select, input:not([type=checkbox])') && !(event.altKey || event.ctrlKey || event.metaKey);
  if (isForPage && currentView?.onKey?.(event.key)) event.preventDefault();
});
document.getElementById('theme').addEventListener('click', switchTheme);

const hottestSource = report.hottest.map((id) => report.functions[id].location).find(Boolean)?.source;
if (hottestSource !== undefined) {
  document.title = `${fileName(hottestSource)} · propfan explain`;
  document.getElementById('program').textContent = fileName(hottestSource);
}
await route();
