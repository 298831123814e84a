// rounds: 1 400
// A crafting game: checks each recipe against a stock, takes its ingredients, and restocks.
const recipes = [
  { wood: 2, stone: 1 },
  { iron: 3, coal: 2, wood: 1 },
  { wheat: 3, water: 1 },
  { iron: 1, gold: 2, gem: 1, coal: 4 },
  { stone: 8 },
];
const delivery = { wood: 9, stone: 20, iron: 11, coal: 13, wheat: 7, water: 3, gold: 4, gem: 2 };

function canAfford(stock, recipe) {
  for (const item in recipe) if (!(item in stock) || stock[item] < recipe[item]) return false;
  return true;
}

function add(stock, amounts, factor) {
  for (const item in amounts) stock[item] = (stock[item] ?? 0) + amounts[item] * factor;
}

let crafted = 0, left = 0;
for (let round = 0; round < ROUNDS * 10; round++) {
  const stock = {};
  for (let day = 0; day < 80; day++) {
    add(stock, delivery, 1);
    for (let turn = 0; turn < 16; turn++) {
      const recipe = recipes[(turn + day) % recipes.length];
      if (!canAfford(stock, recipe)) continue;
      add(stock, recipe, -1);
      crafted++;
    }
  }
  for (const item in stock) left += stock[item];
}
console.log(crafted, left);
