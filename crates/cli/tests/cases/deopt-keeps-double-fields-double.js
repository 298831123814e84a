// A field that only ever held doubles must hold one after an exit, even if its number is whole.
let kept = null;
const keep = new Proxy(point => (kept = point), {});
function merge(half, leaves) {
    const point = { part: 0.5 };
    if (half > 1) point.part = half * 2;
    if (leaves) keep(point);
    return point.part;
}
for (let n = 0; n < 40000; n++) merge(n & 1 ? 1.25 : 0.25, false);
merge(1.5, true);
const read = point => point.part + 1;
let total = 0;
for (let n = 0; n < 40000; n++) total += read(kept);
console.log(kept.part, total);
