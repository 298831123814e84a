// expect: timeout
const p = new Proxy({}, { getPrototypeOf: () => p }); for (;;) try { p instanceof Object } catch {}
