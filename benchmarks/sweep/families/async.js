const { list } = require("../inputs.js");

const identity = async x => x, fail = async x => { throw x; }, settled = Promise.resolve(1);
async function* count(n) { for (let i = 0; i < n; i++) yield i; }

exports.fixed = {
  "await-value": async i => await i,
  "await-settled": async i => i + await settled,
  "await-call": async i => await identity(i) + await identity(1),
  "return-promise": async i => identity(i),
  "await-rejection": async i => { try { await fail(i); } catch (thrown) { return thrown; } },
  "await-thenable": async i => await { then(resolve) { resolve(i); } },
  "new-promise": async i => await new Promise(resolve => resolve(i)),
  "then-catch-finally": async i => await Promise.reject(i).then(x => -x).catch(x => x + 1).finally(() => {}),
  withResolvers: async i => { const { promise, resolve } = Promise.withResolvers(); resolve(i); return await promise; },
  queueMicrotask: async i => await new Promise(resolve => queueMicrotask(() => resolve(i))),
  "await-in-finally": async i => { try { return await identity(i); } finally { await settled; } },
  setImmediate: async i => await new Promise(resolve => setImmediate(resolve, i)),
};

exports.sized = {
  "then-chain": n => async i => { let p = Promise.resolve(i); for (let j = 0; j < n; j++) p = p.then(x => x + 1); return await p; },
  "then-fan-out": n => async () => {
    let s = 0;
    const p = identity(1).then(x => x);
    for (let j = 0; j < n; j++) p.then(x => { s += x; });
    await p;
    return s;
  },
  all: n => async () => await Promise.all(list(n, identity)),
  allSettled: n => async () => await Promise.allSettled(list(n, identity)),
  race: n => async () => await Promise.race(list(n, identity)),
  any: n => async () => await Promise.any(list(n, identity)),
  generator: n => async () => { let s = 0; for await (const x of count(n)) s += x; return s; },
  "for-await-array": n => { const a = list(n, j => j); return async () => { let s = 0; for await (const x of a) s += x; return s; }; },
  fromAsync: n => async () => await Array.fromAsync(count(n)),
};
