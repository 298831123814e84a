// expect: ok
function survives(action) { try { action(); } catch (error) { if (!(error instanceof Error)) throw error; } }
let C = class {}; for (let i = 0; i < 5e4; i++) C = class extends C {};
survives(() => new C());
console.log("ok");
