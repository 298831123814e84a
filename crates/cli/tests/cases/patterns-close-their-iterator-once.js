let closed = 0;
const failing = { [Symbol.iterator]: () => ({ next: () => ({}), return() { closed++; throw new Error("closing"); } }) };
try { const [first] = failing; } catch (error) { console.log(error.message, closed); }

// The fast path for arrays must notice a built-in that is gone, not only one that is replaced.
const [before] = [1], iterator = Array.prototype[Symbol.iterator];
let outcome = "no error";
delete Array.prototype[Symbol.iterator];
try { const [after] = [2]; } catch (error) { outcome = error.name; }
Array.prototype[Symbol.iterator] = iterator;
console.log(before, outcome);

const growing = [], [x = growing.push("late", "later"), y, ...others] = growing;
console.log(x, y, others.length);
