// rounds: 1 50
// An application keeps its state in persistent collections.
import { List, Map, fromJS } from 'immutable';
import { list, makeUser, run } from './support.mjs';

run(ROUNDS, (next) => {
  let users = Map(list(400, (id) => [id, fromJS(makeUser(next, id))]));
  for (let step = 0; step < 3000; step++) users = users.updateIn([next(400), 'tags'], (tags) => tags.push(step).takeLast(4));
  const byCity = List(users.values()).groupBy((user) => user.getIn(['address', 'city']));
  return JSON.stringify(byCity.map((group) => group.sortBy((user) => user.get('id')).take(5)).toJS());
});
