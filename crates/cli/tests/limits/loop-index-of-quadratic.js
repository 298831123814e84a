// expect: timeout
const s = "a".repeat(2e7), t = "a".repeat(1e6) + "b" + "a".repeat(1e6); for (;;) { s.indexOf(t); s.lastIndexOf(t); }
