// expect: timeout
let t = []; for (let i = 0; i < 60; i++) t = [t, t]; t.flat(Infinity);
