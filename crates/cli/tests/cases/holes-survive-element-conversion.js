// Converting elements in a loop changes how their holes are written.
function convert(count, step) {
    const list = [1, , 3];
    let seen = "";
    for (let n = 0; n < count; n++) {
        list[0] = step;
        seen += list[1];
    }
    return seen;
}
for (let n = 0; n < 20000; n++) convert(2, n & 1 ? 0.5 : 2);
console.log(convert(2, 0.5), convert(2, 1), convert(2, "s"));

// No NaN from a buffer may pass for a hole.
function copy(list, floats) {
    list[0] = floats[0];
    return list[0];
}
for (let n = 0; n < 20000; n++) copy([n & 1 ? 0.5 : 1.5, , 2.5], new Float64Array([0.5]));
for (const high of [0xffffffff, 0x7ff7ffff]) {
    const floats = low => new Float64Array(new Uint32Array([low, high]).buffer);
    console.log(copy([0.5, , 2.5], floats(0xfff7ffff)), copy([0.5, , 2.5], floats(1)));
}
