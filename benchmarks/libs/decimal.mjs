// rounds: 1 40
// A ledger computes interest exactly.
import Decimal from 'decimal.js';
import { list, run } from './support.mjs';

Decimal.set({ precision: 50 });
run(ROUNDS, (next) => list(60, () => {
  const rate = new Decimal(1 + next(900)).div(10000).plus(1);
  return new Decimal(next(1000000)).times(rate.pow(next(360))).plus(rate.ln()).div(rate.sqrt()).toFixed(12);
}).join());
