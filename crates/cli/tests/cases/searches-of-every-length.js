// A search starts as a scalar loop and goes on in vectors, with a version for each width of string.
function skip(text, at, code) { while (at < text.length && text.charCodeAt(at) === code) at++; return at; }
function find(items, at, target) { for (; at < items.length; at++) if (items[at] === target) break; return at; }
function insert(items, at) { const v = items[at]; for (; at > 0 && items[at - 1] > v; at--) items[at] = items[at - 1]; items[at] = v; return at; }
let wrong = 0;
for (let round = 0; round < 4; round++) for (let length = 0; length < 200; length++) for (const tail of ["", "x", "€" + " ".repeat(70)]) {
  const text = "ab" + " ".repeat(length) + tail, items = Int32Array.from(text, c => c.charCodeAt(0));
  wrong += skip(text, 2, 32) !== 2 + length;
  wrong += find(items, 2, tail.charCodeAt(0) | 0) !== 2 + length;
  const sorted = Int32Array.from({ length: 220 }, (_, i) => i < 219 ? 2 * i : 2 * (219 - length) - 1);
  wrong += insert(sorted, 219) !== 219 - length || sorted.some((v, i) => i > 0 && v < sorted[i - 1]);
}
console.log(wrong);
console.log([["a", 1, 0.5], ["a", 2.5 - 1.5, -0], ["a", NaN, 0]].map(items => [1, 0, -0, 0.5, NaN].map(it => items.indexOf(it))).join(" "));
const mixed = Array.from({ length: 3000 }, (_, i) => i % 2 ? "odd" : i % 4 ? i / 2 * 2 : i);
console.log([1022, 1024, 2050, 2998, 2999].map(it => mixed.indexOf(it)).join());
for (const wide of ["", "€"]) {
  const lengths = Array.from({ length: 3000 }, (_, i) => /^[^;]*/.exec("x".repeat(i % 11) + (i % 3 ? ";y" + wide : ""))[0].length - i % 11);
  console.log(lengths.every(it => it === 0));
}
// Among other values, a whole number may be kept as a double.
const doubles = new Float64Array([7, -0, -2147483648, 2.5, NaN]), marker = {};
const forms = ["7", null, , marker, true, doubles[3], doubles[4], doubles[0], doubles[1], doubles[2], 7, 0, 2, undefined];
const places = target => `${forms.indexOf(target)}${forms.includes(target) ? "+" : "-"}`, answers = new Set();
for (let round = 0; round < 3000; round++) answers.add([7, 0, -2147483648, 2, 1, 18, marker].map(places).join(" "));
console.log(...answers);
