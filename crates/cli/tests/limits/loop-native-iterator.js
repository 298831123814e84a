// expect: timeout
const it = Iterator.from({ next: Object }); it.drop(Infinity).next();
