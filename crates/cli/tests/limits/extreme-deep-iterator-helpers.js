// expect: ok
function survives(action) { try { action(); } catch (error) { if (!(error instanceof Error)) throw error; } }
let it = [1].values(); for (let i = 0; i < 1e5; i++) it = it.map((x) => x);
survives(() => it.next());
survives(() => it.return());
console.log("ok");
