// Spread, Array.from and the constructors copy built-in iterables directly only while no script could tell.
const once = (value) => function* () { yield value; };
const report = (make) => console.log([...make()].join(), Array.from(make()).join(), [...new Set(make())].join());
const makers = [
  () => new Set([1, 2]), () => new Map([[1, 2]]), () => new Map([[1, 2]]).values(), () => Uint8Array.of(1, 2),
  () => (function () { return arguments; })(1, 2), () => [1, , 2],
];
makers.forEach(report);
makers.forEach((make) => report(() => Object.assign(make(), { [Symbol.iterator]: once("own") })));
report(() => Object.assign(makers[4](), { length: 1 }));
Object.prototype[1] = "inherited", report(makers[5]), delete Object.prototype[1];

const setIterator = Object.getPrototypeOf(new Set().keys()), next = setIterator.next;
setIterator.next = function () {
  const step = next.call(this);
  return { done: step.done, value: step.value * 2 };
};
report(makers[0]);
Iterator.prototype[Symbol.iterator] = once("shared"), report(makers[2]);
Object.getPrototypeOf(Uint8Array).prototype[Symbol.iterator] = once("typed"), report(makers[3]);
