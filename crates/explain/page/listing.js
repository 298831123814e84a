// Renders source text with its sampled times and findings. Rows are rendered lazily near the viewport, so a file may be of any size.

/** A longer line, as in minified code, is split into several rows. */
const ROW_COLUMNS = 240;
const ROWS_PER_CHUNK = 150;

function splitRows(text) {
  const rows = [];
  const firstRows = text.split(/\r\n|[\n\r\u2028\u2029]/).map((line, index) => {
    const first = rows.length;
    for (let start = 0; start === 0 || start < line.length; start += ROW_COLUMNS) {
      rows.push({ line: index + 1, start, text: line.slice(start, start + ROW_COLUMNS) });
    }
    return first;
  });
  const rowOf = ({ line, column }) => {
    const row = (firstRows[line - 1] ?? 0) + Math.floor((column - 1) / ROW_COLUMNS);
    return Math.min(row, (firstRows[line] ?? rows.length) - 1);
  };
  return { rows, rowOf };
}

function loadSource(source) {
  return decodeBlock(`source-${source}`, splitRows);
}

function renderRowCode(source, { start, text }, marked) {
  const isWasm = report.sources[source].is_wasm;
  const marks = new Map(marked.map(([location, severity]) => [isWasm ? text.search(/\S/) : location.column - 1 - start, severity]));
  return h('code', highlight(text, isWasm, marks));
}

/** Renders the row that contains `location`. A long prefix is elided. */
async function renderExcerpt(location, severity) {
  const { rows, rowOf } = await loadSource(location.source);
  const { start, text } = rows[rowOf(location)];
  const [indent, offset] = [Math.max(text.search(/\S/), 0), location.column - 1 - start];
  const skipped = offset - indent > 64 ? offset - 40 : indent;
  const code = renderRowCode(location.source, { start: start + skipped, text: text.slice(skipped) }, [[location, severity]]);
  return h('.excerpt', h('span.muted', location.line, skipped > indent && ' …'), code);
}

function renderNotes(findings) {
  const inlined = findings.filter((it) => it.kind === 'inlined');
  const others = findings.filter((it) => it.kind !== 'inlined').sort((a, b) => a.location.column - b.location.column);
  const isRepeated = (position) => others.slice(0, position).some((it) => `${it.kind} ${it.shapes} ${it.advice}` === `${others[position].kind} ${others[position].shapes} ${others[position].advice}`);
  const note = (finding, position) =>
    h(
      `.note.${getSeverity(finding)}`,
      { 'data-kind': finding.kind },
      h('p', renderKindBadge(finding), h('span.text', renderMessage(finding.message)), renderCost(finding)),
      !isRepeated(position) && [renderShapeList(finding), renderAdvice(finding)],
    );
  const callees = [...new Set(inlined.map((it) => it.message.split('`')[1]))].map((name) => h('code', name));
  return [others.map(note), inlined.length > 0 && h('.note.good.brief', { 'data-kind': 'inlined' }, 'inlined', callees)];
}

function renderFunctionHeading(id) {
  const { name, tier, self_ms, total_ms } = report.functions[id];
  const compilation = findCompilation(id);
  return h(
    '.function-heading',
    h('b', name),
    renderTierBadge(tier),
    total_ms > 0 && h('span.muted', `${formatDuration(self_ms)} self, ${formatDuration(total_ms)} total`),
    compilation && h('a', { href: `#compiler/${compilation.id}` }, compilation.function === id ? 'Graph →' : 'Graph of its caller →'),
  );
}

/** Creates the listing of `source`. `isAnnotated` adds findings and function headings; `onLine` is called when a line is clicked. */
async function createListing(source, { isAnnotated, onLine }) {
  const { rows, rowOf } = await loadSource(source);
  const functions = functionsBySource.get(source) ?? [];
  const findings = Map.groupBy(isAnnotated ? (findingsBySource.get(source) ?? []) : [], (it) => rowOf(it.location));
  const headings = Map.groupBy(isAnnotated ? functions : [], (id) => rowOf(report.functions[id].location));
  const heat = new Map();
  for (const [line, ms] of functions.flatMap((id) => Object.entries(report.functions[id].lines_ms))) {
    heat.set(+line, (heat.get(+line) ?? 0) + ms);
  }
  const hottest = [...heat.values()].reduce((a, b) => Math.max(a, b), 0);
  const element = h('.scroller.listing', { onscroll: renderVisibleRows });
  let [first, end, current] = [0, 0, -1];

  function render(index) {
    const [row, here] = [rows[index], findings.get(index) ?? []];
    const ms = row.start === 0 && heat.get(row.line);
    const time = h('span.heat', { style: ms && `--heat: ${ms / hottest}`, title: ms && formatDuration(ms) }, ms > 0 && formatPercent(timeFraction(ms)));
    const code = renderRowCode(source, row, here.filter(isProblem).map((it) => [it.location, getSeverity(it)]));
    const line = h('.line', { 'data-row': index, onclick: () => onLine?.(row.line) }, time, h('span.number', row.start ? '↪' : row.line), code);
    return h('', headings.get(index)?.map(renderFunctionHeading), line, renderNotes(here));
  }

  function renderRange(from, to) {
    return Array.from({ length: to - from }, (_, offset) => render(from + offset));
  }

  function renderVisibleRows() {
    if (first > 0 && element.scrollTop < 600) {
      const [height, before] = [element.scrollHeight, first];
      element.prepend(...renderRange((first = Math.max(0, first - ROWS_PER_CHUNK)), before));
      element.scrollTop += element.scrollHeight - height;
    }
    if (end < rows.length && element.scrollHeight - element.scrollTop - element.clientHeight < 600) {
      element.append(...renderRange(end, (end = Math.min(rows.length, end + ROWS_PER_CHUNK))));
    }
  }

  /** Scrolls to `location` and highlights its row. `element` must be in the document. */
  function goTo(location) {
    const lineAt = (index) => element.querySelector(`[data-row="${index}"]`);
    lineAt(current)?.classList.remove('current');
    current = rowOf(location);
    if (current < first || current >= end) {
      [first, end] = [Math.max(0, current - ROWS_PER_CHUNK), Math.min(rows.length, current + ROWS_PER_CHUNK)];
      replaceContent(element, renderRange(first, end));
    }
    lineAt(current).classList.add('current');
    scrollIntoViewIfNeeded(lineAt(current).parentElement);
  }

  return { element, goTo };
}
