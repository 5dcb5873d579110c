// The elements of the explanation panel. `data` is the panel's value, with the video's `duration` and label `colors`.
import { createElement } from './dom.js';

const BACKGROUND_NAME = 'no action';
const NEUTRAL_COLOR = '#6b7280';
const MIN_RUNNER_UP_PROBABILITY = 0.05;

/** Never 100%, as elsewhere on the page. */
const formatPercent = (probability) => (probability > 0.99 ? '>99%' : `${Math.round(100 * probability)}%`);
const formatVote = ({ label, probability }) => `${label ?? BACKGROUND_NAME} ${formatPercent(probability)}`;
const formatSeconds = (seconds) => `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, '0')}`;
const getColor = (label, { colors }) => (Object.hasOwn(colors, label) ? colors[label] : NEUTRAL_COLOR);

export const createNote = (text) => (text ? createElement('p', { className: 'note' }, text) : null);

/** Return the count's interval as "(6 to 8)", or "" if it holds one count. */
export const formatRange = ({ count_distribution: { low, high } }) => (low < high ? `(${low} to ${high})` : '');

/** Return a column chart of `bars`, each { name, title, probability, isEmphasised }. */
export function createBars(bars) {
  const createBar = ({ name, title, probability, isEmphasised }) =>
    createElement(
      'div',
      { className: isEmphasised ? 'emphasised' : '', title: `${title} ${formatPercent(probability)}` },
      createElement('small', {}, probability >= 0.005 ? formatPercent(probability) : ''),
      createElement('i', { style: `--probability:${probability}` }),
      createElement('span', {}, name),
    );
  return createElement('div', { className: 'bars' }, ...bars.map(createBar));
}

/** Return a bar of `actions`, each of which seeks the player. */
export function createTimeline(actions, data) {
  const toPercent = (seconds) => `${(100 * seconds) / data.duration}%`;
  const createBlock = ({ label, start, end }) =>
    createElement('button', {
      title: label,
      'data-start': start,
      style: `left:${toPercent(start)};width:${toPercent(end - start)};background-color:${getColor(label, data)}`,
    });
  return createElement('div', { className: 'timeline' }, ...actions.map(createBlock));
}

function createSlot(slot, isCurrent, data) {
  const frames = slot.frame_probabilities.map((probability) =>
    createElement('i', { style: `opacity:${probability};background:${getColor(slot.label, data)}` }),
  );
  const runnersUp = slot.runners_up.filter(({ probability }) => probability >= MIN_RUNNER_UP_PROBABILITY);
  return createElement(
    'div',
    { className: isCurrent ? 'slot current' : 'slot', 'data-start': slot.start },
    createElement('q', {}, slot.prompt),
    createElement(
      'span',
      { className: 'vote' },
      createElement('b', {}, formatVote(slot)),
      runnersUp.length ? ` or ${runnersUp.map(formatVote).join(', ')}` : null,
    ),
    createElement(
      'div',
      { className: 'frames', title: `${formatSeconds(slot.start)} to ${formatSeconds(slot.end)}` },
      ...frames,
    ),
  );
}

/** Return a note if the `slot` at the playhead votes for another label than the result's `action` there. */
function describeDisagreement(slot, action) {
  if (!slot || slot.label === (action?.label ?? null)) return null;
  const [vote, result] = [slot.label, action?.label].map((label) => (label ? `“${label}”` : BACKGROUND_NAME));
  return `At the playhead this window votes for ${vote}, which did not decide: the result has ${result}.`;
}

/** Return the elements for one `window`. `slot` and `action` are those at the playhead, if any. */
export function renderWindow(window, slot, action, data) {
  const { statistical_prompts: prompts, notes } = data.explanation;
  const modeIndex = window.count_probabilities.indexOf(Math.max(...window.count_probabilities));
  const bars = window.count_probabilities.map((probability, index) => ({
    name: String(index + 1),
    title: prompts[index],
    probability,
    isEmphasised: index === modeIndex,
  }));
  const createHeading = (text) => createElement('b', { className: 'part-name' }, text);
  const disagreement = describeDisagreement(slot, action);
  return [
    createElement('h4', {}, `The window at the playhead: ${formatSeconds(window.start)} to ${formatSeconds(window.end)}`),
    createElement(
      'div',
      { className: 'part' },
      createBars(bars),
      createElement(
        'div',
        {},
        createHeading('Statistical prompts'),
        createElement('q', {}, prompts[modeIndex]),
        createNote(notes.count),
      ),
    ),
    createHeading('Ordinal prompts, their frames, and the semantic prompts’ vote'),
    ...window.slots.map((other) => createSlot(other, other === slot, data)),
    disagreement && createElement('p', { className: 'note disagreement' }, disagreement),
    createNote(notes.slots),
    createHeading('Integrated prompt'),
    createElement('q', { className: 'sentence' }, window.sentence),
    createNote(notes.sentence),
  ].filter(Boolean);
}
