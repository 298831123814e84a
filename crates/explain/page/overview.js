// The overview: time by tier, the costliest findings and the hottest functions.

const TOP_FINDINGS = 4;
/** A group of findings below this fraction of the total time gets no card. */
const MIN_TIME_FRACTION = 0.002;

function renderTierBar(times, total) {
  const part = (tier) => h(`span.tier-${tier}`, { style: `width: ${(100 * times[tier]) / total}%`, title: `${TIERS[tier]}: ${formatDuration(times[tier])}` });
  return h('.bar', Object.keys(times).map(part));
}

function renderTimeSummary() {
  const tiers = Object.entries(report.tiers_ms).filter(([, ms]) => timeFraction(ms) >= 0.001);
  return h(
    'section.summary',
    h('h1', formatDuration(report.total_ms), h('small', ` of processor time, in ${formatCount(report.samples, 'sample')}`)),
    !report.complete && h('p.bad', 'Some samples were lost, so these times are too short.'),
    report.samples < 50 && h('p.muted', 'That is too few samples to rank by. Give the program more work.'),
    renderTierBar(report.tiers_ms, report.total_ms),
    h('.legend', tiers.map(([tier, ms]) => h(`span.tier-${tier}`, TIERS[tier], h('b', formatPercent(timeFraction(ms)))))),
  );
}

/** Findings of one kind in one function usually have the same cause, so they share a card. */
function findCostliestGroups() {
  const costly = report.findings.filter((finding) => finding.cost_ms > 0);
  const groups = [...Map.groupBy(costly, (finding) => `${finding.function} ${finding.kind}`).values()];
  const summed = groups.map((findings) => ({ findings, cost: findings.reduce((sum, it) => sum + it.cost_ms, 0) }));
  return summed.filter(({ cost }) => timeFraction(cost) >= MIN_TIME_FRACTION).sort((a, b) => b.cost - a.cost).slice(0, TOP_FINDINGS);
}

async function renderFindingCard({ findings: [finding, ...others], cost }) {
  const { location } = finding;
  return h(
    `a.card.${getSeverity(finding)}`,
    { href: location && sourceLink(location) },
    h(
      '.card-head',
      renderKindBadge(finding),
      h('b', report.functions[finding.function].name),
      h('span.muted', location && formatLocation(location), others.length > 0 && `, and ${others.length} more like it`),
      h('span.cost', { title: 'The sampled time that this affects' }, h('b', formatPercent(timeFraction(cost))), ` ${formatDuration(cost)}`),
    ),
    h('p', renderMessage(finding.message)),
    location && (await renderExcerpt(location, getSeverity(finding))),
    renderShapeList(finding, 3),
    renderAdvice(finding),
  );
}

function renderFunctionRow(id) {
  const { name, location, tier, self_ms, total_ms, tiers_ms } = report.functions[id];
  const problems = (findingsByFunction.get(id) ?? []).filter(isProblem);
  const severity = problems.some((it) => getSeverity(it) === 'bad') ? 'bad' : 'warn';
  return h(
    'a.function-row',
    { href: location && sourceLink(location) },
    h('span.name', h('b', name), problems.length > 0 && h(`span.count.${severity}`, { title: formatCount(problems.length, 'finding') }, problems.length), location && h('span.muted', formatLocation(location))),
    h('span', renderTierBadge(tier)),
    renderTierBar(tiers_ms, report.functions[report.hottest[0]].self_ms),
    h('span.number', { title: formatDuration(self_ms) }, formatPercent(timeFraction(self_ms))),
    h('span.number.muted', { title: formatDuration(total_ms) }, formatPercent(timeFraction(total_ms))),
  );
}

function renderHottestFunctions() {
  const rows = h('.rows');
  const show = (text) => renderPaginated(rows, report.hottest.filter((id) => report.functions[id].name.toLowerCase().includes(text)), 12, renderFunctionRow);
  const filter = h('input', { type: 'search', placeholder: 'Filter', 'aria-label': 'Filter functions', oninput: () => show(filter.value.toLowerCase()) });
  const headings = h('.function-row.headings', h('span', 'Function'), h('span', 'Tier'), h('span'), h('span.number', 'Self'), h('span.number', 'Total'));
  return h('section', h('h2', 'Hottest functions', filter), h('.panel', headings, show('')));
}

function renderAllFindings() {
  const byKind = Map.groupBy(report.findings, (finding) => finding.kind);
  const rows = h('.rows.panel');
  const tabs = Object.keys(KINDS).filter((kind) => byKind.has(kind)).map((kind) => {
    const selectItem = () => {
      tabs.forEach((other) => other.setAttribute('aria-pressed', other === tab));
      renderPaginated(rows, byKind.get(kind), 25, renderFindingRow);
    };
    const tab = h('button.pill', { onclick: selectItem }, KINDS[kind].label, h('span.muted', ` ${byKind.get(kind).length}`));
    return tab;
  });
  tabs[0]?.click();
  return tabs.length > 0 && h('section', h('h2', 'All findings'), h('.pills', tabs), rows);
}

let overviewElement;

async function overviewView() {
  const build = async () => {
    const cards = await Promise.all(findCostliestGroups().map(renderFindingCard));
    const none = h('.panel.empty', 'No finding accounts for a notable share of the time.');
    const costliest = h('section', h('h2', 'What costs the most'), cards.length ? cards : none);
    return h('.scroller', h('.overview', renderTimeSummary(), h('.columns', costliest, renderHottestFunctions()), renderAllFindings()));
  };
  return { element: (overviewElement ??= await build()) };
}
