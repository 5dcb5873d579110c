// The table of a batch of videos, and its list of uncertain moments.
import { seekWhenLoaded } from './actions_player.js';

/** Entry point of the component. A click on a row or a moment triggers `opened` with its video and region. */
export function mount({ element, trigger }) {
  element.addEventListener('click', ({ target }) => {
    const { name, region, seconds } = target.closest('[data-name]')?.dataset ?? {};
    if (name === undefined) return;
    const isInPlayer = element.querySelector('.video-row[aria-current="true"]')?.dataset.name === name;
    seekWhenLoaded(seconds === undefined ? null : Number(seconds), isInPlayer);
    trigger('opened', { name, region });
  });
  // Each update replaces the HTML, which would close the list.
  let isListOpen = false;
  element.addEventListener('toggle', ({ target }) => (isListOpen = target.open), true);
  new MutationObserver(() => element.querySelector('details')?.toggleAttribute('open', isListOpen)).observe(element, {
    childList: true,
    subtree: true,
  });
}
