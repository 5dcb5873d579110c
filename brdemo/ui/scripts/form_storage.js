// Persists text boxes across a reload, in the browser tab's sessionStorage.
import { readStorage, writeStorage } from './storage.js';

const getKey = (elementId) => `brdemo-${elementId}`;

export const storeText = (elementId, text) => writeStorage('sessionStorage', getKey(elementId), text || null);

export const hasStoredText = (elementId) => readStorage('sessionStorage', getKey(elementId)) !== null;

/** Return the Gradio update that restores a text box, and store later edits. Gradio's `input` event misses some. */
export function restoreText(elementId) {
  const storeEdit = ({ target }) => target.closest(`#${elementId}`) && storeText(elementId, target.value);
  document.addEventListener('input', storeEdit);
  const currentText = document.querySelector(`#${elementId} textarea`)?.value;
  if (currentText) storeText(elementId, currentText); // The user typed before this module had loaded.
  return readStorage('sessionStorage', getKey(elementId)) ?? { __type__: 'update' };
}
