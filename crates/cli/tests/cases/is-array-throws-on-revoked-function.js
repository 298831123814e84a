const test = value => Array.isArray(value);
for (let n = 0; n < 40000; n++) test(n & 1 ? [] : test);
const { proxy, revoke } = Proxy.revocable(test, {});
revoke();
try { console.log(test(proxy)); } catch (error) { console.log(error.name); }
