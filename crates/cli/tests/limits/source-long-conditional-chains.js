// expect: ok
// A flat chain of `else if` or `?:` does not count against the stack.
const createCases = (write) => Array.from({ length: 50000 }, (_, index) => write(index));
const bodies = [
  createCases((index) => `if (code === ${index}) return ${index};`).join(" else "),
  `return ${createCases((index) => `code === ${index} ? ${index} : `).join("")} -1`,
];
console.log(bodies.every((body) => new Function("code", body)(49999) === 49999) ? "ok" : "wrong");
