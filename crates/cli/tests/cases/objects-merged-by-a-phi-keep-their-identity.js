// The optimizer may scalar-replace objects that a phi merges. Each function gets hot, and then receives new inputs.
function show(f, ...surprise) {
    for (let iteration = 0; iteration < 3000; iteration++) f(iteration & 3, 1);
    console.log(f.name, JSON.stringify([f(2, 1), f(...surprise)]));
}

show(function carried(count, step) {
    let at = { x: 0, y: 0.5 };
    for (let i = 0; i < count; i++) at = { x: at.x + step, y: at.y * 2 };
    return at;
}, 3, "s");

show(function keptUnderTwoNames(count, step) {
    let last = { n: 0 }, before = last;
    for (let i = 0; i < count; i++) {
        before = last;
        if (i === 0) last = { n: last.n + step };
    }
    return step > 1 ? [before === last, last] : last.n + before.n;
}, 3, 2);

show(function changedAfterTheLoop(count, step) {
    let pair = [0, 1];
    for (let i = 0; i < count; i++) pair = [pair[1], pair[0] + pair[1] * step];
    const holder = { pair };
    if (count > 1) pair.push(7);
    return [holder.pair === pair, holder];
}, 4, 0.5);

show(function ofTwoShapes(count, step) {
    const result = count & 1 ? { whole: count, other: null } : { fraction: count + 0.5, another: 2 };
    return step * step > 1 ? result : result.whole ?? result.fraction;
}, 3, 1e9);

const target = { value: 5 };
show(function readUnderATest(count, step) {
    const made = count & 1 ? { link: target, tag: 1 } : { number: 0x1234, tag: 2 };
    let sum = 0;
    for (let i = 0; i < 3; i++) if (made.tag === 1) sum += made.link.value * step;
    return sum;
}, 1, 2);
