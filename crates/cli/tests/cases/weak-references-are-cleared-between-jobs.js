// A target lives to the end of the job that last saw it. Later it may die, and is then cleaned up unless unregistered.
const cleaned = [], registry = new FinalizationRegistry((held) => cleaned.push(held)), token = {}, kept = {};
const references = Array.from({ length: 100 }, (_, i) => {
  const target = {};
  registry.register(target, i % 2 ? "unregistered" : "dead", i % 2 ? token : undefined);
  return new WeakRef(target);
});
registry.register(kept, "kept");
console.log(registry.unregister(token), registry.unregister(token));

const ballast = [];
function makeGarbage() {
  for (let i = 0; i < 8; i++) ballast.push(new ArrayBuffer(1 << 20));
}
makeGarbage();
console.log(references.every((reference) => reference.deref()));

(function wait(attempts) {
  if (cleaned.length === 0 && attempts > 0) return setTimeout(() => (makeGarbage(), setTimeout(wait, 0, attempts - 1)));
  console.log([...new Set(cleaned)].join(), references.some((reference) => !reference.deref()), typeof kept);
})(50);
