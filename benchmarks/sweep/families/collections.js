const { list, integers, keys, records, word } = require("../inputs.js");

const objects = records(1024), names = keys(1024);
const indexed = items => new Map(items.map((item, i) => [item, i]));
const byNumber = indexed(list(1024, i => i)), byName = indexed(names), byObject = indexed(objects), members = new Set(names);
const weak = new WeakMap(byObject), weakSet = new WeakSet(objects), reference = new WeakRef(objects[0]), recent = indexed(names);
const over = (make, operation) => n => { const input = make(n); return () => operation(input); };
const twoSets = n => [new Set(list(n, i => i)), new Set(list(n, i => i * 2))];

exports.fixed = {
  "new-Map": i => new Map().set(i, 1),
  "new-Set": i => new Set([i, 1, 2]),
  "new-WeakMap": i => new WeakMap().set(objects[i & 7], 1).has(objects[0]),
  "get-number": i => byNumber.get(i & 2047),
  "get-string": i => byName.get(names[i & 1023]),
  "get-new-string": i => byName.get(word(i) + (i & 1023)),
  "get-object": i => byObject.get(objects[i & 1023]),
  "set-existing": i => byNumber.set(i & 1023, i & 1023).size,
  "Set-has": i => members.has(names[i & 1023]),
  "delete-and-set"(i) { recent.delete(names[i & 1023]); return recent.set(names[i & 1023], i).size; },
  "WeakMap-get": i => weak.get(objects[i & 1023]),
  "WeakSet-has": i => weakSet.has(objects[i & 1023]),
  "WeakRef-deref": i => reference.deref().id + i,
};

exports.sized = {
  "Map-build": over(integers, a => { const m = new Map(); for (const x of a) m.set(x, x); return m; }),
  "Map-count": over(keys, a => { const m = new Map(); for (const x of a) m.set(x, (m.get(x) ?? 0) + 1); return m; }),
  "Map-of-doubles": over(integers, a => { const m = new Map(); for (const x of a) m.set(x / 1024, x); return m; }),
  "Map-copy": over(n => indexed(keys(n)), m => new Map(m)),
  "Map-for-of": over(n => indexed(keys(n)), m => { let s = 0; for (const [key, value] of m) s += key.length + value; return s; }),
  "Map-forEach": over(n => indexed(keys(n)), m => { let s = 0; m.forEach(value => { s += value; }); return s; }),
  "Map-spread-keys": over(n => indexed(keys(n)), m => [...m.keys()]),
  "Map-drain": over(n => indexed(keys(n)), full => { const m = new Map(full); while (m.size) m.delete(m.keys().next().value); return m; }),
  "Map-groupBy": over(records, a => Map.groupBy(a, r => r.name).size),
  "Set-unique": over(integers, a => [...new Set(a)]),
  "Set-for-of": over(n => new Set(integers(n)), set => { let s = 0; for (const x of set) s ^= x; return s; }),
  "Set-algebra": over(twoSets, ([a, b]) => a.union(b).size + a.intersection(b).size + a.difference(b).size),
  "WeakMap-build": over(records, a => { const m = new WeakMap(); for (const r of a) m.set(r, r.id); return m.get(a[3]); }),
};
