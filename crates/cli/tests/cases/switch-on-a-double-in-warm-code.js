// A whole number that is held as a double picks its case in every tier.
function pick(value) {
    switch (value) {
        case 0: return "a";
        case 1: return "b";
        case 2: return "c";
        case 3: return "d";
        case 5: return "e";
        default: return "-";
    }
}
const doubles = new Float64Array([0, -0, 1, 2, 3, 4, 5, 0.5, NaN]), seen = new Set();
for (let round = 0; round < 100; round++) {
    let picks = "";
    for (const double of doubles) picks += pick(double) + pick(double + 0.5 - 0.5);
    seen.add(picks + pick(-0) + pick("1"));
}
console.log(...seen);
