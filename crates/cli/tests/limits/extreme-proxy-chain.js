// expect: ok
function survives(action) { try { action(); } catch (error) { if (!(error instanceof Error)) throw error; } }
let p = {}; for (let i = 0; i < 1e5; i++) p = new Proxy(p, {});
survives(() => p.x);
survives(() => Object.keys(p));
survives(() => Array.isArray(p));
survives(() => "x" in p);
survives(() => Object.getPrototypeOf(p));
console.log("ok");
