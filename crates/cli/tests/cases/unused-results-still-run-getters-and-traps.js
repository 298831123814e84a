// Optimized code must not drop an operation for having no use if, on another object, it would run a script or throw.
let log = [];
class Kind {}
const uses = {
    forIn(o) { for (const k in o) o[k]; },
    instance(o) { o instanceof Kind; },
    hasOwn(o, k) { Object.hasOwn(o, k); },
    isArray(o) { Array.isArray(o); },
};
const plain = [{ a: 1 }, { b: 1 }, { c: 1 }, { d: 1 }, { e: 1 }];
const { proxy: revoked, revoke } = Proxy.revocable([], {});
revoke();
const withGetter = { get a() { log.push("getter"); } };
const watched = new Proxy({}, { getPrototypeOf() { log.push("prototype"); return null; }, getOwnPropertyDescriptor() { log.push("own"); } });
for (const k in withGetter);
for (const [name, odd] of [["forIn", withGetter], ["instance", watched], ["hasOwn", watched], ["isArray", revoked]]) {
    for (let i = 0; i < 100000; i++) uses[name](plain[i % 5], i & 1 ? "a" : "b");
    try { uses[name](odd, "a"); } catch (error) { log.push(error.name); }
}
console.log(log.join());
