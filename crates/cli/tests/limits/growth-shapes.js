// expect: heap
const all = []; for (let i = 0; ; i++) all.push({ ["k" + i]: 1, x: 1 });
