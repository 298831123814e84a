const { list } = require("../inputs.js");

let fresh = 0;
const globalEval = eval;
function withEval(x) { eval("var y = 1"); let s = 0; for (let j = 0; j < 10; j++) s += x + y; return s; }

exports.fixed = {
  "direct-same": i => eval("i + 1"),
  "direct-fresh": i => eval(`i + 1 // ${fresh++}`),
  "indirect-same": () => globalEval("[1, 2].length + 3"),
  "indirect-fresh": i => globalEval(`(${i} + 3) // ${fresh++}`),
  "Function-same": i => new Function("a", "b", "return a * b + 1")(i, 2),
  "Function-fresh": i => new Function("a", `return a + 1 // ${fresh++}`)(i),
  "variables-beside-eval": i => withEval(i),
};

const program = (n, line) => { const text = list(n, line).join("\n"); return () => new Function(`${text} // ${fresh++}`)(); };

exports.sized = {
  statements: n => program(n, j => j ? `s = (s + ${j}) % 7;` : "var s = 0;"),
  variables: n => program(n, j => `let v${j} = ${j};`),
  functions: n => program(n, j => `function f${j}(a, b) { if (a > ${j}) return { a, b }; return b.map(x => x + a); }`),
  "data-literal": n => { const text = JSON.stringify(list(n, j => ({ id: j, name: `n${j}` }))); return () => globalEval(`${text} // ${fresh++}`); },
};
