// A comparison must not be decided by an overflow check that truncation then drops.
function throughMax(a, b) {
    const sum = a + b;
    return [sum | 0, Math.max(sum, 0) <= 2147483647];
}
function throughChoice(a, b) {
    const sum = a - b;
    return [sum | 0, (a ? sum : 0) >= -2147483648];
}
for (let n = 0; n < 20000; n++) throughMax(n, 1), throughChoice(n & 1, 1);
console.log(...throughMax(2147483647, 1), ...throughChoice(-2147483648, 1));
