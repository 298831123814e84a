// expect: ok
// The optimizer sees through `call` and bound functions, but not to any depth.
const { call } = Function.prototype;
const chain = (() => {
    let chain = () => "ok";
    for (let i = 0; i < 100000; i++) chain = call.bind(chain);
    return chain;
})();
function rarely(iteration) {
    try {
        if (iteration === 100) chain();
    } catch {
        // The stack may be too small.
    }
}
for (let iteration = 0; iteration < 100000; iteration++) rarely(iteration);
console.log("ok");
