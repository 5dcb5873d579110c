// Cross-validation scores of the project's training rounds.
import { formatCount, updateChildren, createElement } from '../dom.js';

const createRow = (tag, cells, title = '') =>
  createElement('tr', { title }, ...cells.map((cell) => createElement(tag, {}, cell)));

// Rounds of earlier releases have no count error.
const formatCountError = (error) => (error === undefined ? 'none' : `${error.toFixed(1)} actions`);

/** Return the table that compares the last two rounds. */
export function createRoundScores(session) {
  const panel = createElement('div', { id: 'teach-scores', className: 'scores' });
  session.onChange(() => {
    const rounds = session.project?.rounds ?? [];
    const recentRounds = rounds.slice(-2);
    const createScoreRow = ([metric, [title, description]]) =>
      createRow(
        'td',
        [title, ...recentRounds.map(({ scores }) => scores?.[metric]?.toFixed(0) ?? 'none')],
        description,
      );
    const table = createElement(
      'table',
      {},
      createRow('th', ['Out of 100', ...recentRounds.map((round) => `Round ${rounds.indexOf(round) + 1}`)]),
      ...Object.entries(session.settings.scores).map(createScoreRow),
      createRow(
        'td',
        ['Count error', ...recentRounds.map(({ scores }) => formatCountError(scores?.count_error))],
        'how far the number of actions in a video is off, on average (mean absolute error); lower is better',
      ),
      createRow('td', ['Trained on', ...recentRounds.map(({ videos }) => formatCount(videos, 'video'))]),
    );
    updateChildren(panel, rounds.length ? [table, createElement('small', {}, rounds.at(-1).sample_description)] : []);
  });
  return panel;
}

/** Return the table of per-label scores of the last round. */
export function createLabelScores(session) {
  const panel = createElement('div', { id: 'teach-label-scores', className: 'scores' });
  session.onChange(() => {
    const [header, ...rows] = session.project?.rounds.at(-1)?.by_label ?? [];
    const caption = createElement('caption', {}, 'Each label in this round’s cross-validation');
    updateChildren(
      panel,
      header
        ? [createElement('table', {}, caption, createRow('th', header), ...rows.map((row) => createRow('td', row)))]
        : [],
    );
  });
  return panel;
}
