function show(what, run) {
  try { console.log(what + ": " + run()); } catch (error) { console.log(what + ": throws " + error.name); }
}

show("each iteration has its own variable", () => {
  const readers = [];
  for (let i = 0, first = () => i; i < 3; i++) readers.push(() => i + "/" + first());
  return readers.map(read => read());
});
show("a hoisted function can run too early", () => { early(); let x = 1; function early() { return x; } });
show("a case can jump past a declaration", () => {
  const seen = [];
  for (const k of [0, 1]) switch (k) { case 0: let x = "set"; case 1: try { seen.push(x); } catch { seen.push("dead"); } }
  return seen;
});
show("a let without a value is reset in a loop", () => {
  const seen = [];
  for (let i = 0; i < 2; i++) { let x; seen.push(typeof x); x = 1; }
  return seen;
});
show("a default sees earlier parameters only", () => ((a = 1, b = a + c, c = 2) => b)());
show("a body variable starts as its parameter", () => (function (a, read = () => a) { var a; a++; return [a, read()]; })(1));
show("arrow parameters capture nothing outside", () => { let a = 1; const f = (a = 2, b = () => a) => b(); a = 3; return f() + a; });
show("arguments aliases a parameter", () => (function (a, b) { arguments[0] = 5; b = 6; return [a, arguments[1], arguments.length]; })(1, 2));
show("a leaked arguments object aliases too", () => (function (a) { [].fill.call(arguments, 7); return a; })(1));
show("eval hides a function's own name", () => (function f() { eval("var f = 4"); return f; })());
show("eval in a default stays out of the body's way", () => (function (a = eval("var x = 1"), b = () => x) { var x = 2; return [x, b()]; })());
show("eval may not hoist past a let", () => { let x; { eval("var x"); } });
show("with is asked before the value is computed", () => {
  var x = "outer", scope = { x: 1 };
  with (scope) x = (delete scope.x, "stored");
  return [x, typeof scope.x];
});
show("a function in a block is copied when reached", () => { const before = typeof f; { function f() {} } return [before, typeof f]; });
show("a destination is written last", () => { let x = [1]; x = [0, ...x, ...x]; let y = 1; y = y++ + `${y}`; return [x, y]; });
show("a sloppy function has a caller property", () => (function () { return "caller" in arguments.callee && !!(arguments.callee.caller, 1); })());
