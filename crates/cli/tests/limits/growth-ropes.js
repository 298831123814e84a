// expect: heap
const all = []; let s = "x".repeat(1e7); for (let i = 0; ; i++) { const t = s + i; t.charCodeAt(5); /y/.test(t); all.push(t); }
