const { list, records, dictionary, keys, shapes, word } = require("../inputs.js");

const rows = records(16), varied = shapes(), base = { a: 1, m() {} }, { hasOwnProperty, toString } = Object.prototype;
const values = [[], {}, "a", 1, null, /a/, () => 1, new Date(0)], marker = Symbol("marker");
const over = (make, operation) => n => { const input = make(n); return () => operation(input); };

exports.fixed = {
  literal: i => ({ a: i, b: "b", c: null }),
  "literal-nested": i => ({ a: { b: i }, c: [1, 2], d() {} }),
  "literal-computed": i => ({ [word(i)]: i, b: 1 }),
  "literal-accessor": i => ({ get a() { return i; }, b: 1 }),
  "literal-prototype": i => ({ __proto__: base, b: i }),
  spread: i => ({ ...rows[i & 15], id: i }),
  "spread-two": i => ({ ...base, ...rows[i & 15] }),
  "spread-megamorphic": i => ({ ...varied[i & 15] }),
  assign: i => Object.assign({}, rows[i & 15], base),
  create(i) { const o = Object.create(base); o.b = i; return o; },
  "create-null"(i) { const o = Object.create(null); o[word(i)] = i; return o; },
  keys: i => Object.keys(rows[i & 15]),
  values: i => Object.values(rows[i & 15]),
  entries: i => Object.entries(rows[i & 15]),
  fromEntries: i => Object.fromEntries([["a", i], ["b", 2]]),
  getOwnPropertyNames: i => Object.getOwnPropertyNames(rows[i & 15]),
  getOwnPropertySymbols: i => Object.getOwnPropertySymbols(rows[i & 15]),
  getOwnPropertyDescriptor: i => Object.getOwnPropertyDescriptor(rows[i & 15], "name"),
  getOwnPropertyDescriptors: i => Object.getOwnPropertyDescriptors(rows[i & 15]),
  defineProperty: i => Object.defineProperty({}, "a", { value: i, enumerable: true }),
  "defineProperty-getter": i => Object.defineProperty({}, "a", { get: () => i, enumerable: true, configurable: true }),
  defineProperties: i => Object.defineProperties({}, { a: { value: i, enumerable: true }, b: { value: 2 } }),
  freeze: i => Object.freeze({ a: i, b: 2 }),
  "freeze-array": i => Object.freeze([i, 2]),
  seal: i => Object.seal({ a: i, b: 2 }),
  isFrozen: i => Object.isFrozen(rows[i & 15]),
  getPrototypeOf: i => Object.getPrototypeOf(varied[i & 15]) === Object.prototype,
  setPrototypeOf: i => Object.setPrototypeOf({ b: i }, base),
  isPrototypeOf: i => base.isPrototypeOf(varied[i & 15]),
  hasOwnProperty: i => hasOwnProperty.call(varied[i & 15], i & 1 ? "x" : "y"),
  hasOwn: i => Object.hasOwn(rows[i & 15], word(i)),
  propertyIsEnumerable: i => rows[i & 15].propertyIsEnumerable("id"),
  is: i => Object.is(values[i & 7], values[3]),
  toString: i => toString.call(values[i & 7]),
  "Object-call": i => Object(values[i & 1]) === values[0],
  Symbol: () => Symbol("made"),
  "Symbol-for": i => Symbol.for(word(i)),
  "Symbol-key": i => ({ [marker]: i })[marker],
};

exports.sized = {
  "dictionary-keys": over(dictionary, o => Object.keys(o)),
  "dictionary-entries": over(dictionary, o => Object.entries(o)),
  "dictionary-spread": over(dictionary, o => ({ ...o })),
  "dictionary-assign": over(dictionary, o => Object.assign({}, o)),
  "dictionary-fromEntries": over(n => keys(n).map(key => [key, 1]), pairs => Object.fromEntries(pairs)),
  "integer-keys": over(n => ({ ...list(n, j => j) }), o => Object.keys(o)),
  groupBy: over(records, a => Object.groupBy(a, r => r.name).the.length),
};
