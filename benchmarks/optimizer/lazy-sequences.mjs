// rounds: 1 300
// Pipelines of generators, and of array callbacks.
function* range(from, to) { for (let n = from; n < to; n++) yield n; }
function* map(source, change) { for (const item of source) yield change(item); }
function* filter(source, keep) { for (const item of source) if (keep(item)) yield item; }
function* pairs(source) { let previous; for (const item of source) { if (previous !== undefined) yield [previous, item]; previous = item; } }
let total = 0;
for (let round = 0; round < ROUNDS * 2; round++) {
  for (const [a, b] of pairs(filter(map(range(0, 8000), n => n * n % 1009), n => n % 3 !== 0))) total = (total + a * b) % 1000003;
  total += [...range(0, 4000)].flatMap(n => n % 4 ? [] : [n, n + 1]).filter(n => n % 5).map(n => n >> 1).reduce((a, b) => a ^ b);
}
console.log(total);
