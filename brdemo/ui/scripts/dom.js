// DOM helpers.

/** Create an element. String children become text nodes, so user input is never parsed as HTML. */
export function createElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name === 'style' || name.includes('-') || name === 'role') element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...children.filter((child) => child !== null));
  return element;
}

export const createButton = (title, onclick, properties = {}) =>
  createElement('button', { type: 'button', className: 'small-button', onclick, ...properties }, title);

export const isVisible = (element) => element.offsetParent !== null;

export const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Replace the children unless the HTML is unchanged, so that a click in progress is not lost. Preserves focus. */
export function updateChildren(parent, children) {
  if (parent.innerHTML === children.map(({ outerHTML }) => outerHTML).join('')) return;
  const focusedKey = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children);
  if (focusedKey) parent.querySelector(`[data-key="${focusedKey}"]`)?.focus();
}
