// The Actions tab's panel of Bridge-Prompt's intermediate outputs, for the window at the playhead.
// The component's value is JSON: { id } for a new result, and `views.serialize_explanation` once it is explained.
import { addPlayerListener, bindSeekOnClick, getPlayer } from './actions_player.js';
import { createElement, formatCount } from './dom.js';
import { createBars, createNote, createTimeline, formatRange, renderWindow } from './explanation_views.js';
import { readStorage, writeStorage } from './storage.js';

const CLOSED_KEY = 'brdemo-explanation-closed';
const MAX_COUNT_BARS = 9;

/** Return the window whose centre is nearest to `seconds`. It has the largest weight in the result there. */
function findWindow(windows, seconds) {
  const getDistance = ({ start, end }) => Math.abs((start + end) / 2 - seconds);
  return windows.reduce((best, window) => (getDistance(window) < getDistance(best) ? window : best), windows[0]);
}

/** Return the most probable consecutive counts as bars, with the interval emphasised. */
function createCountBars({ counts, probabilities, low, high }) {
  const modeIndex = probabilities.indexOf(Math.max(...probabilities));
  const start = Math.max(0, Math.min(modeIndex - Math.floor(MAX_COUNT_BARS / 2), counts.length - MAX_COUNT_BARS));
  const bars = counts.map((count, index) => ({
    name: String(count),
    title: formatCount(count, 'action'),
    probability: probabilities[index],
    isEmphasised: low <= count && count <= high,
  }));
  return createBars(bars.slice(start, start + MAX_COUNT_BARS));
}

function createVideoSection(data, fusionSwitch) {
  const { count_distribution: distribution, actions_without_fusion: baseline, notes } = data.explanation;
  return createElement(
    'section',
    {},
    createElement('h4', {}, 'The whole video'),
    createElement(
      'div',
      { className: 'part' },
      createCountBars(distribution),
      createElement('div', {}, createElement('b', {}, 'Number of actions'), createNote(notes.interval)),
    ),
    data.explanation.windows.length ? fusionSwitch : null,
    createElement(
      'div',
      { className: 'without-fusion' },
      createElement('small', {}, `With the fusion: ${formatCount(data.actions.length, 'action')}`),
      createTimeline(data.actions, data),
      createElement('small', {}, `Without it: ${formatCount(baseline.length, 'action')}`),
      createTimeline(baseline, data),
      createNote(notes.baseline),
    ),
    ...[notes.fusion, notes.procedure, notes.prompts].map(createNote),
    data.url ? createElement('a', { href: data.url, download: '' }, 'Save the explanation as JSON') : null,
  );
}

/** Entry point of the component. While the panel is open, it triggers `explain` once for each result. */
export function mount({ element, props, trigger, watch }) {
  const windowSection = createElement('section');
  const body = createElement('div');
  const panel = createElement(
    'details',
    { className: 'explanation', open: !readStorage('localStorage', CLOSED_KEY) },
    createElement('summary', {}, 'Inside Bridge-Prompt'),
    body,
  );
  const fusionSwitch = createElement(
    'label',
    { className: 'fusion-switch' },
    createElement('input', { type: 'checkbox', role: 'switch' }),
    'Show the timeline without the fusion',
  );
  let data = null;
  let requestedId = null;
  let renderedKey = null;

  function followPlayhead() {
    if (!panel.open || !data?.explanation?.windows.length) return;
    const seconds = getPlayer()?.currentTime ?? 0;
    const window = findWindow(data.explanation.windows, seconds);
    const contains = ({ start, end }) => start <= seconds && seconds < end;
    const [slot, action] = [window.slots.find(contains), data.actions.find(contains)];
    const key = `${window.start}/${slot?.ordinal}/${action?.start}`;
    if (key !== renderedKey) windowSection.replaceChildren(...renderWindow(window, slot, action, data));
    renderedKey = key;
    windowSection.style.setProperty('--playhead', (seconds - window.start) / (window.end - window.start));
  }

  function requestExplanation() {
    if (!data || data.explanation || !panel.open || requestedId === data.id) return;
    requestedId = data.id;
    trigger('explain');
  }

  function update() {
    data = props.value ? JSON.parse(props.value) : null;
    panel.hidden = !data;
    renderedKey = null;
    windowSection.replaceChildren();
    body.replaceChildren(...(data?.explanation ? [windowSection, createVideoSection(data, fusionSwitch)] : []));
    const rangeElement = document.querySelector('#actions-output .count-range');
    if (rangeElement) rangeElement.textContent = data?.explanation ? formatRange(data.explanation) : '';
    requestExplanation();
    followPlayhead();
  }

  panel.ontoggle = () => {
    writeStorage('localStorage', CLOSED_KEY, panel.open ? null : true);
    if (!panel.open) requestedId = null; // Reopening retries after an error or a cancellation.
    requestExplanation();
    followPlayhead();
  };
  element.append(panel);
  bindSeekOnClick(element);
  for (const type of ['timeupdate', 'seeking']) addPlayerListener(type, followPlayhead);
  watch('value', update);
  update();
}
