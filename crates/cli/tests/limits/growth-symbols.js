// expect: heap
const all = []; for (let i = 0; ; i++) all.push(Symbol.for("s" + i));
