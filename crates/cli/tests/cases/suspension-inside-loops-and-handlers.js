const log = [];
function counting(count) {
  let i = 0;
  return { [Symbol.iterator]() { return this; }, next: () => ({ done: i >= count, value: i++ }), return: () => (log.push("closed"), {}) };
}

function* nested() {
  outer: for (const a of counting(3)) {
    for (let b = 0; b < 3; b++) {
      try {
        if (yield [a, b, yield "first"].join()) continue outer;
      } finally {
        yield "finally " + b;
      }
    }
  }
}
const generator = nested();
for (let i = 0; i < 10; i++) log.push(generator.next(i % 5 === 0 ? "skip" : 0).value);
log.push(generator.return("early").value, JSON.stringify(generator.next()));

function* pattern() { const [a = yield "default", b] = counting(0), [c = yield "open"] = { ...counting(1), next: () => ({}) }; }
const suspended = pattern();
log.push(suspended.next().value, suspended.next().value, suspended.return(1).done);
console.log(log.splice(0).join(" | "));

async function* numbers() { try { yield 1; yield Promise.resolve(2); yield* [3]; } finally { await null; log.push("cleaned"); } }
(async () => {
  const queued = numbers();
  for (const result of await Promise.all([queued.next(), queued.next(), queued.return(9), queued.next()])) log.push(JSON.stringify(result));
  for await (const n of numbers()) if (log.push(n + await n) && n === 2) break;
  for (const outcome of await Promise.allSettled([(async () => { throw "thrown"; })(), { then: resolve => resolve("thenable") }])) {
    log.push(outcome.value ?? outcome.reason);
  }
  console.log(log.join(" | "));
})();

const ticks = [];
(async () => Promise.resolve())().then(() => ticks.push("returned promise"));
(async () => { await Promise.resolve(); ticks.push("awaited promise"); })();
Promise.resolve().then(() => ticks.push(1)).then(() => ticks.push(2)).then(() => ticks.push(3)).then(() => console.log(ticks.join()));
