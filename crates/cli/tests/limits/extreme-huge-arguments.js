// expect: ok
function survives(action) { try { action(); } catch (error) { if (!(error instanceof Error)) throw error; } }
survives(() => Math.max(...Array(3e6).fill(1)));
survives(() => ((...a) => a.length).apply(null, { length: 2 ** 32 }));
survives(() => (function () { return arguments.length })(...Array(3e6).fill(1)));
console.log("ok");
