// slow.js after the fix in docs/explain.md: all parcels share one shape.
const FIELDS = ['width', 'height', 'depth', 'weight', 'fragile', 'express'];

function parseParcel(record) {
  const parcel = { width: 0, height: 0, depth: 0, weight: 0, fragile: false, express: false };
  for (const [field, value] of record) parcel[field] = value;
  return parcel;
}

function volume(parcel) {
  return parcel.width * parcel.height * parcel.depth;
}

function price(parcel) {
  const billed = Math.max(parcel.weight, volume(parcel) / 5000);
  return billed * (parcel.express ? 3 : 1) + (parcel.fragile ? 2 : 0);
}

function total(parcels) {
  let sum = 0;
  for (const parcel of parcels) sum += price(parcel);
  return sum;
}

// The first day's records are all alike.
function feed(day) {
  return Array.from({ length: 2000 }, (_, n) => {
    const record = FIELDS.map((field, at) => [field, at < 4 ? 10 + ((n * (at + 3)) % 40) : true]);
    if (day === 0) return record;
    const kept = record.filter((_, at) => at < 4 || (n >> at) & 1);
    return [...kept.slice(n % 4), ...kept.slice(0, n % 4)];
  });
}

let revenue = 0;
for (let day = 0; day < 5; day++) {
  const parcels = feed(day).map(parseParcel);
  for (let quote = 0; quote < 2000; quote++) revenue += total(parcels);
}
console.log(Math.round(revenue));
