// Iterators stay open while tables grow, shrink and are cleared. The model is a list that never drops an entry.
let seed = 11;
const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
const objects = Array.from({ length: 200 }, () => ({}));
const forms = [(n) => n, (n) => n + 0.5, (n) => "a rather long key number " + n, (n) => objects[n], (n) => BigInt(n) << 70n];
const keyFor = (id) => (id === 0 ? [0, -0][below(2)] : id === 1 ? NaN : forms[id % 5](id));
function check(got, expected, what) {
  if (!Object.is(got, expected)) throw new Error(`${what}: ${String(got)}, not ${String(expected)}`);
}

let steps = 0;
for (const range of [6, 20, 200]) {
  const map = new Map(), set = new Set(), log = [], live = [], cursors = [];
  for (let step = 0; step < 2500; step++, steps++) {
    const id = below(range), key = keyFor(id), roll = below(1000), filling = step % 1250 < 450;
    if (roll < (filling ? 650 : 20)) {
      if (!live[id]) log.push((live[id] = { id, key: id === 0 ? 0 : key }));
      live[id].value = step;
      map.set(key, step), set.add(key);
    } else if (roll < 800) {
      check(map.delete(key), !!live[id], "delete"), check(set.delete(key), !!live[id], "delete");
      live[id] = undefined;
    } else if (roll < 801) {
      map.clear(), set.clear(), (live.length = 0);
    } else {
      const place = below(12), cursor = (cursors[place] ??= { entries: map.entries(), keys: set.keys(), at: 0 });
      const rest = log.slice(cursor.at).filter((entry) => live[entry.id] === entry);
      if (roll < 810) {
        const [entries, keys] = [[...cursor.entries], Array.from(cursor.keys)];
        check(entries.length, rest.length, "rest"), check(keys.length, rest.length, "rest");
        rest.forEach((entry, i) => (check(entries[i][1], entry.value, "value"), check(keys[i], entry.key, "key")));
        rest.length = 0;
      }
      check(cursor.entries.next().value?.[1], rest[0]?.value, "next"), check(cursor.keys.next().value, rest[0]?.key, "next");
      if (rest.length) cursor.at = log.indexOf(rest[0]) + 1;
      else cursors[place] = undefined;
    }
    check(map.get(key), live[id]?.value, "get"), check(set.has(key), !!live[id], "has");
    if (step % 100 === 0) check(new Map(map).size, live.filter(Boolean).length, "size");
  }
}
console.log(steps);

const queue = new Set([0]);
let visits = 0;
queue.forEach((n) => (visits++, queue.delete(n), n < 500 && queue.add(n + 1)));
console.log(visits, queue.size);
