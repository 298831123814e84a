// The compiler view: the passes of one compilation, the output of the current pass, and the source of the selected item.

function renderCompilationPicker(current) {
  const label = ({ function: id, tier, entry, time_ms }) =>
    [report.functions[id].name, tier === 'wasm' && 'baseline', entry && `from line ${entry.line}`, time_ms > 0 && formatPercent(timeFraction(time_ms))].filter(Boolean).join(' · ');
  const select = h('select', { 'aria-label': 'Compilation', onchange: () => (location.hash = `#compiler/${select.value}`) });
  const show = (text) => {
    const matching = compilations.filter((it) => it === current || label(it).toLowerCase().includes(text));
    replaceContent(select, matching.map((it) => h('option', { value: it.id, selected: it === current }, label(it))));
  };
  const filter = h('input', { type: 'search', placeholder: `Filter ${formatCount(compilations.length, 'compilation')}`, oninput: () => show(filter.value.toLowerCase()) });
  show('');
  return [compilations.length > 12 && filter, select];
}

function renderPassEntry(compilation, pass, position) {
  const count = (nodes, sign, kind) => nodes?.size > 0 && h(`span.delta.${kind}`, sign, nodes.size);
  const counts = [count(pass.added, '+', 'added'), count(pass.changed, '~', 'changed'), count(pass.removed, '−', 'removed')];
  return h('a.entry.pass', { href: `#compiler/${compilation.id}/${position}` }, h('span.text', pass.name), counts);
}

/** Creates the pane that shows the source of an origin, and highlights the rows in `workspace` that come from the same line. */
function createSourcePane(getInliningChain, workspace) {
  const [details, holder] = [h('.details.scroller'), h('.holder')];
  let [shown, latest] = [null, null];

  function markLine(source, line) {
    const isFromLine = new Map();
    for (const row of workspace.querySelectorAll('[data-origin]')) {
      const { origin } = row.dataset;
      if (!isFromLine.has(origin)) isFromLine.set(origin, getInliningChain(origin).some(({ location }) => location?.source === source && location.line === line));
      row.classList.toggle('from-line', isFromLine.get(origin));
    }
  }

  async function showLocation(location) {
    const { source } = (latest = location);
    const onLine = (line) => {
      showLocation({ source, line, column: 1 });
      scrollIntoViewIfNeeded(workspace.querySelector('.from-line'));
    };
    markLine(source, location.line);
    const text = shown?.source === source ? shown.text : await createListing(source, { onLine });
    if (latest !== location) return;
    if (text !== shown?.text) replaceContent(holder, text.element);
    shown = { source, text };
    text.goTo(location);
  }

  function showOrigin(origin, description) {
    const frames = getInliningChain(origin);
    const frame = ({ function: id, location }, depth) =>
      h('.field', h('span.muted', depth ? 'inlined at' : 'from'), h('a', { href: location && sourceLink(location) }, report.functions[id].name, location && ` · ${formatLocation(location)}`));
    replaceContent(details, description, frames.map(frame));
    const location = frames.find((it) => it.location)?.location;
    if (location) showLocation(location);
  }

  replaceContent(details, h('p.muted', 'Choose a node or an instruction to see its source, or a line to see what it became. ← and → step through the passes.'));
  return { element: h('.source-pane', details, holder), showOrigin, showLocation, refreshMarks: () => latest && markLine(latest.source, latest.line) };
}

async function openCompilation(compilation) {
  const sidebar = h('aside.scroller', renderCompilationPicker(compilation), h('p.facts', renderTierBadge(compilation.tier), h('span.muted', formatCount(compilation.size, 'byte'))));
  if (!compilation.is_drawn) {
    const placeholder = h('.empty', 'This report has too much code to draw it all, and this function is among the coldest. ', h('code', '--print-graph'), ' prints its graphs.');
    return { compilation, passes: [], element: h('.compiler-view', sidebar, placeholder), showPass() {} };
  }
  const { passes, getInliningChain } = await loadCompilation(compilation.id);
  const [toolbar, workspace, key] = [h('.toolbar'), h('.work'), h('.key')];
  const pane = createSourcePane(getInliningChain, workspace);
  const views = { graph: graphView(pane.showOrigin), instructions: instructionsView(pane.showOrigin), 'machine-code': machineCodeView(pane.showOrigin, getInliningChain) };
  const entries = passes.map((pass, position) => renderPassEntry(compilation, pass, position));
  const stageName = (pass) => (pass.kind !== 'graph' ? 'Instructions' : pass.stage[0].name === 'graph' ? 'JavaScript graph' : 'Machine graph');
  populateElement(sidebar, null, [...Map.groupBy(entries, (_, position) => stageName(passes[position]))].map(([name, group]) => [h('h3', name), group]));
  let start = compilation.entry ?? report.functions[compilation.function].location;

  function showPass(position) {
    const [pass, view] = [passes[position], views[passes[position].kind]];
    entries.forEach((entry, other) => entry.setAttribute('aria-current', other === position));
    replaceContent(toolbar, h('b', pass.name), h('span.muted', pass.live && `${formatCount(pass.live.size, 'node')}, ${formatCount(pass.order.length, 'block')}`), view.tools);
    replaceContent(key, Object.entries(view.key?.(pass) ?? {}).map(([kind, meaning]) => h(`span.${kind}`, meaning)));
    if (workspace.firstChild !== view.element) replaceContent(workspace, view.element);
    view.show(pass);
    if (start) pane.showLocation(start);
    else pane.refreshMarks();
    start = null;
  }

  return { compilation, passes, element: h('.compiler-view', sidebar, h('.stage', toolbar, workspace, key), pane.element), showPass };
}

let shownCompilation;

async function compilerView(id, position) {
  const compilation = compilations.find((it) => it.id === id) ?? shownCompilation?.compilation ?? compilations[0];
  if (!compilation) return { element: h('.empty', 'Nothing ran long enough to be optimized.') };
  if (shownCompilation?.compilation !== compilation) shownCompilation = await openCompilation(compilation);
  const { element, passes, showPass } = shownCompilation;
  const current = (shownCompilation.position = Math.min(position ?? shownCompilation.position ?? 0, passes.length - 1));
  const onKey = (key) => {
    const next = current + { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (passes[next]) location.replace(`#compiler/${compilation.id}/${next}`);
    return !Number.isNaN(next);
  };
  return { element, onShown: () => showPass(current), onKey };
}
