// rounds: 1 30
// A calendar parses, shifts and formats dates.
import moment from 'moment';
import { list, run } from './support.mjs';

run(ROUNDS, (next) => list(700, () => {
  const start = moment.utc(`${2000 + next(30)}-${1 + next(12)}-${1 + next(28)} ${next(24)}:30`, 'YYYY-M-D H:mm');
  const end = start.clone().add(next(500), 'days').endOf('month');
  return `${end.format('dddd, MMMM Do YYYY, [week] W')} ${end.from(start)} ${end.diff(start, 'hours')}`;
}).join('\n'));
