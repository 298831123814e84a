// A major collection is spread over many steps. What moves from a place that it has yet to trace into one that it has
// traced must survive: in a large array, a field, a new shape, a Map and a WeakMap.
const size = 12000, array = Array.from({ length: size }, (_, id) => ({ id, name: "n" + id }));
const holders = Array.from({ length: 64 }, () => ({ held: { id: 0, name: "n0" } })), map = new Map(), weak = new WeakMap();
let seed = 1, failures = 0;
const random = limit => (seed = Math.imul(seed, 1103515245) + 12345 >>> 0, (seed >>> 8) % limit);
for (let iteration = 0; iteration < 40000; iteration++) {
    const at = random(size), other = random(size), holder = holders[random(64)];
    [array[at], array[other]] = [array[other], array[at]];
    [array[at], holder.held] = [holder.held, array[at]];
    array[other]["key" + iteration % 300] ??= iteration;
    map.set(iteration % 50, [map.get((iteration + 1) % 50)?.[1], { iteration }]);
    weak.set(holder, { previous: weak.get(holder)?.own, own: { iteration } });
    if (array[at].name !== "n" + array[at].id) failures++;
}
console.log(failures, array.reduce((sum, item) => sum + Object.keys(item).length, 0), map.get(7)[0].iteration, weak.get(holders[3]).previous.iteration);
