// The toolbars under the player.
import { createButton, updateChildren, createElement } from '../dom.js';
import { showDialog } from './dialog.js';
import { formatTimestamp } from './player.js';
import { findIndexAt } from './segments.js';

const KEY_NAMES = { ArrowLeft: '←', ArrowRight: '→', ArrowUp: '↑', ArrowDown: '↓' };
const formatShortcut = ({ keys }) => keys[0].replace(/Arrow\w+/, (name) => KEY_NAMES[name]);

export const createCommandButton = (command, caption = command.title) =>
  createButton(caption, command.run, {
    title: `${command.title} (${formatShortcut(command)})`,
    'aria-label': command.title,
  });

/** Return the playback, navigation and zoom controls. */
export function createTransportBar(session, player, { byName }) {
  const timeLabel = createElement('span', { className: 'time-label' });
  const nextLowConfidence = createCommandButton(byName.nextLowConfidence);
  const bar = createElement(
    'fieldset',
    { className: 'links' },
    createCommandButton(byName.previousFrame, '‹ frame'),
    player.playButton,
    createCommandButton(byName.nextFrame, 'frame ›'),
    player.speed,
    timeLabel,
    nextLowConfidence,
    createCommandButton(byName.zoomIn),
    createCommandButton(byName.zoomOut),
    createButton('Keys', () => showShortcuts(byName)),
  );
  const renderTime = () =>
    (timeLabel.textContent = `${formatTimestamp(player.time)} / ${formatTimestamp(session.video?.duration ?? 0)}`);
  player.onTimeUpdate(renderTime);
  session.onChange(() => {
    renderTime();
    bar.disabled = !session.draft;
    nextLowConfidence.disabled = !session.draft?.segments.some((segment) => session.isLowConfidence(segment));
  });
  return bar;
}

/** Return the controls that edit the segment at the playhead. */
export function createSegmentBar(session, player, commands) {
  const { split, merge, boundary, remove, undo, redo } = commands.byName;
  const label = createElement('select', {
    'aria-label': 'Label of this segment',
    onchange: () => commands.relabel(Number(label.value)),
  });
  const confidenceLabel = createElement('span', { className: 'confidence' });
  const segmentControls = [label, createCommandButton(split), createCommandButton(merge), createCommandButton(remove)];
  const [undoButton, redoButton] = [createCommandButton(undo), createCommandButton(redo)];
  const bar = createElement(
    'fieldset',
    { className: 'links' },
    ...segmentControls,
    createCommandButton(boundary),
    undoButton,
    redoButton,
    confidenceLabel,
  );
  let renderedSegment;
  const renderSegment = (force) => {
    const segments = session.draft?.segments ?? [];
    const segment = segments[findIndexAt(segments, player.time)];
    if (segment === renderedSegment && !force) return;
    renderedSegment = segment;
    label.value = segment?.label ?? '';
    for (const control of segmentControls) control.disabled = !segment;
    const isProposed = segment && segment.confidence !== null && !session.draft.done;
    confidenceLabel.textContent = isProposed ? `${Math.min(Math.round(100 * segment.confidence), 99)}% sure` : '';
  };
  player.onTimeUpdate(() => renderSegment(false));
  session.onChange(() => {
    const options = session.labels.map(({ id, name }) => createElement('option', { value: id }, name));
    updateChildren(label, [createElement('option', { value: '', hidden: true }, 'no action here'), ...options]);
    bar.disabled = !session.draft;
    undoButton.disabled = !session.draft?.undoStack.length;
    redoButton.disabled = !session.draft?.redoStack.length;
    renderSegment(true);
  });
  return bar;
}

function showShortcuts(byName) {
  const keys = [
    ['A label’s key', 'Start that action here'],
    ['Shift and its key', 'Give this segment that label'],
    ['0', 'End the action here'],
    ...Object.values(byName).map((command) => [formatShortcut(command), command.title]),
    ['Escape', 'From a box back to the player'],
  ];
  const rows = keys.map(([key, title]) => createElement('div', {}, createElement('kbd', {}, key), ' ', title));
  showDialog([createElement('div', { className: 'keys' }, ...rows)], {}, 'Close');
}
