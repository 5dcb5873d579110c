// Modal confirmation dialogs.
import { createButton, createElement } from '../dom.js';

/** Show `content` with a button for each `{ key: title }` of `choices`. Resolves to the key, or '' on cancel. */
export function showDialog(content, choices, closeTitle = 'Cancel') {
  const dialog = createElement(
    'dialog',
    {},
    ...content.map((item) => (typeof item === 'string' ? createElement('p', {}, item) : item)),
  );
  const buttons = Object.entries({ ...choices, '': closeTitle }).map(([key, title]) =>
    createButton(title, () => dialog.close(key)),
  );
  dialog.append(createElement('div', { className: 'links' }, ...buttons));
  document.querySelector('#teach .editor').append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

/** Join the first five names, and count the rest. */
export const formatNames = (names) =>
  names.slice(0, 5).join(', ') + (names.length > 5 ? ` and ${names.length - 5} more` : '');
