const near = x => eval("x"), other = (y, x) => eval("x"), strict = function () { "use strict"; return eval("this"); };
globalThis.x = "global";
for (let i = 0; i < 2; i++) console.log(near(i), other(0, i + 5), (0, eval)("x"), strict(), (0, eval)("this") === globalThis);

const tag = parts => parts, [first, second] = [1, 2].map(() => eval("tag`a`"));
console.log(first === second);

const [A, B] = [1, 2].map(() => eval("(class { #p; static has(o) { return #p in o; } })"));
console.log(A.has(new A()), A.has(new B()));

const counters = [1, 2].map(() => new Function("let n = 0; return () => ++n")());
console.log(counters[0](), counters[0](), counters[1](), new Function("") === new Function(""));

// Both have the text "a\n) {\n/*\n) {\n*/", but the second splits it inside a comment.
console.log(new Function("a", "/*\n) {\n*/").length);
try { new Function("a\n) {\n/*", "*/"); } catch (error) { console.log(error.name); }
