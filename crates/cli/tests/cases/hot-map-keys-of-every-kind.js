// The search that optimized code does itself must agree with the runtime's, in small tables and in indexed ones.
const object = {}, symbol = Symbol(), long = "x".repeat(40);
const keys = () => [0, -0, 1, 2 / 2, 0.5, NaN, 0 / 0, "1", "a" + long, ("ba" + long).slice(1), 1n, BigInt(1), object, symbol, null, undefined, true, -1];
function count(map, set, key) { map.set(key, (map.get(key) ?? 0) + 1); if (set.has(key)) set.delete(key); else set.add(key); }
for (const start of [0, 5, 12]) {
    const map = new Map(), set = new Set();
    for (let iteration = 0; iteration < 3001; iteration++) for (const key of keys().slice(start, start ? start + 6 : undefined)) count(map, set, key);
    console.log(map.size, [...map.values()].join(), set.size, [...set].map(key => typeof key).join());
}
