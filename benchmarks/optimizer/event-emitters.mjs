// rounds: 1 300
// Listeners, middleware and reducers: closures with rest and spread arguments.
class Emitter {
  listeners = Object.create(null);
  on(name, listener) { (this.listeners[name] ??= []).push(listener); return this; }
  emit(name, ...values) { this.listeners[name]?.forEach(listener => listener(...values)); }
}
const reducer = (state, action) => {
  switch (action.type) {
    case "add": return { ...state, count: state.count + action.amount };
    case "rename": return { ...state, name: action.name };
    default: return state;
  }
};
let state = { count: 0, name: "", version: 1 }, seen = 0;
const middleware = [next => action => (seen++, next(action)), next => action => action.amount > 90 ? undefined : next(action)];
const dispatch = middleware.reduceRight((next, wrap) => wrap(next), action => { state = reducer(state, action); });
const emitter = new Emitter().on("add", amount => dispatch({ type: "add", amount })).on("add", (amount, bonus = 0) => { seen += bonus; })
  .on("rename", name => dispatch({ type: "rename", name }));
for (let n = 0; n < ROUNDS * 30000; n++) if (n % 5) emitter.emit("add", n % 100, n & 1); else emitter.emit(n % 10 ? "rename" : "idle", "x");
console.log(state.count, state.name, seen);
