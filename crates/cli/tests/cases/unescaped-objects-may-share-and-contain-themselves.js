let kept;
function cyclic(escapes) {
    const list = [null, 1, 2, 3, 4, 5, 6, 7, 8, 9];
    list[0] = list;
    if (escapes) kept = list;
}
for (let iteration = 0; iteration < 100000; iteration++) cyclic(iteration & 1);
console.log(kept[0] === kept, kept.length);

const doubled = new Function("x", `let a = { x }; ${"a = { l: a, r: a };".repeat(40)} return x + 1 > 0 ? null : a;`);
for (let iteration = 0; iteration < 20000; iteration++) doubled(iteration);
let node = doubled(-1.5), depth = 0;
while (node.l && node.l === node.r) node = node.l, depth++;
console.log(depth, node.x);
