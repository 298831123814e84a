// expect: heap
const all = []; Error.stackTraceLimit = Infinity; (function f(n) { if (n) return f(n - 1); for (;;) all.push(new Error()); })(2000);
