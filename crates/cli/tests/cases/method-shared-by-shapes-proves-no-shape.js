// Two shapes lead to one function. A later call of that function says nothing about the receiver.
function shared() { return 1; }
class Left { constructor() { this.a = 1; this.b = 2; } get method() { return shared; } }
class Right { constructor() { this.a = 3; this.b = 4; } }
Right.prototype.method = shared;
function read(object, looksUp) {
    let found = 0;
    if (looksUp) found = object.method();
    else found = shared();
    return found + object.b;
}
const [left, right, other] = [new Left(), new Right(), { b: 10, a: 20 }];
for (let n = 0; n < 40000; n++) read(n & 1 ? left : right, n & 2);
console.log(read(other, 0), read(left, 1), read(right, 0));
