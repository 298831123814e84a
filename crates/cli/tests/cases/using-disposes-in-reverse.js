const log = [];
const resource = (name, error) => ({ [Symbol.dispose]() { log.push(name); if (error) throw error; } });

for (const i of [1, 2]) {
  using first = resource("first " + i), nothing = null, second = resource("second " + i);
  if (i === 1) continue;
  log.push("body");
}
try {
  using failing = resource("failing", "from disposal");
  throw "from body";
} catch (error) {
  log.push(error.name, error.error, error.suppressed);
}
console.log(log.splice(0).join());

(async () => {
  await using slow = { async [Symbol.asyncDispose]() { await null; log.push("slow"); } }, plain = resource("plain");
  await using stack = new AsyncDisposableStack();
  stack.defer(async () => log.push("deferred"));
  stack.adopt("adopted", value => log.push(value));
  return "returned";
})().then(value => console.log(log.join(), value));
