// Renders the search results (JSON in the component's value) as tiles, a player and export buttons.
import { createButton, createElement } from './dom.js';
import { getMediaUrl } from './media.js';
import { MomentPlayer } from './moment_player.js';
import { callHandler } from './rpc.js';
import { SearchExplanation } from './search_explanation.js';

const EXPORT_FORMATS = { clips: 'Save clips', csv: 'Save a table', edl: 'Save an EDL', otio: 'Save OpenTimelineIO' };

/** Entry point of the component. Each event carries the gallery, the query and the selected moments. */
export function mount({ element, props, server, trigger, watch }) {
  let results = { hits: [] };
  const checkedMoments = new Set();
  const tiles = new Map();
  const triggerEvent = (event, moments, extraFields = {}) => {
    const selection = moments.map(({ id, start, end, score, text }) => ({ id, start, end, score, text }));
    trigger(event, { source: results.source, query: results.query, moments: selection, ...extraFields });
  };
  const explanation = new SearchExplanation({
    loadExplanation: (hit) =>
      results.explanation ?? callHandler(server, 'explain_hit', { form: results.form, video_id: hit.id }),
    onSeek: (seconds) => (player.video.currentTime = seconds),
  });
  const player = new MomentPlayer({
    onHitChange: (hit) => explanation.showHit(hit),
    onTimeChange: (seconds) => explanation.setTime(seconds),
    checkedMoments,
    onCheck: setChecked,
    buttons: [
      createButton('More like this', () => triggerEvent('similar', [player.moment])),
      createButton('Search only this video', () => triggerEvent('narrow', [player.moment])),
      createButton('Find its actions', () => triggerEvent('actions', [player.moment])),
    ],
  });

  const scopes = {
    one: { title: 'This moment', moments: () => (player.hit ? [player.moment] : []) },
    checked: {
      title: 'Ticked moments',
      moments: () => getMoments(results.hits).filter((moment) => checkedMoments.has(moment)),
    },
    all: { title: 'All matching moments', moments: () => getMoments(results.hits.filter((hit) => hit.isMatch)) },
  };
  const scope = createElement('select', { 'aria-label': 'Moments to save' });
  const exportButtons = Object.entries(EXPORT_FORMATS).map(([format, title]) =>
    createButton(title, () => triggerEvent('save', scopes[scope.value].moments(), { format })),
  );
  const matches = createElement('div', { id: 'hits', className: 'tiles' });
  const nearest = createElement('div', { id: 'nearest', className: 'tiles' });
  const nearestHeading = createElement('h3', {}, 'Not sure: these are only the nearest videos');
  const list = createElement('div', { className: 'hit-list' }, matches, nearestHeading, nearest);
  const exportBar = createElement('div', { className: 'links export-bar' }, scope, ...exportButtons);
  const playerColumn = createElement('div', { className: 'player-column' }, player.element, exportBar);
  const root = createElement('div', { id: 'search-found' }, list, playerColumn, explanation.element);
  // Gradio clears the component's element on every new value, which would interrupt playback.
  element.after(root);

  function setChecked(moments, isChecked) {
    for (const moment of moments) {
      if (isChecked) checkedMoments.add(moment);
      else checkedMoments.delete(moment);
    }
    updateSelection(checkedMoments.size ? 'checked' : 'one');
  }

  function updateSelection(scopeName) {
    const options = Object.entries(scopes).map(([value, { title, moments }]) =>
      createElement('option', { value }, value === 'one' ? title : `${title} (${moments().length})`),
    );
    scope.replaceChildren(...options);
    scope.value = scopeName;
    exportBar.hidden = !player.hit && !checkedMoments.size;
    player.updateCheckboxes();
    for (const [hit, tile] of tiles) {
      const count = hit.moments.filter((moment) => checkedMoments.has(moment)).length;
      const indeterminate = count > 0 && count < hit.moments.length;
      Object.assign(tile.querySelector('input'), { checked: count > 0, indeterminate });
      tile.setAttribute('aria-current', hit === player.hit);
    }
  }

  function openHit(hit) {
    player.showHit(hit);
    updateSelection(scope.value);
    player.video.scrollIntoView({ block: 'nearest' });
  }

  function createTile(hit) {
    const { start, end } = hit.moments[hit.first];
    const src = getMediaUrl(hit.media, `thumbnail?start=${start}&end=${end}`);
    const thumbnail = createElement('img', { alt: '', loading: 'lazy', src });
    const caption = createElement('span', {}, ...hit.caption.map((line) => createElement('span', {}, line)));
    const buttonProperties = { type: 'button', className: 'thumbnail-item', onclick: () => openHit(hit) };
    const openButton = createElement('button', buttonProperties, thumbnail, caption);
    const checkbox = createElement('input', { type: 'checkbox', 'aria-label': `Tick ${hit.video}` });
    checkbox.onchange = () => setChecked(hit.moments, checkbox.checked);
    return createElement('div', { className: 'tile' }, openButton, checkbox);
  }

  function render() {
    const previousResults = results;
    results = JSON.parse(props.value || '{"hits": []}');
    // If videos were only removed from the same results, preserve the checkboxes and the player.
    const isSameSearch = results.number !== undefined && results.number === previousResults.number;
    if (isSameSearch)
      results.hits = previousResults.hits.filter((hit) => results.hits.some(({ media }) => media === hit.media));
    const remainingMoments = new Set(getMoments(results.hits));
    for (const moment of checkedMoments) if (!remainingMoments.has(moment)) checkedMoments.delete(moment);
    tiles.clear();
    for (const hit of results.hits) tiles.set(hit, createTile(hit));
    const filterTiles = (isMatch) => results.hits.filter((hit) => hit.isMatch === isMatch).map((hit) => tiles.get(hit));
    matches.replaceChildren(...filterTiles(true));
    nearest.replaceChildren(...filterTiles(false));
    nearestHeading.hidden = !nearest.children.length;
    root.hidden = !results.hits.length;
    if (!isSameSearch) player.showHit(results.hits.find((hit) => hit.isMatch) ?? null);
    else if (!results.hits.includes(player.hit)) player.showHit(null);
    updateSelection(checkedMoments.size ? 'checked' : 'one');
  }

  watch('value', render);
  render();
}

const getMoments = (hits) => hits.flatMap((hit) => hit.moments);
