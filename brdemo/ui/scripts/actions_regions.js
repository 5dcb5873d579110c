// Connects a region editor on the Actions tab's player to the Regions text box, which holds the value for the server.
import { addPlayerListener, getPlayer } from './actions_player.js';
import { createButton } from './dom.js';
import { RegionEditor } from './region_editor.js';

const getTextbox = () => document.querySelector('#actions-regions textarea');
const formatRegion = ({ name, x, y, width, height }) => `${name}=${x},${y},${width},${height}`;

/** Return the region of a line NAME=X,Y,WIDTH,HEIGHT, or null. The server validates it and reports errors. */
function parseRegion(line) {
  const [, name, rectangle] = line.match(/^(.+)=(.+)$/) ?? [];
  const numbers = rectangle?.split(',').map(Number) ?? [];
  if (numbers.length !== 4 || !numbers.every((value) => value >= 0 && value <= 1)) return null;
  const [x, y, width, height] = numbers;
  return { name: name.trim(), x, y, width, height };
}

let editorText = '';
const editor = new RegionEditor((regions) => {
  const textbox = getTextbox();
  const invalidLines = textbox.value.split('\n').filter((line) => line.trim() && !parseRegion(line));
  textbox.value = editorText = [...regions.map(formatRegion), ...invalidLines].join('\n');
  textbox.dispatchEvent(new Event('input', { bubbles: true }));
});

/** Draw the regions of the text box. Python binds this to its `change` event. */
export function showRegions(text) {
  if (text === editorText) return;
  editorText = text;
  editor.setRegions(text.split('\n').map(parseRegion).filter(Boolean));
}

/** Entry point of the component: a button that turns drawing on and off. */
export function mount({ element }) {
  const setDrawing = (isDrawing) => {
    button.setAttribute('aria-pressed', isDrawing);
    editor.setDrawing(isDrawing);
    if (!isDrawing) return;
    getPlayer()?.pause();
    getPlayer()?.scrollIntoView({ block: 'nearest' });
  };
  const button = createButton('Draw regions', () => setDrawing(button.getAttribute('aria-pressed') !== 'true'), {
    title: 'Analyse parts of the frame separately, such as cages or stations',
    'aria-pressed': 'false',
  });
  element.append(button);
  document.addEventListener('click', ({ target }) => target.closest?.('#actions-find') && setDrawing(false));
  document.addEventListener('actions-timeline-change', ({ detail }) => editor.setHighlighted(detail.region));
  addPlayerListener('loadedmetadata', ({ target }) => editor.attach(target));
  if (getPlayer()) editor.attach(getPlayer());
  showRegions(getTextbox()?.value ?? '');
}
