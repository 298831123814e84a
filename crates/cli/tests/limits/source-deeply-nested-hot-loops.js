// expect: ok
// The innermost of 600 nested loops gets hot, and a function with 1,500 live variables does too.
let opening = '';
for (let i = 0; i < 600; i++) opening += `for (let i${i} = 0; i${i} < 1; i${i}++) { sum += list[0];`;
const nested = new Function('list', `let sum = 0; ${opening} for (let k = 0; k < 3e7; k++) sum ^= k; ${'}'.repeat(600)} return sum;`);
if (nested([1]) !== 600) throw new Error('nested loops');

const names = Array.from({ length: 1500 }, (_, i) => 'v' + i);
const steps = names.map((name) => `if (list[0]) ${name} += list[0];`).join('');
const wide = new Function('list', `let ${names.join(' = 0, ')} = 0; for (let k = 0; k < 20000; k++) { ${steps} } return v0 + v1499;`);
if (wide([1]) !== 40000) throw new Error('wide frame');
console.log('ok');
