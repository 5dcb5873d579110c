// Opens the page on a finished example.
import { getPlayer } from './actions_player.js';
import { hasStoredText } from './form_storage.js';

/** Click the opening example, unless the URL has `?blank` or the user has already entered something. */
export function runOpeningExample() {
  const textboxes = [...document.querySelectorAll('#actions-form .block[id]')];
  const hasText = textboxes.some((box) => hasStoredText(box.id) || box.querySelector('textarea')?.value);
  if (hasText || getPlayer() || new URLSearchParams(location.search).has('blank')) return;
  document.querySelector('#actions-opening-example').click();
}
