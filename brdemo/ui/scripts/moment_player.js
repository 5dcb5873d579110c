// The player of one search hit: the full video, with a timeline marker and a checkbox row for each moment.
import { createButton, isVisible, createElement } from './dom.js';
import { attachMedia, detachMedia } from './media.js';

// Timestamps are rounded, and the frame before a cut belongs to the previous shot.
const SEEK_OFFSET_SECONDS = 0.002;

/** `checkedMoments` is a Set owned by the caller, which updates it in `onCheck(moments, isChecked)`. */
export class MomentPlayer {
  constructor({ checkedMoments, onCheck, onHitChange, onTimeChange, buttons }) {
    Object.assign(this, { checkedMoments, onCheck, onHitChange, onTimeChange, hit: null, moment: null });
    this.video = createElement('video', { controls: true, playsInline: true, ontimeupdate: () => this.onTimeUpdate() });
    // The native download control would save the full video under a meaningless name.
    this.video.setAttribute('controlslist', 'nodownload');
    this.errorMessage = createElement('p', { className: 'problem', role: 'alert', hidden: true });
    this.playhead = createElement('i', { className: 'playhead' });
    this.timeline = createElement('div', { className: 'timeline', onclick: (event) => this.seekToPointer(event) });
    this.details = createElement('div', { id: 'search-about' });
    this.rows = createElement('div', { className: 'moments' });
    this.previousButton = createButton('Previous moment', () => this.stepMoment(-1));
    this.nextButton = createButton('Next moment', () => this.stepMoment(1));
    const controls = createElement('div', { className: 'links' }, this.previousButton, this.nextButton, ...buttons);
    const children = [this.video, this.timeline, this.errorMessage, this.details, controls, this.rows];
    this.element = createElement('div', { id: 'search-player', hidden: true }, ...children);
  }

  /** Load `hit` and play its initial moment, or hide the player if `hit` is null. */
  showHit(hit) {
    const needsReload = hit?.media !== this.hit?.media || !this.errorMessage.hidden;
    this.hit = hit;
    this.element.hidden = !hit;
    this.errorMessage.hidden = true;
    this.onHitChange(hit);
    if (!hit) return detachMedia(this.video);
    if (needsReload)
      attachMedia(this.video, hit.media, (text) =>
        Object.assign(this.errorMessage, { textContent: text, hidden: false }),
      );
    this.timeline.replaceChildren(...hit.moments.map((moment) => this.createMarker(moment)), this.playhead);
    this.rows.replaceChildren(...hit.moments.map((moment) => this.createRow(moment)));
    this.playMoment(hit.moments[hit.first]);
  }

  playMoment(moment) {
    this.selectMoment(moment);
    this.video.currentTime = moment.start + SEEK_OFFSET_SECONDS;
    this.onTimeChange(moment.start + SEEK_OFFSET_SECONDS);
    if (isVisible(this.video)) this.video.play().catch(() => {});
  }

  /** Make `moment` the target of "This moment" and of the buttons, without seeking. */
  selectMoment(moment) {
    const { hit } = this;
    const momentIndex = hit.moments.indexOf((this.moment = moment));
    const positionText = hit.moments.length > 1 ? ` (moment ${momentIndex + 1} of ${hit.moments.length})` : '';
    this.details.replaceChildren(
      createElement('p', {}, createElement('b', {}, hit.video), `, ${moment.times}${positionText}`),
      ...(moment.evidence ? [createElement('p', { className: `evidence ${moment.source}` }, moment.evidence)] : []),
      ...hit.about.map((line) => createElement('p', { className: 'hint' }, line)),
    );
    this.previousButton.disabled = momentIndex === 0;
    this.nextButton.disabled = momentIndex === hit.moments.length - 1;
    for (const list of [this.timeline, this.rows]) {
      [...list.children].forEach((child, index) => child.setAttribute('aria-current', index === momentIndex));
    }
  }

  stepMoment(offset) {
    this.playMoment(this.hit.moments[this.hit.moments.indexOf(this.moment) + offset]);
  }

  onTimeUpdate() {
    if (!isVisible(this.video)) this.video.pause();
    if (!this.hit) return;
    const { currentTime, readyState } = this.video;
    this.playhead.style.left = this.toPercent(currentTime);
    // While a source loads, currentTime is not yet the requested position. Between moments, the selection stays.
    if (readyState === HTMLMediaElement.HAVE_NOTHING) return;
    this.onTimeChange(currentTime);
    const containsPlayhead = ({ start, end }) => start <= currentTime && currentTime < end;
    const moment = containsPlayhead(this.moment) ? this.moment : this.hit.moments.find(containsPlayhead);
    if (moment && moment !== this.moment) this.selectMoment(moment);
  }

  seekToPointer({ target, clientX }) {
    const { left, width } = this.timeline.getBoundingClientRect();
    if (target === this.timeline) this.video.currentTime = ((clientX - left) / width) * this.hit.duration;
  }

  toPercent(seconds) {
    return `${(100 * seconds) / this.hit.duration}%`;
  }

  createMarker(moment) {
    const style = `left:${this.toPercent(moment.start)};width:${this.toPercent(moment.end - moment.start)}`;
    return createElement('button', {
      type: 'button',
      tabIndex: -1,
      className: moment.source,
      title: `${moment.times} ${moment.evidence}`,
      style,
      onclick: () => this.playMoment(moment),
    });
  }

  createRow(moment) {
    const checkbox = createElement('input', { type: 'checkbox', 'aria-label': `Tick ${moment.times}` });
    checkbox.checked = this.checkedMoments.has(moment);
    checkbox.onchange = () => this.onCheck([moment], checkbox.checked);
    return createElement(
      'span',
      { className: 'moment' },
      checkbox,
      createButton(moment.text ? `${moment.times}, heard` : moment.times, () => this.playMoment(moment)),
    );
  }

  updateCheckboxes() {
    this.rows
      .querySelectorAll('input')
      .forEach((checkbox, index) => (checkbox.checked = this.checkedMoments.has(this.hit?.moments[index])));
  }
}
