const values = [0, -0, 1, -3, 2.5, 2 ** 53, 2 ** 53 - 1, -(2 ** 53), 1e308, Infinity, NaN, "1", "", null, undefined, {}];
const numbers = values.slice(0, 11), ints = [5, 6, 7];
const checks = [
  [numbers, x => [Number.isInteger(x), Number.isSafeInteger(x), Number.isFinite(x), isFinite(x), String(x)]],
  [values, x => [Number.isInteger(x), Number.isFinite(x), isFinite(x), Boolean(x), typeof Object(x)]],
  [[0, 2, 3, -1, -3, -4, -(2 ** 31)], i => [ints.at(i), [0.5, , 1.5].at(i), "abc".at(i)]],
  [[0, 1, 2, 3, 4], i => ["aő😀".codePointAt(i)]],
  [[0, 1], i => [Reflect.apply(Math.max, null, [i, 0.5])]],
];
for (const [inputs, check] of checks) {
  const answers = new Set();
  for (let round = 0; round < 400; round++) answers.add(inputs.map(x => check(x).join(" ")).join("\n"));
  console.log([...answers].join("\nor\n"));
}

// Around the edges of what fits in two words.
const edges = [0n, 1n, 63n, 64n, 126n, 127n, 128n].flatMap(bits => [-1n, 0n].map(less => 2n ** bits + less)).flatMap(x => [x, -x]);
let hash = 0;
const note = x => { for (const c of String(x)) hash = Math.imul(hash, 31) + c.charCodeAt() | 0; };
for (let a of edges) {
  for (const b of edges) [a + b, a - b, a * b, b && a / b, b && a % b, a & b, a | b, a ^ b, a < b, a == b].forEach(note);
  for (const by of [-1n, 0n, 1n, 64n, 127n, 128n]) [a << by, a >> by].forEach(note);
  [-a, ~a, ++a, --a].forEach(note);
}
console.log(hash);

const date = new Date(-8.64e15), fields = () => [date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate(), date.getUTCDay(), date.getUTCHours(), date.getUTCMilliseconds()].join();
for (const time of [-8.64e15, 8.64e15, -1, 1.6e12 + 999, NaN]) console.log((date.setTime(time), fields()));

const table = { a: 1, b: 2 };
delete table.a;
Object.setPrototypeOf(table, { set seen(x) { console.log("setter", x); }, get own() { return this.b; } });
for (const key of ["seen", "own", "fresh"]) table[key] = 3, console.log(table[key], key in table, Object.hasOwn(table, key));

const names = ["Émile", "emil", "Zoë", "zoe", "Straße", "strasse", "strast", "Łukasz", "lukas", "e\u0301mile", "ő", "o", "oa", "é1"];
console.log(names.sort((a, b) => a.localeCompare(b)).join());
console.log(new Array(3).join("-"), new Uint8Array([1, , 300]).join(), new Float64Array([0.5, , 2]).join(), [...new Set([1, "a"]), 2.5].join());
class Hidden { #kept = 1; get shown() { return 1; } }
console.log([Object.freeze(new Hidden()), Object.seal({ a: 1 }), Object.preventExtensions(() => 1)].map(o => [Object.isFrozen(o), Object.isSealed(o)]).join());
