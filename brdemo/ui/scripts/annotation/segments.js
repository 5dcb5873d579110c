// Pure edit operations on a sorted list of non-overlapping `{ label, start, end, confidence }` segments.
// Times are in seconds. Each operation returns a new list, or the same list if it does not apply.
export const MIN_SEGMENT_SECONDS = 0.02;

export const roundToMilliseconds = (seconds) => Math.round(seconds * 1000) / 1000;
export const findIndexAt = (segments, time) => segments.findIndex(({ start, end }) => start <= time && time < end);
export const getBoundaries = (segments) => [...new Set(segments.flatMap(({ start, end }) => [start, end]))];

const createUserSegment = (label, start, end) => ({ label, start, end, confidence: null });

/** Assign `label` (null for background) from `time` to the end of the enclosing segment or gap. */
export function startAction(segments, label, time, duration) {
  const index = findIndexAt(segments, time);
  const current = segments[index];
  if (current && time - current.start < MIN_SEGMENT_SECONDS) {
    return label === null ? removeSegment(segments, time) : relabelSegment(segments, label, time);
  }
  const before = segments.filter(({ end }) => end <= time);
  const after = segments.filter(({ start }) => start > time);
  let end = current?.end ?? after[0]?.start ?? duration;
  if (end - time < MIN_SEGMENT_SECONDS || (!current && label === null)) return segments;
  if (current) before.push({ ...current, end: time });
  if (label === null) return [...before, ...after];
  // If the adjacent segment has the same label, extend it backwards.
  if (after[0]?.start === end && after[0].label === label) end = after.shift().end;
  return [...before, createUserSegment(label, time, end), ...after];
}

/** Assign `label` to the segment at `time`. */
export function relabelSegment(segments, label, time) {
  const index = findIndexAt(segments, time);
  return index < 0
    ? segments
    : segments.with(index, createUserSegment(label, segments[index].start, segments[index].end));
}

/** Delete the segment at `time`. */
export function removeSegment(segments, time) {
  const index = findIndexAt(segments, time);
  return index < 0 ? segments : segments.toSpliced(index, 1);
}

/** Split the segment at `time` in two. */
export function splitSegment(segments, time) {
  const index = findIndexAt(segments, time);
  const current = segments[index];
  if (!current || Math.min(time - current.start, current.end - time) < MIN_SEGMENT_SECONDS) return segments;
  return segments.toSpliced(index, 1, { ...current, end: time }, { ...current, start: time });
}

/** Extend the segment at `time` over the next segment and any gap between them. */
export function mergeSegment(segments, time) {
  const index = findIndexAt(segments, time);
  if (index < 0 || index === segments.length - 1) return segments;
  return segments.toSpliced(
    index,
    2,
    createUserSegment(segments[index].label, segments[index].start, segments[index + 1].end),
  );
}

/** Clamp `target`, the new time of the boundary at `from`, between the neighbouring boundaries. */
export function clampBoundary(segments, from, target, duration) {
  const leftSegment = segments.find(({ end }) => end === from);
  const rightSegment = segments.find(({ start }) => start === from);
  const minTime = leftSegment
    ? leftSegment.start + MIN_SEGMENT_SECONDS
    : (segments.findLast(({ end }) => end < from)?.end ?? 0);
  const maxTime = rightSegment
    ? rightSegment.end - MIN_SEGMENT_SECONDS
    : (segments.find(({ start }) => start > from)?.start ?? duration);
  return roundToMilliseconds(Math.min(Math.max(target, Math.min(minTime, from)), Math.max(maxTime, from)));
}

/** Move the boundary at `from` towards `target`, in both segments if two share it. */
export function moveBoundary(segments, from, target, duration) {
  const to = clampBoundary(segments, from, target, duration);
  if (to === from) return segments;
  const mapTime = (time) => (time === from ? to : time);
  return segments.map((segment) => ({ ...segment, start: mapTime(segment.start), end: mapTime(segment.end) }));
}

/** Move the boundary nearest to `time` there. */
export function moveNearestBoundary(segments, time, duration) {
  const [nearest] = getBoundaries(segments).sort((a, b) => Math.abs(a - time) - Math.abs(b - time));
  return nearest === undefined ? segments : moveBoundary(segments, nearest, time, duration);
}

/** Add the segments of `proposal`, clipped to the gaps between `segments`. */
export function fillGaps(segments, proposal) {
  const gaps = [...segments, { start: Infinity }].map(({ start }, index) => [segments[index - 1]?.end ?? 0, start]);
  const clippedSegments = gaps.flatMap(([from, to]) =>
    proposal
      .map((proposed) => ({ ...proposed, start: Math.max(proposed.start, from), end: Math.min(proposed.end, to) }))
      .filter(({ start, end }) => end - start >= MIN_SEGMENT_SECONDS),
  );
  return clippedSegments.length ? [...segments, ...clippedSegments].sort((a, b) => a.start - b.start) : segments;
}
