// Times the cases of families/, and prints a line for each: name, size, nanoseconds for one operation, checksum.
//
//   ENGINE harness.js [FILTER [FAMILY]]      FILTER is a list of parts of names, such as array/sort,json
//
// A family exports `fixed`, whose members are operations, and `sized`, whose members prepare input of size n and return
// an operation. An operation gets a counter, and its result depends on nothing else. Every result is stored, so that
// no compiler can drop the work, and those of a last, hot run make the checksum.

const FAMILIES = [
  "array", "async", "bigint", "binary", "calls", "classes", "collections", "control", "date", "errors", "eval",
  "iteration", "json", "number", "object", "properties", "reflection", "regexp", "string",
];
const SIZES = [10, 2000, 20000];
const BATCH_MS = 1;
const BUDGET_MS = { fixed: 80, sized: 40 };
const MIN_BATCHES = 3;
const RESULTS = 16;

const AsyncFunction = (async () => {}).constructor;
let loopsMade = 0;

// Each loop has a text of its own, so that it shares no feedback with the others.
function loopOver(operation, results) {
  const [async, await_] = operation instanceof AsyncFunction ? ["async", "await"] : ["", ""];
  const body = `for (let i = 0; i < count; i++) results[i & ${RESULTS - 1}] = ${await_} operation(i);`;
  return new Function("operation", "results", `return ${async} function loop${loopsMade++}(count) { ${body} }`)(operation, results);
}

function digest(hash, value) {
  if (typeof value === "object" && value !== null && !(value instanceof RegExp || value instanceof Date)) {
    for (const part of Symbol.iterator in value ? value : Object.entries(value)) hash = digest(hash, part);
    return Math.imul(hash, 31) + 1 | 0;
  }
  // Engines may round transcendental functions differently.
  const text = typeof value === "number" && !Number.isInteger(value) ? value.toPrecision(10)
    : typeof value === "function" ? value.name : value instanceof Date ? value.toISOString() : String(value);
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash, 31) + text.charCodeAt(i) | 0;
  return Math.imul(hash, 31);
}

// The fastest batch counts: it is hot, and nothing else interrupted it.
async function measure(name, size, operation, budget) {
  const results = Array.from({ length: RESULTS }, () => null), loop = loopOver(operation, results);
  let count = 1, best = Infinity, fastest = Infinity;
  for (let batches = 0, spent = 0; batches < MIN_BATCHES || spent < budget; ) {
    const start = performance.now();
    await loop(count);
    const each = (performance.now() - start) / count;
    // Time lost to other processes must not cut the warm-up short.
    fastest = Math.min(fastest, each);
    spent += fastest * count;
    if (fastest * count < BATCH_MS && count < 2 ** 24) count *= 2;
    else best = Math.min(best, each), batches++;
  }
  results.fill(null);
  await loop(size > SIZES[0] ? 1 : RESULTS);
  console.log(`${name}\t${size}\t${(best * 1e6).toFixed(2)}\t${digest(0, results) >>> 0}`);
}

async function main(filter = "", onlyFamily) {
  const isChosen = name => filter.split(",").some(part => name.includes(part));
  for (const family of onlyFamily ? [onlyFamily] : FAMILIES) {
    const { fixed = {}, sized = {} } = require(`./families/${family}.js`);
    for (const key of Object.keys(fixed)) {
      if (isChosen(`${family}/${key}`)) await measure(`${family}/${key}`, 1, fixed[key], BUDGET_MS.fixed);
    }
    for (const key of Object.keys(sized)) {
      if (!isChosen(`${family}/${key}`)) continue;
      for (const size of SIZES) await measure(`${family}/${key}`, size, sized[key](size), BUDGET_MS.sized);
    }
  }
}

main(...process.argv.slice(2));
