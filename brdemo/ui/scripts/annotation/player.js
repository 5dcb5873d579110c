// The editor's video player.
import { createButton, isVisible, createElement } from '../dom.js';
import { attachMedia, detachMedia } from '../media.js';
import { roundToMilliseconds } from './segments.js';

const SPEEDS = [0.25, 0.5, 1, 1.5, 2, 4, 8];
const PLACEHOLDER_TEXT =
  'Add videos of the procedure, and its steps as labels. Then play a video, and press each step’s key where that step starts.';

/** Format `seconds` as m:ss.cc, or as h:mm:ss.cc from one hour. */
export function formatTimestamp(seconds) {
  const hundredths = Math.round(seconds * 100);
  const minutes = Math.floor(hundredths / 6000);
  const secondsText = ((hundredths % 6000) / 100).toFixed(2).padStart(5, '0');
  return minutes < 60
    ? `${minutes}:${secondsText}`
    : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, '0')}:${secondsText}`;
}

/** Plays the session's open video, and notifies `onTimeUpdate` listeners on every animation frame. */
export class Player {
  #loadedKey = null;
  #frameRate = 25;
  #listeners = [];

  constructor(session) {
    this.session = session;
    this.video = createElement('video', { playsInline: true, preload: 'auto', onclick: () => this.togglePlayback() });
    this.placeholder = createElement('p', { className: 'placeholder' });
    this.element = createElement(
      'div',
      { className: 'player', tabIndex: 0, role: 'group', 'aria-label': 'Player' },
      this.video,
      this.placeholder,
    );
    this.playButton = createButton('Play', () => this.togglePlayback(), {
      title: 'Space',
      className: 'small-button play',
    });
    this.speed = createElement('select', {
      'aria-label': 'Speed',
      title: '- and +',
      onchange: () => this.#applySpeed(),
    });
    this.speed.append(
      ...SPEEDS.map((speed) => createElement('option', { value: speed, selected: speed === 1 }, `${speed}×`)),
    );
    for (const type of ['play', 'pause', 'timeupdate', 'emptied'])
      this.video.addEventListener(type, () => this.#notifyListeners());
    this.video.onplay = () => this.#notifyEveryFrame();
    session.onChange(() => this.#render());
  }

  /** The position in seconds, clamped below the duration so that the last segment stays editable at the end. */
  get time() {
    return roundToMilliseconds(
      Math.max(0, Math.min(this.video.currentTime, (this.session.video?.duration ?? 0) - 0.001)),
    );
  }

  onTimeUpdate(listener) {
    this.#listeners.push(listener);
  }

  seek(time) {
    this.video.currentTime = Math.max(0, Math.min(time, this.session.video.duration));
    this.#notifyListeners();
  }

  togglePlayback() {
    if (this.video.paused)
      this.video.play().catch(() => {}); // Rejected while no source is loaded.
    else this.video.pause();
  }

  stepFrames(frameCount) {
    this.video.pause();
    // Seek 1 ms into the frame, because a rounded timestamp may fall into the previous one.
    this.seek((Math.floor(this.time * this.#frameRate + 0.01) + frameCount) / this.#frameRate + 0.001);
  }

  changeSpeed(steps) {
    this.speed.selectedIndex = Math.max(0, Math.min(this.speed.selectedIndex + steps, SPEEDS.length - 1));
    this.#applySpeed();
  }

  reloadIfFailed() {
    if (this.video.readyState > 1 && !this.video.error) return;
    this.#loadedKey = null;
    this.#render();
  }

  #applySpeed() {
    this.video.playbackRate = this.video.defaultPlaybackRate = Number(this.speed.value);
  }

  #notifyListeners() {
    if (!isVisible(this.element)) this.video.pause();
    this.playButton.textContent = this.video.paused ? 'Play' : 'Pause';
    for (const listener of this.#listeners) listener();
  }

  #notifyEveryFrame() {
    this.#notifyListeners();
    if (!this.video.paused) requestAnimationFrame(() => this.#notifyEveryFrame());
  }

  #render() {
    const { project, video } = this.session;
    const videoKey = video ? `${project.id}/${video.recording_id}` : null; // Its regions share the position.
    this.placeholder.textContent = video ? '' : PLACEHOLDER_TEXT;
    if (videoKey === this.#loadedKey) return;
    this.#loadedKey = videoKey;
    detachMedia(this.video);
    this.video.currentTime = 0;
    if (video)
      this.#loadVideo(project, video, videoKey).catch((error) => this.session.setMessage(error.message, 'error'));
  }

  async #loadVideo(project, video, videoKey) {
    const { url, frameRate } = await this.session.call('get_playback', { project_id: project.id, video_id: video.id });
    if (videoKey !== this.#loadedKey) return;
    this.#frameRate = frameRate;
    // attachMedia resets the position, which the user may already have changed.
    const { currentTime } = this.video;
    attachMedia(this.video, url, (message) =>
      this.session.setMessage(`${video.name}: ${message} Click its name to try again.`, 'error'),
    );
    this.video.currentTime = currentTime;
  }
}
