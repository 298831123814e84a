// rounds: 1 25
// A bundler parses modern modules.
import { parse } from '@babel/parser';
import { makeSource, run } from './support.mjs';

run(ROUNDS, (next) => JSON.stringify(parse(makeSource(next, 120), { sourceType: 'module' }).program.body.slice(0, 12)));
