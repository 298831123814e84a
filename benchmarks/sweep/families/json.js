const { list, integers, records, prose, dictionary } = require("../inputs.js");

const row = records(2)[1], rowText = JSON.stringify(row);
const parse = (make, reviver) => n => { const text = JSON.stringify(make(n)); return () => JSON.parse(text, reviver); };
const stringify = (make, ...options) => n => { const value = make(n); return () => JSON.stringify(value, ...options); };
const doubles = n => integers(n).map(x => x / 7), escaped = n => prose(n).replaceAll("a ", '"\n'), wide = n => list(n, i => `žluťoučký ${i}`);

exports.fixed = {
  "parse-one": () => JSON.parse(rowText),
  "stringify-one": () => JSON.stringify(row),
  "stringify-primitive": i => JSON.stringify(i & 1 ? "name" : i),
};

exports.sized = {
  "parse-records": parse(records),
  "parse-integers": parse(integers),
  "parse-doubles": parse(doubles),
  "parse-text": parse(prose),
  "parse-escapes": parse(escaped),
  "parse-wide": parse(wide),
  "parse-dictionary": parse(dictionary),
  "parse-reviver": parse(records, (key, value) => value),
  "stringify-records": stringify(records),
  "stringify-integers": stringify(integers),
  "stringify-doubles": stringify(doubles),
  "stringify-text": stringify(prose),
  "stringify-escapes": stringify(escaped),
  "stringify-wide": stringify(wide),
  "stringify-dictionary": stringify(dictionary),
  "stringify-indented": stringify(records, null, 2),
  "stringify-replacer": stringify(records, (key, value) => value),
  structuredClone: n => { const value = records(n); return () => structuredClone(value); },
  "stringify-dates": stringify(n => list(n, i => ({ at: new Date(i * 1e9) }))),
  "stringify-instances": stringify(n => records(n).map(r => Object.assign(new Error("e"), r))),
  "parse-integer-keys": parse(n => ({ ...integers(n) })),
  "parse-indented": n => { const text = JSON.stringify(records(n), null, 4); return () => JSON.parse(text); },
};
