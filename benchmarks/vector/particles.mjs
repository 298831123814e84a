// rounds: 1 30
// A game moves particles, held in the fields of a class, and bounces them off the floor.
import { Checksum, Random } from "./support.mjs";

class Particles {
  constructor(random, count) {
    this.count = count;
    this.gravity = -9.81;
    [this.x, this.y, this.vx, this.vy] = [0, 1, 2, 3].map(() => random.floats(Float32Array, count, 0, 20));
  }

  step(dt) {
    for (let i = 0; i < this.count; i++) {
      this.vy[i] += this.gravity * dt;
      this.x[i] += this.vx[i] * dt;
      this.y[i] += this.vy[i] * dt;
      if (this.y[i] < 0) {
        this.y[i] = -this.y[i];
        this.vy[i] *= -0.9;
      }
    }
  }
}

const checksum = new Checksum();
const particles = new Particles(new Random(22), 5000);

for (let round = 0; round < ROUNDS; round++) {
  for (let frame = 0; frame < 900; frame++) particles.step(1 / 60);
  checksum.addArray(particles.x);
  checksum.addArray(particles.y);
}
console.log(checksum.toString());
