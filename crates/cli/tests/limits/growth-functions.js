// expect: heap
const all = []; for (let i = 0; ; i++) { const f = new Function("a", "return a + " + i); f(1); all.push(f); }
