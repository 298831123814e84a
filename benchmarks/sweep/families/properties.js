const { list, integers, keys, dictionary, records, shapes, word } = require("../inputs.js");

const varied = shapes(), rows = records(16), fields = Object.keys(rows[0]), table = dictionary(1024), names = keys(1024);
const deep = list(8, i => i).reduce(parent => Object.create(parent), { root: 1 }), frozen = Object.freeze(list(16, word));
const sparse = Object.fromEntries(list(1024, i => [i * 7919, i])), sized = ["ab", [1], new Uint8Array(3), { length: 4 }];
const over = (make, operation) => n => { const input = make(n); return () => operation(input); };

exports.fixed = {
  polymorphic: i => varied[i & 3].x,
  "megamorphic-get": i => varied[i & 15].x,
  "megamorphic-set": i => varied[i & 15].x = i & 15,
  "megamorphic-method": i => varied[i & 15].m(),
  "megamorphic-missing": i => varied[i & 15].absent,
  "megamorphic-add"(i) { const o = {}; o[word(i)] = 1; o.next = i; return o; },
  "keyed-get": i => rows[i & 15][fields[i % 5]],
  "keyed-set"(i) { const row = rows[i & 15], key = fields[i % 5]; return row[key] = row[key]; },
  "keyed-new-string": i => table[word(i) + (i & 1023)],
  "keyed-numeric-string": i => frozen[String(i & 15)],
  "keyed-negative": i => table[-1 - (i & 7)],
  "dictionary-get": i => table[names[i & 1023]],
  "dictionary-set": i => table[names[i & 1023]] = i & 1023,
  "dictionary-missing": i => table[word(i)],
  "dictionary-named": i => table.the0 + table.quick1 + i,
  "sparse-get": i => sparse[(i & 1023) * 7919],
  "frozen-element": i => frozen[i & 15],
  "deep-prototype": i => deep.root + i,
  "length-polymorphic": i => sized[i & 3].length,
  in: i => "x" in varied[i & 15],
  "in-keyed": i => names[i & 1023] in table,
  "in-index": i => (i & 31) in rows,
  "delete-last"(i) { const o = { a: i, b: 2 }; delete o.b; return o; },
  "delete-first"(i) { const o = { a: i, b: 2, c: 3 }; delete o.a; return o; },
};

exports.sized = {
  "dictionary-build": over(keys, a => { const o = {}; for (const key of a) o[key] = 1; return o; }),
  "dictionary-count": over(keys, a => { const o = Object.create(null); for (const key of a) o[key] = (o[key] || 0) + 1; return o; }),
  "dictionary-churn": over(keys, a => { const o = {}; for (let j = 0; j < a.length; j++) { o[a[j]] = j; if (j > 4) delete o[a[j - 5]]; } return o; }),
  "integer-build": over(integers, a => { const o = {}; for (const x of a) o[x] = x; return o; }),
  "index-build": n => () => { const o = {}; for (let j = 0; j < n; j++) o[j] = j; return o; },
};
