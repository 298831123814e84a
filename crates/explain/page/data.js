// Decodes the report at load, and the sources and graphs on demand.

const decodedBlocks = new Map();

/** Decompresses and parses the data block `id`. The result is cached. */
function decodeBlock(id, parse) {
  const read = async () => {
    const binary = atob(document.getElementById(id).textContent);
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate-raw'));
    return parse(await new Response(stream).text());
  };
  if (!decodedBlocks.has(id)) decodedBlocks.set(id, read());
  return decodedBlocks.get(id);
}

const { report, compilations } = await decodeBlock('index', JSON.parse);

const TIERS = {
  interpreter: 'Interpreter',
  baseline: 'Baseline',
  optimized: 'Optimized',
  wasm: 'Wasm, baseline',
  'wasm-optimized': 'Wasm, optimized',
  builtin: 'Built-in',
  regexp: 'RegExp',
  collector: 'Garbage collector',
  compiler: 'Parser and compiler',
  host: 'Host',
};

const findingsByFunction = Map.groupBy(report.findings, (finding) => finding.function);
const findingsBySource = Map.groupBy(report.findings, (finding) => finding.location?.source);
const functionsBySource = Map.groupBy(report.functions.keys(), (id) => report.functions[id].location?.source);

/** Returns the hottest compilation of function `id`, or else one that inlined it. */
function findCompilation(id) {
  return compilations.find((it) => it.function === id) ?? compilations.find((it) => it.inlined.includes(id));
}

function timeFraction(ms) {
  return ms / (report.total_ms || 1);
}

function fileName(source) {
  return report.sources[source].name.split('/').pop();
}

function formatLocation({ source, line }) {
  return `${fileName(source)}:${line}`;
}

function sourceLink({ source, line, column }) {
  return `#source/${source}/${line}/${column}`;
}

function renderTierBadge(tier) {
  return h(`span.badge.tier-${tier}`, TIERS[tier]);
}
