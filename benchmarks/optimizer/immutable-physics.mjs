// rounds: 1 300
// Steps bodies with vectors that are never changed, tuples and destructuring.
const vector = (x, y) => ({ x, y }), plus = ({ x, y }, other) => vector(x + other.x, y + other.y), times = ({ x, y }, k) => vector(x * k, y * k);
const bounce = (position, speed, limit) => position < 0 || position > limit ? [Math.min(Math.max(position, 0), limit), -speed] : [position, speed];
function step({ position, speed, ...rest }, dt) {
  const faster = plus(speed, times(vector(0, -9.8), dt)), moved = plus(position, times(faster, dt));
  const [x, dx] = bounce(moved.x, faster.x, 100), [y, dy] = bounce(moved.y, faster.y, 50);
  return { ...rest, position: vector(x, y), speed: vector(dx, dy) };
}
let bodies = Array.from({ length: 500 }, (_, id) => ({ id, position: vector(id / 5, 10.5 + id % 30), speed: vector(id % 7 - 3.5, 0.25) }));
for (let round = 0; round < ROUNDS * 30; round++) bodies = bodies.map(body => step(body, 0.01));
console.log(bodies.reduce((sum, { position: { x, y } }) => sum + x + y, 0).toFixed(4));
