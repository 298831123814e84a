// expect: heap
// The optimizer allocates these cells together, and a later one of them may always be the one to take a new block.
const recent = new Array(16).fill(null);
function litter(count) { for (let i = 0; i < count; i++) recent[i & 15] = [[i, 1], [2.5, "a"]]; }
for (let round = 0; round < 100; round++) litter(30000);
for (const all = []; ; ) all.push(new Array(1000).fill(0));
