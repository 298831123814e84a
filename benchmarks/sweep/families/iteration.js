const { integers, prose, dictionary, records, shapes } = require("../inputs.js");

function* count(n) { for (let i = 0; i < n; i++) yield i; }
function* delegate(n) { yield* count(n); }
function* walk(depth) { if (depth) { yield* walk(depth - 1); yield depth; yield* walk(depth - 1); } }
const range = n => ({ [Symbol.iterator]() { let i = 0; return { next: () => i < n ? { value: i++, done: false } : { value: undefined, done: true } }; } });
const rows = records(16), varied = shapes(), heir = Object.assign(Object.create({ a: 1, b: 2 }), { c: 3 });
const iterables = [[1, 2], new Set([3, 4]), new Uint8Array(2), range(2), new Map([[1, 5]]).set(2, 6), "ab"];
const over = (make, operation) => n => { const input = make(n); return () => operation(input); };

exports.fixed = {
  "generator-start": i => count(i + 1).next(),
  "generator-break"(i) { for (const x of count(5)) if (x === (i & 3)) return x; },
  "generator-recursive": () => [...walk(4)],
  "for-in"(i) { let s = 0; const row = rows[i & 15]; for (const key in row) if (row[key]) s++; return s; },
  "for-in-megamorphic"(i) { let s = 0; const o = varied[i & 15]; for (const key in o) if (Object.hasOwn(o, key)) s += key.length; return s; },
  "for-in-inherited"(i) { let s = i; for (const key in heir) s += heir[key]; return s; },
  "for-of-megamorphic"(i) { let s = 0; for (const x of iterables[i % 6]) s++; return s; },
};

exports.sized = {
  "for-of-array": over(integers, a => { let s = 0; for (const x of a) s ^= x; return s; }),
  "for-of-entries": over(integers, a => { let s = 0; for (const [j, x] of a.entries()) s ^= x + j; return s; }),
  "for-of-string": over(prose, text => { let s = 0; for (const c of text) if (c === " ") s++; return s; }),
  "for-of-custom": n => () => { let s = 0; for (const x of range(n)) s += x; return s; },
  "for-in-dictionary": over(dictionary, o => { let s = 0; for (const key in o) s += o[key]; return s; }),
  "for-in-array": over(integers, a => { let s = 0; for (const key in a) s ^= a[key]; return s; }),
  generator: n => () => { let s = 0; for (const x of count(n)) s += x; return s; },
  "generator-delegate": n => () => { let s = 0; for (const x of delegate(n)) s += x; return s; },
  "spread-generator": n => () => [...count(n)],
  "spread-keys": n => () => [...Array(n).keys()],
  "spread-string": over(prose, text => [...text]),
  "from-custom": n => () => Array.from(range(n)),
  "helpers-map-filter": n => () => count(n).map(x => x * 3).filter(x => x & 1).toArray(),
  "helpers-take-drop": n => () => count(Infinity).drop(2).take(n).reduce((s, x) => s + x, 0),
  "helpers-flatMap": over(integers, a => a.values().flatMap(x => [x, 1]).some(x => x < 0)),
};
