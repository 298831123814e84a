// Parses a generated CSV file of orders, and prints the revenue of each region and product.
const REGIONS = ["north", "south", "east", "west"], PRICES = { tea: 350, coffee: 420, cocoa: 390 };

function* orders(count) {
  const products = Object.keys(PRICES);
  for (let id = 1, seed = 1; id <= count; id++) {
    seed = (seed * 48271) % 2147483647;
    yield `${id},${REGIONS[seed % 4]},${products[(seed >> 4) % 3]},${1 + ((seed >> 8) % 12)}`;
  }
}

const csv = [...orders(100_000)].join("\n");
const revenue = new Map(REGIONS.map((region) => [region, { tea: 0, coffee: 0, cocoa: 0 }]));
for (const [, region, product, quantity] of csv.matchAll(/^\d+,(\w+),(\w+),(\d+)$/gm)) {
  revenue.get(region)[product] += PRICES[product] * Number(quantity);
}

const cell = (text) => text.padStart(12);
console.log("region" + [...Object.keys(PRICES), "total"].map(cell).join(""));
for (const [region, cents] of revenue) {
  let line = region.padEnd(6), total = 0;
  for (const product in cents) {
    line += cell((cents[product] / 100).toFixed(2));
    total += cents[product];
  }
  console.log(line + cell((total / 100).toFixed(2)));
}
