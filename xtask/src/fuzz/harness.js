// The prelude of the generated programs. Their output must be identical in every tier.
let armed = null, trace = 0, counter = 0, serial = 0, ratio = 0.5;
var shared = 1;
globalThis.variable = 1;
const symbol = Symbol("symbol");

function show(value, depth = 0) {
    if (typeof value === "function") return "function";
    if (typeof value === "string") return `"${value.slice(0, 40)}"${value.length}`;
    if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
    if (value instanceof Error) return value.name;
    if (depth > 2 || value === globalThis) return "...";
    let text = Array.isArray(value) ? `[${value.length}|` : "{";
    for (const key of Object.keys(value).slice(0, 16)) {
        const property = Object.getOwnPropertyDescriptor(value, key);
        text += `${key}:${Object.hasOwn(property, "value") ? show(property.value, depth + 1) : "accessor"},`;
    }
    return text + "}";
}

/** Mixes `number` into `trace`, which records the order of side effects. */
function recordEffect(number) { trace = (Math.imul(trace, 31) + number) | 0; return number; }
/** Runs the mutation in `armed`, if any, in the middle of a hot function. */
function hook(o, a, t) { if (armed !== null) { const change = armed; armed = null; change(o, a, t); } return 1; }
/** Returns an object that calls `change` when it is converted to a primitive. */
function mutatingOperand(change, result) { return { [Symbol.toPrimitive]() { change(); return result; } }; }
function fresh() { const number = ++serial; return () => recordEffect(number); }
function either(first, second) { return ++serial & 1 ? first : second; }
function identity(value) { return value; }
function sum() { let total = 0; for (let i = 0; i < arguments.length; i++) total += arguments[i]; return total; }
function strictSecond() { "use strict"; return arguments[1]; }
function mapped(first, second) { first = 7; arguments[1] = 8; return arguments[0] + second; }
function rest(first, ...others) { return others; }
function forward() { return sum.apply(this, arguments); }
function forwardAfterHook(first, second) { hook(); return sum.apply(this, arguments) + first; }
function mutateArguments(first, callee) { callee(arguments); arguments[0] += 1; return sum.apply(null, arguments) + first; }
function spreadRest(callee, ...others) { return callee(...others); }
function spreadAfter(...others) { hook(); return sum(1, ...others); }
function dictionary(properties) { const table = { gone: 0, last: 0 }; delete table.gone; return Object.assign(table, properties); }
function settled(value) { console.log(trace, show(value)); }
function fail(condition, value) { if (condition) throw value; return value; }
/** For a number whose bytes may be read: which NaN an operation gives depends on the processor. */
function canonicalizeNaN(number) { return number === number ? number : NaN; }
function nanWithBits(high, low) { return new Float64Array(new Uint32Array([low, high]).buffer); }

/** Warms up `main`, then applies each of `changes` to violate its speculations, with unmodified calls in between. */
function drive(main, makeInputs, iterations, changes) {
    let iteration = 0;
    const call = (change, isShown) => {
        let inputs = {}, result;
        try {
            inputs = makeInputs(iteration++);
            change?.(inputs);
            result = main(inputs.i, inputs.j, inputs.x, inputs.s, inputs.o, inputs.p, inputs.a, inputs.b, inputs.t, inputs.v, inputs.f);
        } catch (thrown) {
            result = { thrown };
        }
        armed = null;
        if (isShown) console.log(iteration, trace, show(result), show([inputs.o, inputs.a, inputs.t, counter, ratio, shared], 1));
    };
    while (iteration < iterations) call(null, iteration < 5 || iteration + 1 === iterations);
    for (let index = 0; index < changes.length; index++) {
        call(changes[index], true);
        call(null, false);
        call(changes[index], false);
        call(null, true);
        call(changes[index], true);
    }
}

/** Runs each program, and the jobs that it starts, before the next. */
let queue = Promise.resolve();
function enqueue(program) {
    queue = queue.then(async () => {
        program();
        for (let job = 0; job < 16; job++) await null;
        counter = serial = 0, ratio = 0.5, shared = 1;
        delete globalThis.variable, globalThis.variable = 1;
        delete Array.prototype[1], delete Object.prototype[2], delete Object.prototype.inherited, delete String.prototype[9];
    });
}
