const parts = date => [
  date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate(), date.getUTCDay(),
  date.getUTCHours(), date.getUTCMinutes(), date.getUTCSeconds(), date.getUTCMilliseconds(),
];
const times = [-8.64e15, 8.64e15, -1, 0, 1609459199999, -62198755200001, NaN];
const date = new Date(0), answers = times.map(() => new Set());
let failures = 0;
for (let round = 0; round < 3000; round++) {
  const index = round % times.length, before = date.getTime();
  date.setTime(times[index]);
  answers[index].add([...parts(date), ...parts(date), date.getTime(), date.valueOf()].join());
  if (Object.is(before, date.getTime()) && round > 0) failures++;
  const local = new Date(2020, round % 12, 1 + round % 28, 12, round % 60);
  const month = local.getMonth();
  local.setMonth((month + 1) % 12);
  if (month !== round % 12 || local.getMonth() !== (month + 1) % 12 || local.getMinutes() !== round % 60) failures++;
}
answers.forEach(set => console.log([...set].join(" or ")));
console.log(failures);
