// The editable timeline.
import { createElement } from '../dom.js';
import { formatTimestamp } from './player.js';
import { getBoundaries, findIndexAt, clampBoundary, moveBoundary } from './segments.js';

const TICK_SECONDS = [0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200];
const MAX_VISIBLE_TICKS = 8;
const MIN_VISIBLE_SECONDS = 2;
const MAX_ZOOM = 1024;
// Pointer movement up to this distance counts as a click.
const DRAG_THRESHOLD_PIXELS = 2;

/** A click or drag on the track seeks. Dragging a handle moves a segment boundary. */
export class Timeline {
  #zoom = 1;
  #renderedState = {};
  #currentBlock = null;
  #isDragging = false;

  constructor(session, player) {
    Object.assign(this, { session, player });
    this.ruler = createElement('div', { className: 'ruler' });
    this.blocks = createElement('div', { className: 'blocks' });
    this.handles = createElement('div');
    this.playhead = createElement('div', { className: 'playhead' });
    this.track = createElement('div', { className: 'track' }, this.ruler, this.blocks, this.handles, this.playhead);
    this.element = createElement(
      'div',
      { className: 'scroller', tabIndex: -1, onscroll: () => this.#renderRuler() },
      this.track,
    );
    this.track.onpointerdown = (event) => this.#onPointerDown(event);
    session.onChange(() => this.#render());
    player.onTimeUpdate(() => this.#onTimeUpdate());
  }

  get #duration() {
    return this.session.video?.duration ?? 1;
  }

  zoomBy(factor) {
    this.#zoom = Math.max(1, Math.min(this.#zoom * factor, this.#duration / MIN_VISIBLE_SECONDS, MAX_ZOOM));
    this.track.style.width = `${100 * this.#zoom}%`;
    this.element.scrollLeft = this.#toPixels(this.player.time) - this.element.clientWidth / 2;
    this.#renderRuler();
  }

  #toPercent = (seconds) => `${(100 * seconds) / this.#duration}%`;
  #toPixels = (seconds) => (this.track.clientWidth * seconds) / this.#duration;

  #render() {
    const { draft, labels, videoId } = this.session;
    const state = { videoId, content: draft?.content, labels: JSON.stringify(labels) };
    if (Object.keys(state).every((key) => state[key] === this.#renderedState[key])) return;
    if (videoId !== this.#renderedState.videoId) this.zoomBy(0);
    this.#renderedState = state;
    this.#renderSegments(draft?.segments ?? []);
  }

  #renderSegments(segments) {
    const labels = new Map(this.session.labels.map((label) => [label.id, label]));
    const createBlock = (segment) => {
      const { name, color } = labels.get(segment.label);
      const style = `left:${this.#toPercent(segment.start)};width:${this.#toPercent(segment.end - segment.start)};background-color:${color}`;
      const element = createElement('div', { className: 'segment', style, title: name }, name);
      element.classList.toggle('proposed', segment.confidence !== null && !this.session.draft.done);
      element.classList.toggle('low-confidence', this.session.isLowConfidence(segment));
      return element;
    };
    const createHandle = (time) =>
      createElement('div', { className: 'handle', style: `left:${this.#toPercent(time)}`, 'data-time': time });
    this.blocks.replaceChildren(...segments.map(createBlock));
    this.handles.replaceChildren(...getBoundaries(segments).map(createHandle));
    this.#updatePlayhead(segments);
  }

  /** Render only the visible ticks, because hours of video at maximum zoom would need thousands. */
  #renderRuler() {
    const visibleSeconds = this.#duration / this.#zoom;
    const tickInterval =
      TICK_SECONDS.find((seconds) => visibleSeconds / seconds <= MAX_VISIBLE_TICKS) ?? visibleSeconds;
    const from = (this.#duration * this.element.scrollLeft) / Math.max(this.track.clientWidth, 1);
    const ticks = [];
    for (
      let time = Math.floor(from / tickInterval) * tickInterval;
      this.session.video && time < from + visibleSeconds;
      time += tickInterval
    ) {
      ticks.push(
        createElement('span', { style: `left:${this.#toPercent(time)}` }, formatTimestamp(time).replace(/\.?0?0$/, '')),
      );
    }
    this.ruler.replaceChildren(...ticks);
  }

  #updatePlayhead(segments) {
    this.playhead.style.left = this.#toPercent(this.player.time);
    this.#currentBlock?.classList.remove('current');
    this.#currentBlock = this.blocks.children[findIndexAt(segments, this.player.time)];
    this.#currentBlock?.classList.add('current');
  }

  #onTimeUpdate() {
    this.#updatePlayhead(this.session.draft?.segments ?? []);
    const playheadOffset = this.#toPixels(this.player.time) - this.element.scrollLeft;
    const width = this.element.clientWidth;
    if (!this.#isDragging && (playheadOffset < 0 || playheadOffset > width))
      this.element.scrollLeft += playheadOffset - width / 4;
  }

  #onPointerDown(downEvent) {
    const { draft } = this.session;
    if (!draft || downEvent.button) return;
    downEvent.preventDefault();
    this.player.element.focus({ preventScroll: true });
    const getPointerTime = ({ clientX }) => {
      const { left, width } = this.track.getBoundingClientRect();
      return (this.#duration * (clientX - left)) / width;
    };
    const from = downEvent.target.matches('.handle') ? Number(downEvent.target.dataset.time) : null;
    let to = from;
    if (from !== null) this.player.video.pause();
    this.player.seek(from ?? getPointerTime(downEvent));
    this.#isDragging = true;
    this.track.setPointerCapture(downEvent.pointerId);
    this.track.onpointermove = (moveEvent) => {
      if (from === null) return this.player.seek(getPointerTime(moveEvent));
      if (to === from && Math.abs(moveEvent.clientX - downEvent.clientX) <= DRAG_THRESHOLD_PIXELS) return;
      to = clampBoundary(draft.segments, from, getPointerTime(moveEvent), this.#duration);
      this.#renderSegments(moveBoundary(draft.segments, from, to, this.#duration));
      this.player.seek(to);
    };
    this.track.onpointerup = this.track.onpointercancel = () => {
      this.track.onpointermove = this.track.onpointerup = this.track.onpointercancel = null;
      this.#isDragging = false;
      if (to !== from) draft.update({ segments: moveBoundary(draft.segments, from, to, this.#duration) });
    };
  }
}
