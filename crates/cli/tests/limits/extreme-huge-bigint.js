// expect: ok
function survives(action) { try { action(); } catch (error) { if (!(error instanceof Error)) throw error; } }
survives(() => 1n << 10000000000n);
survives(() => 10n ** 10000000000n);
survives(() => BigInt("9".repeat(1e8)));
survives(() => BigInt.asUintN(2 ** 53 - 1, -1n));
console.log("ok");
