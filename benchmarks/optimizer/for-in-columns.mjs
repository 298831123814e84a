// rounds: 1 400
// Finds the least and greatest value and the widest text of each column of a table.
const rows = Array.from({ length: 2000 }, (_, id) => ({
  id,
  city: ["Oslo", "Lisbon", "Nairobi", "Quito"][id & 3],
  people: (id * 7919) % 100003,
  height: ((id * 31) % 977) / 4,
  note: id % 5 ? null : "checked " + id,
}));

function profile(rows) {
  const columns = {};
  for (const row of rows) {
    for (const name in row) {
      const value = row[name];
      const column = (columns[name] ??= { least: Infinity, greatest: -Infinity, width: 0, empty: 0 });
      if (value === null) column.empty++;
      else if (typeof value === "string") column.width = Math.max(column.width, value.length);
      else {
        if (value < column.least) column.least = value;
        if (value > column.greatest) column.greatest = value;
      }
    }
  }
  return columns;
}

let columns;
for (let round = 0; round < ROUNDS * 10; round++) columns = profile(rows);
console.log(JSON.stringify(columns));
