const floats = new Float64Array([1.5]), holey = [1.5, , 2.5], read = (list, index) => list[index];
function merged(count) {
    let list = [floats[0], , 2.5];
    for (let i = 0; i < count; i++) list = [list[0] + 1, 3.5, , ];
    return list;
}
function forwarded(list) {
    list[0] = floats[0];
    return read(list, 0);
}
function unescaped(surprise) {
    const list = [floats[0], 1.5];
    return surprise === null ? list : 0;
}
for (let iteration = 0; iteration < 100; iteration++) read(holey, 1);
for (let iteration = 0; iteration < 20000; iteration++) merged(iteration & 1), forwarded(holey), unescaped(1);
console.log(2 in merged(1));
new BigUint64Array(floats.buffer)[0] = 0x7ff7fffffff7ffffn;
console.log(forwarded(holey), unescaped(null).concat([, 1.5]).map(() => 1).join());

const anything = list => list[1], number = list => list[0];
function converted(count) {
    const list = new Array(3);
    let last = 0;
    for (let i = 0; i < count; i++) {
        last = anything(list), number(list);
        for (let j = 0; j < i; j++);
    }
    return last === undefined;
}
for (let iteration = 0; iteration < 20; iteration++) anything([{}, , 1]), anything([1.5, , 2]), number([, 1.5]), number([, 1]);
let wrong = 0;
for (let iteration = 0; iteration < 20000; iteration++) wrong += !converted(3);
console.log(wrong);
