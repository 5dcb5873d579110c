// Connects the Actions tab's gr.Video to the timeline: seeking, captions and accepted formats.
import { isVisible } from './dom.js';

let pendingSeconds = null;

export const getPlayer = () => document.querySelector('#actions-player video');
export const addPlayerListener = (type, handler) =>
  document.addEventListener(type, (event) => event.target.closest?.('#actions-player') && handler(event), true);

/** Entry point of the timeline component. */
export function mount({ element, watch }) {
  bindSeekOnClick(element);
  acceptAllFormats();
  watch('value', () => {
    updateCaptions(element);
    const region = element.querySelector('.all-actions')?.dataset.region || null;
    document.dispatchEvent(new CustomEvent('actions-timeline-change', { detail: { region } }));
  });
  addPlayerListener('timeupdate', ({ target }) =>
    element.style.setProperty('--playhead', target.currentTime / target.duration),
  );
  addPlayerListener('loadstart', () => element.style.removeProperty('--playhead'));
  addPlayerListener('loadedmetadata', () => updateCaptions(element));
  addPlayerListener('loadedmetadata', playFromPending);
  addPlayerListener('timeupdate', ({ target }) => isVisible(target) || target.pause());
  addPlayerListener('loadstart', () => updateCaptions(element));
}

/** Seek the player when a descendant of `element` with `data-start` (seconds) is clicked. */
export function bindSeekOnClick(element) {
  element.addEventListener('click', ({ target }) => {
    const seekTarget = target.closest('[data-start]');
    if (seekTarget) playFrom(Number(seekTarget.dataset.start));
  });
}

/** Play from `seconds`, now if `isLoaded` and otherwise in the next video that loads. Null withdraws that request. */
export function seekWhenLoaded(seconds, isLoaded) {
  pendingSeconds = seconds;
  if (isLoaded && getPlayer()) playFromPending();
}

function playFromPending() {
  if (pendingSeconds !== null) playFrom(pendingSeconds);
  pendingSeconds = null;
}

function playFrom(seconds) {
  const video = getPlayer();
  if (!video) return;
  video.currentTime = seconds + 0.01;
  video.play().catch(() => {}); // Rejected while the video is being transcoded.
  video.scrollIntoView({ block: 'nearest' });
}

/** Rebuild the caption track from the timeline's segments, so that the two always agree. */
function updateCaptions(timeline) {
  const video = getPlayer();
  if (!video) return;
  const track =
    [...video.textTracks].find(({ label }) => label === 'Actions') ?? video.addTextTrack('captions', 'Actions');
  track.mode = 'showing';
  for (const cue of [...track.cues]) track.removeCue(cue);
  for (const { dataset } of timeline.querySelectorAll('.all-actions [data-label]')) {
    const text = dataset.label.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
    track.addCue(new VTTCue(Number(dataset.start), Number(dataset.end), text));
  }
}

/**
 * gr.Video accepts only video MIME types, and reports an error if the browser cannot play the file.
 * brdemo decodes and transcodes more formats (GIF, MPEG-TS, Matroska), so both checks are disabled.
 */
function acceptAllFormats() {
  const overrideMimeTypes = (files) => {
    const transfer = new DataTransfer();
    for (const file of files) transfer.items.add(new File([file], file.name, { type: 'video/mp4' }));
    return transfer;
  };
  addPlayerListener('click', ({ target }) => {
    if (target.type !== 'file') return;
    target.removeAttribute('accept');
    target.multiple = true;
  });
  addPlayerListener('change', ({ target }) => target.files && (target.files = overrideMimeTypes(target.files).files));
  addPlayerListener('drop', (event) =>
    Object.defineProperty(event, 'dataTransfer', { value: overrideMimeTypes(event.dataTransfer.files) }),
  );
  addPlayerListener('error', (event) => event.stopPropagation());
}
