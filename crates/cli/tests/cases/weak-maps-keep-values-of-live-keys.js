// Values must outlive collections for as long as their keys do, whichever of the two is older, and along chains.
const map = new WeakMap(), keys = Array.from({ length: 50 }, () => ({})), head = {};
let tail = head;
for (let i = 0; i < 5000; i++) {
  map.set(keys[i % 50], { text: "value " + i });
  if (i % 7 === 0) map.delete(keys[(i + 1) % 50]);
  map.set({}, new Array(200));
  map.set(tail, (tail = { i }));
}
let links = 0;
for (let link = head; (link = map.get(link)); ) links += link.i === links;
console.log(links, keys.filter((key, i) => map.get(key)?.text === "value " + (4950 + i)).length);
