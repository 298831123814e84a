// expect: ok
function survives(action) { try { action(); } catch (error) { if (!(error instanceof Error)) throw error; } }
survives(() => new RegExp("(".repeat(1e5) + ")".repeat(1e5)).test(""));
survives(() => new RegExp("[".repeat(1e5) + "]".repeat(1e5), "v"));
survives(() => new RegExp("(?=".repeat(1e5) + ")".repeat(1e5)).test(""));
console.log("ok");
