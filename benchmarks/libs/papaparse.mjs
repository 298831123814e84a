// rounds: 1 50
// A report goes out to CSV and back.
import Papa from 'papaparse';
import { list, makeUser, unicodePhrase, run } from './support.mjs';

run(ROUNDS, (next) => {
  const rows = list(2000, (id) => ({ ...makeUser(next, id), address: `"${unicodePhrase(next, 3)}",\n${next(99)}` }));
  const { data } = Papa.parse(Papa.unparse(rows), { header: true, dynamicTyping: true });
  return JSON.stringify(data.slice(0, 200));
});
