const { list } = require("../inputs.js");

const time = i => 1.6e12 + (i & 1023) * 987654321, dates = list(16, i => new Date(time(i)));
const isoTexts = dates.map(date => date.toISOString()), utcTexts = dates.map(date => date.toUTCString());

exports.fixed = {
  now: () => Date.now() > 0,
  "new-now": () => new Date().getTime() > 0,
  "performance-now": () => performance.now() >= 0,
  "new-time": i => new Date(time(i)),
  "new-fields": i => new Date(2020, i & 7, 1 + (i & 15), 12),
  UTC: i => Date.UTC(2020, i & 7, 1 + (i & 15)),
  getTime: i => dates[i & 15].getTime(),
  subtract: i => dates[i & 15] - dates[0],
  "local-fields"(i) { const d = dates[i & 15]; return d.getFullYear() + d.getMonth() + d.getDate() + d.getHours() + d.getDay(); },
  "utc-fields"(i) { const d = dates[i & 15]; return d.getUTCFullYear() + d.getUTCMonth() + d.getUTCDate() + d.getUTCMinutes(); },
  getTimezoneOffset: i => new Date(time(i)).getTimezoneOffset(),
  setters(i) { const d = new Date(time(i)); d.setDate(d.getDate() + 40); return d.setHours(0, 0, 0, 0); },
  toISOString: i => dates[i & 15].toISOString(),
  toString: i => dates[i & 15].toString().slice(0, 33),
  toJSON: i => JSON.stringify(dates[i & 15]),
  "parse-iso": i => Date.parse(isoTexts[i & 15]),
  "parse-utc": i => Date.parse(utcTexts[i & 15]),
  toUTCString: i => dates[i & 15].toUTCString(),
  compare: i => dates[i & 15] < dates[7],
};
