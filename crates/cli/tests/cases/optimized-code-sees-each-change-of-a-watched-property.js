// A property that has changed before may take further stores without telling the optimizer.
const warm = f => { let result; for (let iteration = 0; iteration < 20000; iteration++) result = f(); return result; };

function Point() {}
const point = new Point, usual = Function.prototype[Symbol.hasInstance];
Object.setPrototypeOf({}, Point);
Object.defineProperty(Point, Symbol.hasInstance, { value: () => false, writable: true });
const isPoint = () => point instanceof Point;
for (const test of [usual, () => false, usual, () => false]) {
    Point[Symbol.hasInstance] = test;
    console.log(warm(isPoint));
}

const parent = {};
Object.create(parent);
const read = () => parent.value;
for (const result of [1, 2, 3, 4]) {
    Object.defineProperty(parent, "value", { get: () => result, configurable: true });
    console.log(warm(read));
}
