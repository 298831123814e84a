// expect: heap
const o = {}; for (let i = 0; ; i++) o["k" + i] = i;
