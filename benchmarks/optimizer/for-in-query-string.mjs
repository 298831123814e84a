// rounds: 1 500
// Turns records into query strings, skipping inherited keys and empty values.
const defaults = { page: 1, limit: 20 };
const requests = Array.from({ length: 600 }, (_, n) =>
  n % 3 === 0 ? { q: "item" + n, sort: "name", page: n % 7, open: true }
  : n % 3 === 1 ? { id: n, fields: "all", cursor: null }
  : Object.assign(Object.create(defaults), { tag: "t" + (n % 11), limit: 5 }));
function encode(request) {
  let text = "";
  for (const key in request) {
    if (!Object.prototype.hasOwnProperty.call(request, key) || request[key] == null) continue;
    text += (text ? "&" : "?") + key + "=" + request[key];
  }
  return text;
}
let length = 0;
for (let round = 0; round < ROUNDS * 8; round++) for (const request of requests) length += encode(request).length;
console.log(length);
