// Draws the Mandelbrot set as text, averaging many samples for each character.
const COLUMNS = 72, ROWS = 24, SAMPLES = 6, MAX_STEPS = 400;
const SHADES = " .:-=+*#%@";

function escapeSteps(cx, cy) {
  let x = 0, y = 0, steps = 0;
  while (steps < MAX_STEPS && x * x + y * y <= 4) {
    const next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
    steps++;
  }
  return steps;
}

function shade(column, row) {
  let total = 0;
  for (let i = 0; i < SAMPLES; i++) {
    for (let j = 0; j < SAMPLES; j++) {
      const x = -2.1 + (2.8 * (column + (i + 0.5) / SAMPLES)) / COLUMNS;
      const y = -1.1 + (2.2 * (row + (j + 0.5) / SAMPLES)) / ROWS;
      total += escapeSteps(x, y);
    }
  }
  return SHADES[Math.floor(Math.sqrt(total / (SAMPLES * SAMPLES * MAX_STEPS)) * (SHADES.length - 1))];
}

for (let row = 0; row < ROWS; row++) {
  console.log(Array.from({ length: COLUMNS }, (_, column) => shade(column, row)).join("").trimEnd());
}
