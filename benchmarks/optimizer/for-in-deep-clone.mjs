// rounds: 1 400
// Clones and compares nested settings.
const settings = n => ({ name: "s" + n, size: { w: n, h: n * 2 }, color: { r: n & 255, g: 3, b: 9, alpha: 0.5 }, flags: { a: true, b: false }, next: n % 4 ? settings(n - 1) : null });
const all = Array.from({ length: 300 }, (_, n) => settings(n));
function clone(value) {
  if (typeof value !== "object" || value === null) return value;
  const copy = {};
  for (const key in value) copy[key] = clone(value[key]);
  return copy;
}
function equal(a, b) {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  for (const key in a) if (!(key in b) || !equal(a[key], b[key])) return false;
  for (const key in b) if (!(key in a)) return false;
  return true;
}
let same = 0;
for (let round = 0; round < ROUNDS * 3; round++) all.forEach((item, n) => { if (equal(clone(item), all[n ^ (round & 1)])) same++; });
console.log(same);
