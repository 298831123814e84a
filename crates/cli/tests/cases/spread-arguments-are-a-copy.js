const list = [];
function changer() { list.fill(0); list.length = 0; return Array.prototype.join.call(arguments); }
for (const length of [0, 3, 8, 9, 40]) {
  for (let i = 0; i < length; i++) list.push(i + (length === 3 ? 0.5 : 1));
  console.log(changer(...list));
}

const show = (...all) => all.map(String).join(), growing = [1, , 3];
console.log(show(...growing), show(..."ab"), show(...new Set([1])), eval(...["1 + 1"]));
Object.defineProperty(growing, 1, { get() { growing.push(4); return 2; } });
console.log(show(...growing));

function shortened() { arguments.length = 1; return show.apply(null, arguments); }
function computed() { Object.defineProperty(arguments, "length", { get: () => 3 }); return show.apply(null, arguments); }
console.log(shortened(1, 2), computed(1, 2), Reflect.apply(show, null, [1, , 2]));

const [, , ...rest] = [1], [, ...others] = Object.freeze([1, 2.5]);
others.push(3);
console.log(rest, others);

const queue = [1, 2, 3];
for (let i = 0; i < 10; i++) { queue.shift(); if (i % 4 !== 3) queue.push(i); }
queue.unshift("a");
queue.length = 3;
console.log(queue.join(), 2 in queue);
