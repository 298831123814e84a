// The source view: one annotated file, with a sidebar of its hot functions and findings.

function renderSourcePicker(current) {
  const timeOf = (source) => (functionsBySource.get(source) ?? []).reduce((sum, id) => sum + report.functions[id].self_ms, 0);
  const sources = report.sources.map((_, source) => [source, timeOf(source)]).sort((a, b) => b[1] - a[1]);
  const label = (source) => (report.sources[source].is_wasm ? report.functions[functionsBySource.get(source)[0]].name : fileName(source));
  const option = ([source, ms]) => h('option', { value: source, selected: source === current }, label(source), ms > 0 && ` · ${formatPercent(timeFraction(ms))}`);
  const onchange = (event) => (location.hash = `#source/${event.target.value}`);
  return h('select', { onchange, 'aria-label': 'File', title: report.sources[current].name }, sources.map(option));
}

function renderSourceSidebar(source) {
  const entry = (where, ...children) => h('a.entry', { href: sourceLink(where) }, children);
  const hot = report.hottest.map((id) => report.functions[id]).filter((it) => it.location?.source === source);
  const problems = (findingsBySource.get(source) ?? []).filter(isProblem);
  const onchange = (event) => (location.hash = `#source/${source}/${event.target.value}`);
  return h(
    'aside.scroller',
    renderSourcePicker(source),
    h('input', { type: 'number', min: 1, placeholder: 'Go to line', 'aria-label': 'Go to line', onchange }),
    hot.length > 0 && h('h3', 'Hot functions'),
    renderPaginated(h(''), hot, 10, (it) => entry(it.location, h(`span.dot.tier-${it.tier}`), h('span.text', it.name), h('span.cost', formatPercent(timeFraction(it.self_ms))))),
    problems.length > 0 && h('h3', 'Findings'),
    renderPaginated(h(''), problems, 25, (it) =>
      entry(it.location, h(`span.dot.${getSeverity(it)}`), h('span.text', KINDS[it.kind].label, h('span.muted', ` line ${it.location.line}`)), h('span.cost', it.cost_ms > 0 && formatDuration(it.cost_ms))),
    ),
  );
}

let shownSource;

async function sourceView(source, line, column = 1) {
  const hottestIn = (requested) => report.hottest.map((id) => report.functions[id].location).find((it) => it && (requested ?? it.source) === it.source);
  source ??= shownSource?.source ?? hottestIn()?.source ?? 0;
  if (!report.sources[source]) return { element: h('.empty', 'No function with a source was sampled or compiled.') };
  if (shownSource?.source !== source) {
    const text = await createListing(source, { isAnnotated: true });
    shownSource = { source, text, target: hottestIn(source) ?? { line: 1, column: 1 }, element: h('.source-view', renderSourceSidebar(source), text.element) };
  }
  if (line) shownSource.target = { line, column };
  const { element, text, target } = shownSource;
  return { element, onShown: () => text.goTo(target) };
}
