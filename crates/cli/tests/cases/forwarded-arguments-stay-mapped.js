// Optimized code forwards a sloppy function's arguments without making the object. Once the callee is replaced by
// something that keeps it, the object must be tied to the parameters all the same.
function add(a, b) { return a + b; }
let target = add;
function outer(a, b) { const result = target.apply(this, arguments); return result + a; }
function assigning(a, b) { a = 10; return target.apply(this, arguments); }
const inlined = (a, b) => outer(a, b) + assigning(a, b) + outer(a);
const callers = Array.from({ length: 8 }, (_, k) => k ? () => k : outer);
let total = 0;
for (let i = 0; i < 30000; i++) total += callers[i & 7](i, 1) + (inlined(i, 2) || 0) + assigning(i, 1);
console.log(total);
target = { apply(self, list) { list[0] = 100; return list.length; } };
console.log(outer(1, 2), outer(), assigning(1, 2), inlined(1, 2));
