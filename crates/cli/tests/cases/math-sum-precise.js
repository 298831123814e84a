// Math.sumPrecise rounds once, at the end.
for (const terms of [[1e308, 1e308, -1e308], [1, 2 ** -53, 5e-324], [1, 2 ** -53], [5e-324, 5e-324], [-1e20, -0.1, 1e20]]) {
  console.log(Math.sumPrecise(terms));
}
