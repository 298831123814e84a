// rounds: 1 150
// A dashboard folds a stream of events.
import { bufferCount, distinctUntilChanged, filter, from, groupBy, map, mergeMap, range, reduce, scan, toArray } from 'rxjs';
import { run, unicodeWord } from './support.mjs';

run(ROUNDS, (next) => {
  let result;
  range(0, 12000).pipe(
    map((id) => ({ id, kind: unicodeWord(next), amount: next(100) })),
    filter(({ amount }) => amount > 10),
    distinctUntilChanged((a, b) => a.kind === b.kind),
    groupBy(({ kind }) => kind),
    mergeMap((group) => group.pipe(scan((sum, { amount }) => sum + amount, 0), bufferCount(8), mergeMap((batch) => from(batch)), reduce((a, b) => Math.max(a, b)))),
    toArray(),
  ).subscribe((totals) => (result = totals.join()));
  return result;
});
