// expect: ok
function survives(action) { try { action(); } catch (error) { if (!(error instanceof Error)) throw error; } }
for (const [a, b] of [["!", ""], ["{", "}"], ["a=>", ""], ["if(1)", ""], ["`${", "}`"], ["class{m(){(", ")}}"], ["new ", ""], ["1?1:", ""], ["", ".a"], ["", "()"], ["a=", ""], ["2**", ""], ["function f(){", "}"], ["for(;0;)", ""], ["", "?.a"]]) survives(() => new Function(a.repeat(1e5) + "a" + b.repeat(1e5))());
console.log("ok");
