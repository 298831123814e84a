// In each, an earlier load or store stands in for one under a guard, and what follows it looks invariant.
function total(f) {
    let sum = 0;
    for (let iteration = 0; iteration < 20000; iteration++) sum += f(iteration);
    console.log(sum);
}
let kept;

class Leaf { constructor() { this.x = 7; } get() { return this.x; } }
class Box { constructor() { this.x = { y: 1 }; } get() { return this.x.y; } }
const both = [new Leaf, new Box];
function numberOrObject(o) {
    if (o.x === null) return 0;
    let sum = 0;
    for (let i = 0; i < 3; i++) sum += o.get();
    return sum;
}
total(iteration => numberOrObject(both[iteration & 1]));

const big = {}, read = o => o.v;
for (const key of "abcdefghijklv") Object.defineProperty(big, key, { value: 1, writable: true, enumerable: true, configurable: true });
({ v: 1 }).z = 1;
for (let i = 0; i < 100; i++) read(big), read({ v: 1 });
total(function withoutOverflow() {
    const o = kept = { v: 1 };
    let sum = 0;
    for (let i = 0; i < 3; i++) sum += read(o), (kept = {}).w = i;
    return sum;
});

const first = x => x;
function spreads(list, at) {
    let sum = 0;
    for (let i = 0; i < 3; i++) sum += i === at ? first(...list) : 1;
    return sum;
}
for (let i = 0; i < 100; i++) spreads([1], 1);
total(iteration => spreads(kept = [], -1 - iteration));

const shallow = k => () => k, deep = a => b => c => () => a + b + c;
const shallows = [shallow(1), shallow(2)], deeps = [deep(1)(2)(3), deep(2)(3)(4)];
function repeat(callback, again) {
    let sum = 0;
    for (let i = 0; i < 3; i++) if (again) sum += callback();
    return sum;
}
for (let i = 0; i < 100; i++) repeat(deeps[i & 1], i & 2);
const withAnotherScope = (callback, again) => callback() + repeat(callback, again);
total(iteration => withAnotherScope(shallows[iteration & 1], iteration < 0));
