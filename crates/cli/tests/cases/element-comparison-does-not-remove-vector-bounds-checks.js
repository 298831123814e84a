// In each loop, only a test of `marks` shows that `data[i]` is in bounds, and the last call never passes that test.
const FAR = 1 << 24, small = new Uint8Array(256), large = new Uint8Array(FAR + 512), unmarked = new Uint8Array(FAR);
const marks = new Uint8Array(300).map((_, i) => i & 1 ? 255 : 0);
function warm(f, ...inputs) {
    for (let iteration = 0; iteration < 1000; iteration++) f(...inputs);
    return f;
}

console.log(warm(function boundsTheIndex(data, marks, k) {
    if (data.length < 256) return -1;
    for (let i = 0; i < marks.length; i++) if (k <= marks[i]) { if (i >= k + 1) break; data[i] = 0; }
    return 0;
}, small, marks, 200)(small, unmarked, 1 << 27));

console.log(warm(function boundsTheLength(data, marks, k) {
    let sum = 0;
    for (let i = 0; i < marks.length && i < FAR; i++) {
        if (marks[i] + FAR + 1 <= k) { if (k - 1 >= data.length) break; sum = sum + data[i] | 0; }
    }
    return sum;
}, large, marks, FAR + 16)(small, unmarked, 0));

console.log(warm(function checksAnotherIndex(data, marks, from) {
    let sum = 0;
    for (let i = from & (FAR - 1), j = 0; i < FAR && j < marks.length; i++, j++) {
        if (marks[j]) data[marks[j] + FAR], sum = sum + data[i] | 0;
    }
    return sum;
}, large, marks, 0)(small, unmarked, 1 << 23));
