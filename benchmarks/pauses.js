// Prints the longest time that a program stands still while it keeps about 500 MiB alive and replaces it bit by bit.
// Run it with any engine. It looks at the clock after each small piece of work, so a long gap is a collection.
const RECORDS = 150_000, REPLACEMENTS = 600_000;

const tree = depth => depth ? { left: tree(depth - 1), right: tree(depth - 1), depth, tag: null } : null;
const record = id => ({
  name: "record number " + id,
  tree: tree(6),
  readings: Array.from({ length: 24 }, (_, index) => index + id / 7),
  links: new Map([["id", { id }]]),
  describe: () => id,
});

function timed(phase, count, work) {
  const start = performance.now(), gaps = [];
  for (let index = 0, last = start; index < count; index++) {
    work(index);
    const now = performance.now();
    if (now - last > 1) gaps.push(now - last);
    last = now;
  }
  const total = performance.now() - start, longest = gaps.sort((a, b) => b - a).slice(0, 3);
  console.log(`${phase}: ${total.toFixed(0)} ms in all; longest pauses ${longest.map(gap => gap.toFixed(1)).join(", ")} ms`);
}

const live = [];
let seed = 1;
timed("growing", RECORDS, id => live.push(record(id)));
timed("replacing", REPLACEMENTS, id => {
  seed = (Math.imul(seed, 1103515245) + 12345) >>> 0;
  live[(seed >>> 4) % RECORDS] = record(id);
  tree(7);
});
