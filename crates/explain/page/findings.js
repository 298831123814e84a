// The labels, severities and rendering of findings, shared by all views.

const KINDS = {
  deoptimization: { label: 'Deoptimization', severity: 'bad' },
  invalidation: { label: 'Code discarded', severity: 'bad' },
  megamorphic: { label: 'Megamorphic', severity: 'bad' },
  polymorphic: { label: 'Polymorphic', severity: 'warn' },
  'not-optimized': { label: 'Not optimized', severity: 'bad' },
  'not-vectorized': { label: 'Not vectorized', severity: 'warn' },
  vectorized: { label: 'Vectorized', severity: 'good' },
  inlined: { label: 'Inlined', severity: 'good' },
};

/** A loop that is not vectorized is a warning only if the finding has a cost. */
function getSeverity(finding) {
  return finding.kind === 'not-vectorized' && !finding.cost_ms ? 'quiet' : KINDS[finding.kind].severity;
}

function isProblem(finding) {
  return ['bad', 'warn'].includes(getSeverity(finding));
}

function renderKindBadge(finding) {
  return h(`span.badge.${getSeverity(finding)}`, KINDS[finding.kind].label);
}

/** Renders `text`, with the parts between backticks as code. */
function renderMessage(text) {
  return text.split('`').map((part, position) => (position % 2 ? h('code', part) : part));
}

/** Renders the shapes of a finding. A deoptimization with at most three shapes names them in its message instead. */
function renderShapeList({ kind, shapes }, limit = Infinity) {
  const isListed = shapes.length > (kind === 'deoptimization' ? 3 : 0);
  const more = (kind === 'megamorphic' || shapes.length > limit) && h('span.muted', 'and more');
  return isListed && h('.shapes', shapes.slice(0, limit).map((shape) => h('code', shape)), more);
}

function renderAdvice(finding) {
  return finding.advice && isProblem(finding) && h('p.advice', renderMessage(finding.advice));
}

function renderCost(finding) {
  const parts = [finding.count > 1 && isProblem(finding) && `${finding.count} times`, finding.cost_ms && formatDuration(finding.cost_ms)];
  return h('span.cost', parts.filter(Boolean).join(' · '));
}

/** Renders one row of a list of findings, which links to the finding's source location. */
function renderFindingRow(finding) {
  const { location } = finding;
  const where = h('span.where', report.functions[finding.function].name, location && ` · ${formatLocation(location)}`);
  const attributes = { href: location && sourceLink(location), 'data-kind': finding.kind };
  return h('a.finding-row', attributes, renderKindBadge(finding), h('span.text', renderMessage(finding.message)), where, renderCost(finding));
}
