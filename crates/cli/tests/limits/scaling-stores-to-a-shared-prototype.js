// expect: ok
// A store to a prototype does not update every prototype that has ever inherited the property.
const base = { count: 0 }, objects = [];
let isCorrect = true;
for (let index = 0; index < 200000; index++) {
  objects.push(Object.create(Object.create(base)));
  base.count = index;
  isCorrect &&= objects[index].count === index && objects[index >> 1].count === index;
}
console.log(isCorrect ? "ok" : "wrong");
