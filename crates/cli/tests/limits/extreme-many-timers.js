// expect: ok
function survives(action) { try { action(); } catch (error) { if (!(error instanceof Error)) throw error; } }
const ids = []; for (let i = 0; i < 3e5; i++) ids.push(setTimeout(() => {}, i % 2 ? 0 : 1e6)); ids.forEach((id, i) => i % 2 || clearTimeout(id));
console.log("ok");
