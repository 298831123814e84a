// expect: ok
function survives(action) { try { action(); } catch (error) { if (!(error instanceof Error)) throw error; } }
function* g(n) { if (n) yield* g(n - 1); else yield 1 } survives(() => [...g(1e6)]);
console.log("ok");
