// expect: timeout
let t = [1]; for (let i = 0; i < 60; i++) t = [t, t]; for (;;) try { console.dir(t, { depth: null }) } catch {}
