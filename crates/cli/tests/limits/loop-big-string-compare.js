// expect: timeout
const a = Array(1e6).fill("x".repeat(1e7) + "a"), b = "x".repeat(1e7) + "b"; for (;;) a.includes(b);
