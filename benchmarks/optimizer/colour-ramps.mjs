// rounds: 1 400
// Blends colours that are passed as small objects and tuples, with defaults and destructuring.
const toLinear = ({ r, g, b }) => [r, g, b].map(channel => (channel / 255) * (channel / 255));
const fromLinear = ([r, g, b]) => ({ r: Math.round(Math.sqrt(r) * 255), g: Math.round(Math.sqrt(g) * 255), b: Math.round(Math.sqrt(b) * 255) });
const luminance = ([r, g, b]) => 0.2126 * r + 0.7152 * g + 0.0722 * b;

function blend(from, to, { amount = 0.5, dim = 1 } = {}) {
  const target = toLinear(to);
  return fromLinear(toLinear(from).map((channel, index) => (channel + (target[index] - channel) * amount) * dim));
}

const palette = Array.from({ length: 64 }, (_, n) => ({ r: (n * 37) & 255, g: (n * 91) & 255, b: (n * 151) & 255 }));
let light = 0, hash = 0;
for (let round = 0; round < ROUNDS * 3; round++) {
  palette.forEach((from, index) => {
    const to = palette[(index + round) % palette.length];
    for (let step = 0; step <= 32; step++) {
      const colour = step === 16 ? blend(from, to) : blend(from, to, { amount: step / 32 });
      if (luminance(toLinear(colour)) > 0.4) light++;
      hash = (hash * 31 + colour.r + colour.g + colour.b) | 0;
    }
  });
}
console.log(light, hash);
