// rounds: 1 25
// A reducer edits drafts through proxies.
import { enablePatches, produceWithPatches } from 'immer';
import { list, makeUser, run, unicodeWord } from './support.mjs';

enablePatches();
run(ROUNDS, (next) => {
  let state = { users: list(100, (id) => makeUser(next, id)) }, patches;
  return list(600, () => {
    [state, patches] = produceWithPatches(state, ({ users }) => {
      users[next(100)].tags.unshift(unicodeWord(next));
      users[next(100)].address.city = unicodeWord(next);
    });
    return patches.length;
  }).join() + JSON.stringify(state);
});
