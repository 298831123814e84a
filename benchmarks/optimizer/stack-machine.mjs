// rounds: 1 400
// Runs a small stack machine whose instructions are objects of several classes, with checks that throw.
class Push { constructor(value) { this.value = value; } run(machine) { machine.stack.push(this.value); } }
class Load { constructor(slot) { this.slot = slot; } run(machine) { machine.stack.push(machine.slots[this.slot]); } }
class Store { constructor(slot) { this.slot = slot; } run(machine) { machine.slots[this.slot] = machine.pop(); } }
class Apply {
  constructor(operator) { this.operator = operator; }
  run(machine) { const right = machine.pop(); machine.stack.push(this.operator(machine.pop(), right)); }
}
class JumpIf { constructor(target) { this.target = target; } run(machine) { if (machine.pop()) machine.next = this.target; } }

class Machine {
  stack = [];
  slots = [0, 0];
  next = 0;
  pop() {
    if (!this.stack.length) throw new RangeError(`the stack is empty at ${this.next}`);
    return this.stack.pop();
  }
  run(program) {
    while (this.next < program.length) program[this.next++].run(this);
    return this.slots[0];
  }
}

const add = new Apply((a, b) => (a + b) | 0), xor = new Apply((a, b) => a ^ b), less = new Apply((a, b) => +(a < b));
const program = [
  new Load(0), new Load(1), xor, new Push(7), add, new Store(0),
  new Load(1), new Push(1), add, new Store(1),
  new Load(1), new Push(10000), less, new JumpIf(0),
];
let total = 0;
for (let round = 0; round < ROUNDS; round++) {
  try {
    total += new Machine().run(round % 100 === 99 ? program.slice(1) : program);
  } catch (error) {
    total += error.message.length;
  }
}
console.log(total);
