// Client of server/media.py. Plays the original file if the browser supports it, and otherwise streams segments
// that the server transcodes on demand (Media Source Extensions). Both preserve the original timestamps.
const PREFETCH_SEGMENT_COUNT = 2;
const abortControllers = new WeakMap();

/** Return the absolute URL of one resource of the video at `mediaUrl`. */
export const getMediaUrl = (mediaUrl, resource) => new URL(`${mediaUrl}/${resource}`, document.baseURI).href;

/** Abort all requests of the `video` element and unload its source. */
export function detachMedia(video) {
  abortControllers.get(video)?.abort();
  video.removeAttribute('src');
  video.load();
}

/** Load `mediaUrl` into `video`, starting at any `currentTime` set while it loads. `onError` receives a message. */
export async function attachMedia(video, mediaUrl, onError) {
  detachMedia(video);
  const { signal } = abortControllers.set(video, new AbortController()).get(video);
  const reportError = (error) => signal.aborted || onError(error.message);
  try {
    const info = await (await fetchOrThrow(getMediaUrl(mediaUrl, 'info'), signal)).json();
    const startStreaming = () => streamSegments(video, mediaUrl, info, signal).catch(reportError);
    if (!info.type || !video.canPlayType(info.type)) return void startStreaming();
    // A browser may support the codec and still fail on the file, or play only its audio.
    video.addEventListener('error', startStreaming, { signal, once: true });
    video.addEventListener('loadedmetadata', () => video.videoWidth || startStreaming(), { signal, once: true });
    setSource(video, getMediaUrl(mediaUrl, 'video'));
  } catch (error) {
    reportError(error);
  }
}

async function fetchOrThrow(url, signal) {
  const response = await fetch(url, { signal }).catch(() => null);
  if (!response) throw new Error('The app did not answer, so the video cannot be played.');
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function setSource(video, url) {
  const { currentTime, paused } = video;
  video.src = url;
  video.currentTime = currentTime;
  if (!paused) video.play().catch(() => {});
}

const waitForEvent = (target, eventTypes, signal) =>
  new Promise((resolve) => {
    const controller = new AbortController();
    const onEvent = () => resolve(controller.abort());
    for (const type of eventTypes) target.addEventListener(type, onEvent, { signal: controller.signal });
    signal.addEventListener('abort', onEvent, { signal: controller.signal });
  });

async function streamSegments(video, mediaUrl, { duration, hasAudio, segmentSeconds }, signal) {
  const Source = window.MediaSource ?? window.ManagedMediaSource;
  if (!Source) throw new Error('This browser cannot play the format of this video.');
  const source = new Source();
  const url = URL.createObjectURL(source);
  video.disableRemotePlayback = true;
  setSource(video, url);
  await waitForEvent(source, ['sourceopen'], signal);
  URL.revokeObjectURL(url);
  const buffer = source.addSourceBuffer(`video/mp4; codecs="avc1.42E01F${hasAudio ? ', mp4a.40.2' : ''}"`);
  source.duration = duration;
  const lastIndex = Math.max(0, Math.ceil(duration / segmentSeconds - 0.01) - 1);
  // The browser evicts segments under memory pressure, so after a seek only `buffer.buffered` is reliable.
  const appendedIndices = new Set();
  video.addEventListener('seeking', () => appendedIndices.clear(), { signal });
  const isBuffered = (index) => {
    const midpoint = (index * segmentSeconds + Math.min((index + 1) * segmentSeconds, duration)) / 2;
    const ranges = buffer.buffered;
    return Array.from(ranges, (_, i) => ranges.start(i) <= midpoint && midpoint <= ranges.end(i)).includes(true);
  };
  while (!signal.aborted) {
    const currentIndex = Math.min(Math.floor(video.currentTime / segmentSeconds), lastIndex);
    const requiredIndices = Array.from(
      { length: Math.min(PREFETCH_SEGMENT_COUNT, lastIndex - currentIndex) + 1 },
      (_, offset) => currentIndex + offset,
    );
    const missingIndex = requiredIndices.find((index) => !appendedIndices.has(index) && !isBuffered(index));
    if (missingIndex === undefined) {
      if (requiredIndices.includes(lastIndex) && source.readyState === 'open') source.endOfStream();
      await waitForEvent(video, ['timeupdate', 'seeking'], signal);
      continue;
    }
    const start = missingIndex * segmentSeconds;
    const data = await (await fetchOrThrow(getMediaUrl(mediaUrl, `segment?start=${start}`), signal)).arrayBuffer();
    buffer.timestampOffset = start;
    buffer.appendBuffer(data);
    await waitForEvent(buffer, ['updateend'], signal);
    appendedIndices.add(missingIndex);
  }
}
