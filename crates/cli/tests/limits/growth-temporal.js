// expect: heap
const all = []; for (;;) all.push(Temporal.Now.zonedDateTimeISO("Europe/Paris"));
