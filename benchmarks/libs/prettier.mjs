// rounds: 1 4
// An editor formats a file.
import * as babel from 'prettier/plugins/babel';
import * as estree from 'prettier/plugins/estree';
import { format } from 'prettier/standalone';
import { list, makeSource, randomInts, run } from './support.mjs';

const formatted = list(ROUNDS, (round) => format(makeSource(randomInts(round), 60), { parser: 'babel', plugins: [babel, estree] }));
Promise.all(formatted).then((texts) => run(ROUNDS, () => texts.shift()));
