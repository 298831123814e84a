// rounds: 1 300
// Breadth-first searches over Maps and Sets, with a least-recently-used cache.
const edges = new Map();
for (let node = 0; node < 3000; node++) edges.set(node * 7, [1, 17, 301].map(step => (node * step + 5) % 3000 * 7));
function distances(start) {
  const found = new Map([[start, 0]]), queue = [start];
  for (let head = 0; head < queue.length; head++) {
    const node = queue[head];
    for (const next of edges.get(node)) if (!found.has(next)) { found.set(next, found.get(node) + 1); queue.push(next); }
  }
  return found;
}
const cache = new Map();
let total = 0;
for (let round = 0; round < ROUNDS * 12; round++) {
  const start = round * round % 211 * 7, found = cache.get(start) ?? distances(start);
  cache.delete(start);
  cache.set(start, found);
  if (cache.size > 20) cache.delete(cache.keys().next().value);
  total += new Set(found.values()).size;
}
console.log(total);
