// The panel that shows RIVRL's intermediate outputs for the span of the open hit that contains the playhead.
import { createElement } from './dom.js';

const TERM_TITLES = {
  frames: 'The frames, pooled by their similarity to the query. Not in the paper.',
  cosine: "The same, with the backbone's own text embedding. Not in the paper.",
  prior: 'How much the query resembles any frame. The same for every video. Not in the paper.',
  hubness: 'A penalty for resembling many unrelated captions. Not in the paper.',
};

/** `loadExplanation(hit)` is called once for each hit, and only while the panel is open. */
export class SearchExplanation {
  constructor({ loadExplanation, onSeek }) {
    Object.assign(this, { loadExplanation, onSeek, hit: null, explanation: null, span: null, time: 0 });
    this.requests = new WeakMap();
    this.body = createElement('div');
    const summary = createElement('summary', {}, 'Inside RIVRL: why this video');
    const properties = { id: 'search-explanation', open: true, hidden: true, ontoggle: () => this.showHit(this.hit) };
    this.element = createElement('details', properties, summary, this.body);
  }

  /** Explain `hit`, or hide the panel if it is null. */
  async showHit(hit) {
    Object.assign(this, { hit, explanation: null, span: null });
    this.element.hidden = !hit;
    if (!hit || !this.element.open) return;
    this.body.replaceChildren(createHint('Computing…'));
    if (!this.requests.has(hit)) this.requests.set(hit, this.loadExplanation(hit));
    try {
      const explanation = await this.requests.get(hit);
      if (hit !== this.hit) return;
      this.explanation = explanation;
      this.body.replaceChildren(...explanation.notes.map(createHint));
      this.span = null;
      this.setTime(this.time);
    } catch (error) {
      this.requests.delete(hit);
      if (hit === this.hit) this.body.replaceChildren(createElement('p', { className: 'problem' }, error.message));
    }
  }

  /** Show the best span that contains `time`, or else keep the current one, and mark the frame at `time`. */
  setTime(time) {
    this.time = time;
    const spans = this.explanation?.spans;
    if (!spans?.length) return;
    const containing = spans.filter(({ start, end }) => start <= time && time <= end);
    const span = this.selectSpan(containing) ?? this.span ?? spans[0];
    if (span !== this.span) this.renderSpan(span);
    const frameIndex = containing.length ? span.frame_times.findLastIndex((start) => start <= time) : -1;
    this.body.classList.toggle('outside', !containing.length);
    this.outsideNote.hidden = containing.length > 0;
    for (const row of this.body.querySelectorAll('.weights-row')) {
      const bars = [...row.querySelectorAll('i')];
      bars.forEach((bar, index) => bar.setAttribute('aria-current', index === frameIndex));
      row.querySelector('output').textContent = bars[frameIndex]?.title ?? '';
    }
  }

  /** Spans are sorted by ranking score within each step. Prefer those of the step that is playing. */
  selectSpan(spans) {
    const step = this.hit.steps.find(({ start, end }) => start !== null && start <= this.time && this.time < end);
    return spans.find(({ query }) => query === step?.query) ?? spans[0];
  }

  renderSpan(span) {
    this.span = span;
    const isBest = span === this.explanation.spans.find(({ query }) => query === span.query);
    const role = isBest ? "the video's best span" : "a span that scores below the video's best";
    this.outsideNote = createElement('b', {}, ' The playhead is outside it.');
    const sections = [this.createAttention(span), createConcepts(span), createTerms(span)];
    this.body.replaceChildren(
      createElement('p', {}, `“${span.query}” against ${span.times}, ${role}.`, this.outsideNote),
      createElement('div', { className: 'sections' }, ...sections),
      ...this.explanation.notes.map(createHint),
    );
  }

  createAttention(span) {
    const rows = span.attention.map(({ granularity, weights }) => [`Segments of ${granularity} s`, weights]);
    rows.push(["The query's frame weights (not in the paper)", span.frame_weights]);
    const maxWeight = Math.max(...rows.flatMap(([, weights]) => weights));
    return createSection(
      'Previewing-aware attention over time',
      ...rows.map(([title, weights]) => this.createWeightsRow(span, title, weights, maxWeight)),
      createHint('The dashed line is mean pooling: equal weights.'),
    );
  }

  createWeightsRow(span, title, weights, maxWeight) {
    const bars = weights.map((weight, index) => {
      const seconds = (span.frame_times[index + 1] ?? span.end) - span.frame_times[index];
      const style = `flex-grow:${100 * seconds};height:${(100 * weight) / maxWeight}%`;
      return createElement('i', { style, title: `${(100 * weight).toFixed(1)}%` });
    });
    const onclick = ({ currentTarget, clientX }) => {
      const { left, width } = currentTarget.getBoundingClientRect();
      this.onSeek(span.start + ((clientX - left) / width) * (span.end - span.start));
    };
    const style = `--uniform:${100 / weights.filter(Boolean).length / maxWeight}%`;
    return createElement(
      'div',
      { className: 'weights-row' },
      createElement('div', { className: 'weights-title' }, title, createElement('output', { 'aria-live': 'off' })),
      createElement('div', { className: 'weights', style, onclick }, ...bars),
    );
  }
}

const createHint = (text) => createElement('p', { className: 'hint' }, text);

const createSection = (title, ...children) => createElement('section', {}, createElement('h4', {}, title), ...children);

function createBar(className, fraction, ...texts) {
  const properties = { className: `bar ${className}`, style: `--fraction:${100 * fraction}%` };
  return createElement('div', properties, ...texts.map((text) => createElement('span', {}, text)));
}

function createConcepts({ video_concepts: videoConcepts, query_concepts: queryConcepts }) {
  const createList = (title, concepts, others) => {
    const bars = concepts.map(({ word, probability }) => {
      const isShared = others.some((other) => other.word === word);
      return createBar(isShared ? 'shared' : '', probability, word, probability.toFixed(2));
    });
    return createElement('div', {}, createHint(title), ...bars);
  };
  const lists = [createList('Video', videoConcepts, queryConcepts), createList('Query', queryConcepts, videoConcepts)];
  return createSection('Top concepts', createElement('div', { className: 'concepts' }, ...lists));
}

function createTerms(span) {
  const maxPart = Math.max(...span.terms.flatMap(({ ranking, match }) => [Math.abs(ranking), Math.abs(match)]));
  const createRow = (name, ...cells) =>
    createElement(
      'tr',
      { title: TERM_TITLES[name] ?? '' },
      createElement('th', { scope: 'row' }, name),
      ...cells.map((cell) => createElement('td', {}, cell)),
    );
  const createPart = (part) => createBar(part < 0 ? 'negative' : '', Math.abs(part) / maxPart, part.toFixed(3));
  const rows = span.terms.map(({ name, ranking, match }) => createRow(name, createPart(ranking), createPart(match)));
  const totals = [span.ranking_score, span.match_score].map((total) => createBar('', 0, total.toFixed(3)));
  const headers = ['', 'Ranking', 'Match'].map((title) => createElement('th', { scope: 'col' }, title));
  const table = createElement(
    'table',
    {},
    createElement('thead', {}, createElement('tr', {}, ...headers)),
    createElement('tbody', {}, ...rows),
    createElement('tfoot', {}, createRow('total', ...totals)),
  );
  return createSection("Each term's part in the score", table, createHint(`A match needs ${span.match_threshold}.`));
}
