// The editor's commands and their keyboard shortcuts. Most also have a toolbar button.
import { isVisible } from '../dom.js';
import * as edits from './segments.js';

/** Return `start(labelId)`, `relabel(labelId)` and `byName`, whose values are `{ title, keys, run }`. */
export function createCommands(session, player, timeline) {
  const createEdit = (transform) => () => {
    const { draft, video } = session;
    draft.update({ segments: transform(draft.segments, player.time, video.duration) });
  };
  const seekTo = (time) => time !== undefined && player.seek(time);
  const getStartTimes = () => session.draft.segments.map(({ start }) => start);
  const seekNextLowConfidence = () => {
    const candidates = session.draft.segments.filter((segment) => session.isLowConfidence(segment));
    seekTo((candidates.find(({ start }) => start > player.time) ?? candidates[0])?.start);
  };
  const createVideoSwitch = (offset) => () => {
    const { videos } = session.project;
    session.openVideo(videos.at((videos.indexOf(session.video) + offset) % videos.length).id);
  };
  const createCommand = (title, keys, run) => ({ title, keys, run });
  return {
    start: (label) => createEdit((segments, time, duration) => edits.startAction(segments, label, time, duration))(),
    relabel: (label) => createEdit((segments, time) => edits.relabelSegment(segments, label, time))(),
    byName: {
      play: createCommand('Play or pause', ['Space'], () => player.togglePlayback()),
      previousFrame: createCommand('Previous frame', ['ArrowLeft'], () => player.stepFrames(-1)),
      nextFrame: createCommand('Next frame', ['ArrowRight'], () => player.stepFrames(1)),
      skipBackward: createCommand('A second back', ['Shift+ArrowLeft'], () => player.seek(player.time - 1)),
      skipForward: createCommand('A second on', ['Shift+ArrowRight'], () => player.seek(player.time + 1)),
      seekToStart: createCommand('To the start', ['Home'], () => player.seek(0)),
      previousSegment: createCommand('Previous segment', ['ArrowUp'], () =>
        seekTo(getStartTimes().findLast((start) => start < player.time)),
      ),
      nextSegment: createCommand('Next segment', ['ArrowDown'], () =>
        seekTo(getStartTimes().find((start) => start > player.time)),
      ),
      nextLowConfidence: createCommand('Next doubtful', ['N'], seekNextLowConfidence),
      slower: createCommand('Slower', ['-'], () => player.changeSpeed(-1)),
      faster: createCommand('Faster', ['+', '='], () => player.changeSpeed(1)),
      zoomIn: createCommand('Zoom in', ['Z'], () => timeline.zoomBy(2)),
      zoomOut: createCommand('Zoom out', ['X'], () => timeline.zoomBy(0.5)),
      split: createCommand('Split', ['S'], createEdit(edits.splitSegment)),
      merge: createCommand('Merge with next', ['M'], createEdit(edits.mergeSegment)),
      boundary: createCommand('Move boundary here', ['B'], createEdit(edits.moveNearestBoundary)),
      remove: createCommand('Delete', ['Delete', 'Backspace'], createEdit(edits.removeSegment)),
      undo: createCommand('Undo', ['Ctrl+Z'], () => session.draft.undo()),
      redo: createCommand('Redo', ['Ctrl+Shift+Z', 'Ctrl+Y'], () => session.draft.redo()),
      done: createCommand('Mark as done', ['D'], () => session.draft.update({ done: !session.draft.done })),
      previousVideo: createCommand('Previous video', ['PageUp'], createVideoSwitch(-1)),
      nextVideo: createCommand('Next video', ['PageDown'], createVideoSwitch(1)),
    },
  };
}

/** Dispatch key presses to `commands` while `root` is visible and no input or dialog has the focus. */
export function bindKeyboardShortcuts(root, session, player, commands) {
  document.addEventListener('keydown', (event) => {
    if (!isVisible(root) || !session.draft || event.altKey || root.querySelector('dialog')) return;
    if (event.key === 'Escape') return player.element.focus();
    if (event.target.closest('input, textarea, select') || (event.key === ' ' && event.target.closest('button, a')))
      return;
    if (event.target.closest('[role=tab]') && event.key.length > 1) return;
    const run = findLabelCommand(event, session, commands) ?? findNamedCommand(event, commands);
    if (!run) return;
    event.preventDefault();
    // Ignore auto-repeat except for navigation, because it would create many tiny segments.
    if (!event.repeat || event.key.startsWith('Arrow')) run();
  });
}

function findLabelCommand(event, session, commands) {
  if (event.ctrlKey || event.metaKey) return undefined;
  // Digits are matched by physical key, because Shift and some layouts change their character.
  const key = event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1] ?? event.key.toLowerCase();
  if (key === '0') return () => commands.start(null);
  const label = session.labels.find((label) => label.key === key);
  return label && (() => (event.shiftKey ? commands.relabel(label.id) : commands.start(label.id)));
}

function findNamedCommand(event, commands) {
  const key = event.key === ' ' ? 'Space' : event.key;
  const control = event.ctrlKey || event.metaKey ? 'Ctrl+' : '';
  const shift = event.shiftKey && key !== '+' ? 'Shift+' : '';
  const shortcut = `${control}${shift}${key}`.toLowerCase();
  return Object.values(commands.byName).find(({ keys }) => keys.some((name) => name.toLowerCase() === shortcut))?.run;
}
