// What a branch proves about a divisor holds only below that branch, however invariant the division is.
function remainders(a, b) {
    let total = 0;
    a |= 0, b |= 0;
    for (let n = 0; n < 5; n++) {
        if (b > 0 && a >= 0) total += a % b;
        if (b > 0) total += ((a >>> 0) + 4294967296) % (b + 1);
        if (b >= 0 && b < 100) total += ((a >>> 0) + 4294967296) % (b + 1);
    }
    return total;
}
for (let n = 0; n < 20000; n++) remainders(n, 1 + (n & 7));
console.log(remainders(5, 0), remainders(5, -1), remainders(-2147483648, -1));
